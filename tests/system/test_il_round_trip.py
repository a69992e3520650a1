"""The IL decoder and encoder, against every method that ships in .NET and ASP.NET Core."""

import json
import subprocess

import dotnet
from dotnet import every_runtime
from product import BUILD, environment


@every_runtime
def test_every_method_of_the_framework_round_trips(runtime):
    assemblies = sorted(dotnet.web_host(runtime).parent.glob(f"shared/*/{runtime}.*/*.dll"))
    done = subprocess.run(
        [BUILD / "tests/unit/agent/il-round-trip", *assemblies],
        env=environment(),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[:5000]
    totals = json.loads(done.stdout)
    assert totals["assemblies"] == len(assemblies)
    assert totals["methods"] > 100_000
    assert min(totals["with_clauses"], totals["with_switches"]) > 1000
