"""The share of a hot line, what finding lines costs the agent, and `source` beside `top`."""

import json
import subprocess
import tempfile
from pathlib import Path

import dotnet
from measure import AGENT, FLEETPROF, describe, median_cost
from recorder import until_interrupted
from shop import recording, wait_for_cpu

SHARE_TARGET = 80
HOT_CPU_SECONDS = 2


def hot_line_percent(runtime: int) -> float:
    with (
        tempfile.TemporaryDirectory() as scratch,
        dotnet.start_app("hot-line", runtime=runtime) as app,
    ):
        trace = Path(scratch, "hot.nettrace")
        with until_interrupted(AGENT, "cpu", app.pid, trace, "--engine=kernel", "--rate=999"):
            wait_for_cpu(app.pid, HOT_CPU_SECONDS)
        view = [FLEETPROF, "source", trace, "--focus=HotLine.Mix", "--json"]
        rows = json.loads(subprocess.check_output(view, stderr=subprocess.DEVNULL))["rows"]
    return float(max((row["value_percent"] for row in rows), default=0))


def run() -> bool:
    percents = {runtime: hot_line_percent(runtime) for runtime in dotnet.RUNTIMES}
    for runtime, percent in percents.items():
        print(f"source: .NET {runtime}, {percent:.1f}% on the hot line (target {SHARE_TARGET})")

    trace = recording("kernel", 0)
    print(f"  {describe(trace)}")
    table = json.loads(subprocess.check_output([FLEETPROF, "top", trace, "--json"]))
    focus = f"--focus={table['rows'][0]['name']}"
    listing: list[str | Path] = ["sh", "-c", 'exec "$0" find-lines trace <"$1"', AGENT, trace]
    print(f"  top                 {median_cost([FLEETPROF, 'top', trace])}")
    print(f"  source              {median_cost([FLEETPROF, 'source', trace, focus])}")
    print(f"  the agent's reading {median_cost(listing)}")
    return min(percents.values()) >= SHARE_TARGET
