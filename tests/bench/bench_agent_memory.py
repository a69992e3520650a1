"""The agent's memory when idle, and while it profiles ten busy Kestrels continuously.

FLEETPROF_BENCH_MINUTES sets the length of the run, and FLEETPROF_BENCH_ENGINE the engine.
"""

import contextlib
import os
import re
import statistics
import subprocess
import time
from pathlib import Path

import dotnet
from continuous import one_host, targets
from measure import HERE, MEGABYTE
from overhead import PIPE, Server, cpu_seconds

MINUTES = float(os.environ.get("FLEETPROF_BENCH_MINUTES", "20"))
ENGINE = os.environ.get("FLEETPROF_BENCH_ENGINE", "auto")
TARGETS = 10
PROFILES = 20  # of each target, so a minute each in a full run
IDLE_SECONDS = 10
MOST_IDLE, MOST_BUSY, MOST_GROWTH = 24, 64, 1  # MB


def resident_megabytes(pid: int) -> float:
    """Without the perf rings."""
    smaps = Path(f"/proc/{pid}/smaps").read_text()
    mappings = re.findall(r"^(\w+-\w+ [^\n]*).*?^Rss: +(\d+)", smaps, re.MULTILINE | re.DOTALL)
    return sum(int(size) for name, size in mappings if "perf_event" not in name) * 1024 / MEGABYTE


def start_server(stack: contextlib.ExitStack) -> Server:
    assembly = dotnet.build_project(HERE / "shop") / "Shop.dll"
    command = [dotnet.dotnet_root() / "dotnet", assembly, "serve"]
    process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True)
    server = Server(stack.enter_context(process))
    load = ["wrk", "-t1", "-c1", "-d24h", f"{server.url}/products/5"]
    stack.callback(stack.enter_context(subprocess.Popen(load, stdout=subprocess.DEVNULL)).kill)
    return server


def run() -> bool:
    with one_host() as (fleet, agent), contextlib.ExitStack() as stack:
        time.sleep(IDLE_SECONDS)
        idle = resident_megabytes(agent.pid)
        pids = "|".join(str(start_server(stack).pid) for _ in range(TARGETS))
        options = [f"--duration={MINUTES * 60 / PROFILES:g}s", f"--engine={ENGINE}"]
        # Shorter profiles have the same fixed costs, and would be left out to meet the budget.
        options += [f"--budget={min(max(PROFILES / MINUTES, 1), 100):.2f}%"]
        fleet.run("schedule", "set", "always", "cpu", f'pid=~"{pids}"', "--continuous", *options)

        sizes, used = [], cpu_seconds(agent.pid)
        for _ in range(int(MINUTES * 60)):
            time.sleep(1)
            sizes.append(resident_megabytes(agent.pid))
        used = cpu_seconds(agent.pid) - used
        rows = targets(fleet)
    assert len(rows) == TARGETS and min(row["profiles"] for row in rows) >= PROFILES / 2, rows

    quarter = len(sizes) // 4
    early, late = map(statistics.median, (sizes[quarter : 2 * quarter], sizes[-quarter:]))
    engines = ", ".join(sorted({str(row["engine"]) for row in rows}))
    print(f"agent_memory: {MINUTES:g} minutes, engine {engines}, {used:.1f} s CPU")
    print(f"  idle {idle:.1f} MB (target: under {MOST_IDLE})")
    print(f"  with {TARGETS} targets at most {max(sizes):.1f} MB (target: under {MOST_BUSY})")
    print(
        f"  median {early:.1f} MB in the second quarter, {late:.1f} MB in the last"
        f" (target: at most {MOST_GROWTH} more)"
    )
    return idle < MOST_IDLE and max(sizes) < MOST_BUSY and late - early <= MOST_GROWTH
