"""What an armed trigger with the kernel engine costs a busy Kestrel.

All modes share one server, and take turns, each between two windows without a profiler. That needs
about 11 minutes. FLEETPROF_BENCH_MODES, FLEETPROF_BENCH_PAIRS and FLEETPROF_BENCH_SECONDS set that.
"""

import contextlib
import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from armed import armed
from continuous import sample_cost_seconds
from overhead import Reading, Server, between, busy_server, cpu_seconds, read, summarise
from procfs import thread_cpu_ns

ROUNDS = max(int(os.environ.get("FLEETPROF_BENCH_PAIRS", "7")), 2)
SECONDS = float(os.environ.get("FLEETPROF_BENCH_SECONDS", "5"))
SETTLING_SECONDS = 2  # the agent reads the symbols of each library when it first sees it
RATE_HZ = 99
MOST_PERCENT = 2

CONDITIONS = {
    "cpu": "cpu>100000%",
    "rss": "rss>1000G",
    "gc-pause": "gc-pause>10m",
    "exception": "exception:NeverThrown",
    "request": "request>10m",
    "log": "log:never (logged|written)",
}
WITH_TARGET = {"cpu", "rss", "gc-pause", "exception"}


def streaming_seconds(pid: int) -> float:
    """The CPU time of the runtime's threads that send events to the agent."""
    total = 0
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(OSError):  # it has just ended
            if "EventPipe" in (task / "comm").read_text():
                total += thread_cpu_ns(task)
    return total / 1e9


def window_off(server: Server) -> float:
    """Requests per CPU-second."""
    start = read(server)
    time.sleep(SECONDS)
    off = between(start, read(server))
    return off.requests / off.server_cpu


def window_on(server: Server, condition: str, seconds: float) -> tuple[Reading, float]:
    """Also gives the time that the server spent streaming."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        armed(server.pid, Path(scratch), "cpu", "--engine=kernel", "--stop-on", condition) as agent,
    ):
        time.sleep(SETTLING_SECONDS)
        streamed, start = streaming_seconds(server.pid), read(server, cpu_seconds(agent.pid))
        time.sleep(seconds)
        on = between(start, read(server, cpu_seconds(agent.pid)))
        return on, streaming_seconds(server.pid) - streamed


def take_turns(names: Sequence[str]) -> dict[str, list[tuple[float, Reading, float]]]:
    """For each window of a mode: the mean rate of its two neighbours, and what window_on gave."""
    windows: dict[str, list[tuple[float, Reading, float]]] = {name: [] for name in names}
    with busy_server("logging") as server:
        for name in names:  # the first attach has the server compile its tracing code
            window_on(server, CONDITIONS[name], SECONDS / 2)
        earlier = window_off(server)
        for number in range(ROUNDS):
            for name in names[:: -1 if number % 2 else 1]:
                on, streamed = window_on(server, CONDITIONS[name], SECONDS)
                later = window_off(server)
                windows[name].append(((earlier + later) / 2, on, streamed))
                earlier = later
    return windows


def run() -> bool:
    names = os.environ.get("FLEETPROF_BENCH_MODES", "").replace(",", " ").split() or [*CONDITIONS]
    windows = take_turns(names)
    sample = sample_cost_seconds()
    print(
        f"triggers: {ROUNDS} windows of {SECONDS:g} s; fewer requests per CPU-second, 95% intervals"
    )
    print(f"  {'condition':12}{'req/CPU-s':>10}  {'server':16}{'with agent':16}", end="")
    print(f"agent + streaming + {RATE_HZ} Hz x {sample * 1e6:.1f} us, of the server's CPU")
    met = True
    for name, taken in windows.items():
        cost = summarise([(rate, on) for rate, on, _ in taken])
        agent = cost.profiler_percent / cost.server_cores
        streaming = 100 * sum(row[2] for row in taken) / sum(row[1].server_cpu for row in taken)
        sampling = 100 * sample * RATE_HZ
        total = agent + streaming + sampling
        print(
            f"  {name:12}{cost.baseline:10,.0f}  {cost.server!s:16}{cost.total!s:16}"
            f"{agent:.2f}% + {streaming:.2f}% + {sampling:.2f}% = {total:.2f}%"
            + (f"  (target {MOST_PERCENT}%)" if name in WITH_TARGET else "")
        )
        if name in WITH_TARGET:
            met &= total <= MOST_PERCENT and cost.total.mean - cost.total.margin <= MOST_PERCENT
    return met
