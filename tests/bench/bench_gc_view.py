"""`fleetprof gc` beside TraceEvent's GCStats, on a capture of many collections."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import dotnet
from measure import AGENT, FLEETPROF, HERE, MEGABYTE, median_cost
from recorder import until_interrupted

COLLECTIONS = int(os.environ.get("FLEETPROF_BENCH_COLLECTIONS", "20000"))


def record(trace: Path) -> None:
    with (
        dotnet.start_app("planted-storm", COLLECTIONS) as app,
        until_interrupted(AGENT, "gc", app.pid, trace),
    ):
        app.process.stdin.write(b"report\n")
        app.process.stdout.readline()


def run() -> bool:
    oracle = dotnet.build_project(HERE.parent / "apps/oracle") / "Oracle.dll"
    environment = dotnet.sdk_environment()
    with tempfile.TemporaryDirectory() as scratch:
        trace = Path(scratch, "gc.nettrace")
        record(trace)
        ours = [FLEETPROF, "gc", trace, "--json"]
        peer = [dotnet.dotnet_root() / "dotnet", oracle, "nettrace", trace]
        counted = json.loads(subprocess.check_output(ours))["count"]
        expected = len(json.loads(subprocess.check_output(peer, env=environment))["collections"])
        print(f"gc_view: {trace.stat().st_size / MEGABYTE:.0f} MB, {counted:,} collections")
        print(f"  fleetprof   {median_cost(ours)}", flush=True)
        print(f"  TraceEvent  {median_cost(peer, environment)}, {expected:,} collections")
    return bool(counted == expected)
