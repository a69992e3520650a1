"""The memory of two armed agents on one busy Kestrel while its requests throw exceptions.

One samples it, and the other records the storm. FLEETPROF_BENCH_MINUTES sets the length of the run.
"""

import contextlib
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from armed import armed
from bench_agent_memory import resident_megabytes
from measure import FLEETPROF, MEGABYTE
from overhead import CONNECTIONS, busy_server

MINUTES = float(os.environ.get("FLEETPROF_BENCH_MINUTES", "20"))
RING_MIB = {"cpu": 1, "exceptions": 16}  # small enough to be full within the first quarter
MOST_BESIDE_RING, MOST_GROWTH = 48, 1  # MB


def meets_targets(kind: str, sizes: list[float]) -> bool:
    ring = RING_MIB[kind] * 2**20 / MEGABYTE
    quarter = len(sizes) // 4
    early, late = map(statistics.median, (sizes[quarter : 2 * quarter], sizes[-quarter:]))
    print(
        f"  {kind:12}at most its ring of {ring:.1f} MB + {max(sizes) - ring:.1f} MB"
        f" (target: under {MOST_BESIDE_RING}); median {early:.1f} MB in the second quarter,"
        f" {late:.1f} MB in the last (target: at most {MOST_GROWTH} more)"
    )
    return max(sizes) - ring < MOST_BESIDE_RING and late - early <= MOST_GROWTH


def run() -> bool:
    sizes: dict[str, list[float]] = {kind: [] for kind in RING_MIB}
    with tempfile.TemporaryDirectory() as scratch:
        with busy_server() as server, contextlib.ExitStack() as stack:
            storm = ["wrk", "-t1", f"-c{CONNECTIONS}", "-d24h", f"{server.url}/stock/5"]
            wrk = stack.enter_context(subprocess.Popen(storm, stdout=subprocess.DEVNULL))
            stack.callback(wrk.kill)
            agents = {}
            for kind, ring in RING_MIB.items():
                options = [f"--ring={ring}M", "--before=1d", "--stop-on=exception:NeverThrown"]
                options += ["--engine=kernel"] if kind == "cpu" else []
                agents[kind] = stack.enter_context(armed(server.pid, Path(scratch), kind, *options))
            for _ in range(max(int(MINUTES * 60), 4)):
                time.sleep(1)
                for kind, agent in agents.items():
                    sizes[kind].append(resident_megabytes(agent.pid))

        def view(name: str) -> dict[str, Any]:
            command = [FLEETPROF, name, f"{scratch}/exceptions.nettrace", "--json"]
            return dict(json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL)))

        thrown = sum(row["count"] for row in view("exceptions")["rows"])
        rate = 1000 * thrown / view("info")["duration_ms"]
    assert rate > 100, "there was no storm"
    print(f"trigger_memory: {MINUTES:g} minutes, {rate:,.0f} exceptions a second")
    return all([meets_targets(kind, readings) for kind, readings in sizes.items()])
