"""Continuous mode for the benchmarks: a fleet of one host, and its row in overhead.py."""

import contextlib
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import product
from fleet import run_fleet
from measure import BUILD
from overhead import PIPE, SECONDS, Mode, Overhead, Server, cpu_seconds, recording

RATE_HZ = 19
MOST_PERCENT = 1
PROBING_RATE_HZ = 2000
PROBES = 5


@contextlib.contextmanager
def one_host() -> Iterator[tuple[Any, Any]]:
    """A fleet of the optimised programs, and its agent."""
    with run_fleet() as fleet:
        yield fleet, fleet.add_agent("bench")


def targets(fleet: Any) -> list[dict[str, Any]]:
    return list(fleet.http("GET", "/api/v1/schedules/always")[1]["targets"])


def sample_cost_seconds() -> float:
    """The time that a sample takes from the thread that it interrupts."""
    with subprocess.Popen([BUILD / "tests/bench/gaps"], stdin=PIPE, stdout=PIPE, text=True) as loop:

        def lost_share() -> float:
            assert loop.stdout
            print(file=loop.stdin, flush=True)
            gaps, ran = map(int, loop.stdout.readline().split())
            return gaps / ran

        sampling = recording("cpu", "--engine=kernel", f"--rate={PROBING_RATE_HZ}")
        target: Any = SimpleNamespace(pid=loop.pid)
        costs = []
        for _ in range(PROBES):
            off = lost_share()
            with tempfile.TemporaryDirectory() as scratch, sampling(target, Path(scratch)):
                costs.append((lost_share() - off) / PROBING_RATE_HZ)
    return statistics.median(costs)


@contextlib.contextmanager
def profile_continuously(server: Server, _scratch: Path) -> Iterator[Callable[[], float]]:
    """Each window closes and uploads a profile, which otherwise happens only once a minute."""
    with one_host() as (fleet, agent):
        options = ["--continuous", "--engine=kernel", f"--duration={SECONDS:g}s", "--budget=100%"]
        fleet.run("schedule", "set", "always", "cpu", f"pid={server.pid}", *options)
        product.wait_until(
            lambda: any(target["profiles"] for target in targets(fleet)), "a profile", 60 + SECONDS
        )
        yield lambda: cpu_seconds(agent.pid)
        assert [(row["state"], row["rate_hz"]) for row in targets(fleet)] == [("sampling", RATE_HZ)]


def check(cost: Overhead) -> bool:
    sample = sample_cost_seconds()
    agent = cost.profiler_percent / cost.server_cores
    total = agent + 100 * sample * RATE_HZ
    print(
        f"    the agent's {agent:.2f}% of the server's CPU + {RATE_HZ} Hz x {sample * 1e6:.1f} us"
        f" = {total:.2f}% (target: under {MOST_PERCENT}%, and an interval not wholly above that)"
    )
    return total < MOST_PERCENT and cost.total.mean - cost.total.margin <= MOST_PERCENT


CONTINUOUS = Mode("continuous", profile_continuously, steady=True, check=check)
