"""The table by type of a dump of 5 million objects, beside dotnet-dump's `dumpheap -stat`."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import dotnet
from cores import createdump, dumpheap, installed, sum_by_type
from measure import FLEETPROF, MEGABYTE, RUNS, Cost, cost_of

OBJECTS = 5_000_000


def timed(what: str, command: list[str | Path], env: dict[str, str]) -> tuple[float, float]:
    """The medians of CPU time and elapsed time."""
    runs = []
    for _ in range(RUNS):
        started = time.monotonic()
        cost = cost_of(command, env)
        runs.append((cost.cpu_seconds, cost.peak_bytes, time.monotonic() - started))
    cpu, peak, elapsed = map(statistics.median, zip(*runs, strict=True))
    print(f"  {what:16}{Cost(cpu, peak)} {elapsed:8.3f} s elapsed", flush=True)
    return cpu, elapsed


def run(objects: str = str(OBJECTS)) -> bool:
    env = {**os.environ, **{name: str(value) for name, value in installed(10).items()}}
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        with dotnet.start_app("held", objects) as app:
            core = createdump(app, 10, Path(directory, "core"))
        print(f"dump_heap: {int(objects):,} objects, {core.stat().st_size / MEGABYTE:.0f} MB")
        words = [FLEETPROF, "heap", core, "--limit=0", "--raw"]
        rows = json.loads(subprocess.check_output([*words, "--json"], env=env))["rows"]
        expected = dumpheap(core)
        del expected["Free"]
        assert sum_by_type((row["type"], row["count"], row["bytes"]) for row in rows) == expected

        ours = timed("fleetprof heap", words, env)
        peer = [dotnet.dotnet_tool("dotnet-dump"), "analyze", core]
        for line in "setsymbolserver -disable", "dumpheap -stat", "exit":
            peer += ["--command", line]
        theirs = timed("dumpheap -stat", peer, dotnet.sdk_environment())
    print(f"  {theirs[0] / ours[0]:.2f} times less CPU time (target 1), and the same table")
    return ours[0] <= theirs[0] and ours[1] <= theirs[1]
