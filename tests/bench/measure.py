"""What the benchmarks share: recorded traces, and the cost of a command."""

import json
import resource
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import dotnet
import product

HERE = Path(__file__).resolve().parent
BUILD: Path = product.BUILD
FLEETPROF: Path = product.CLI
AGENT: Path = product.AGENT
RUNS = 5
MEGABYTE = 1_000_000
LARGE_TRACE_MEGABYTES = 110


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    peak_bytes: float

    def __str__(self) -> str:
        return f"{self.cpu_seconds:8.3f} s CPU {self.peak_bytes / MEGABYTE:8.1f} MB peak"


def built(name: str) -> Path:
    """A program of this directory, which the ordinary build leaves out."""
    subprocess.run(["ninja", "--quiet", "-C", BUILD, f"tests/bench/{name}"], check=True)
    return BUILD / "tests/bench" / name


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost_of(command: Sequence[str | Path], env: Mapping[str, str] | None) -> Cost:
    # A child of this interpreter would inherit its peak memory, so GNU time goes between.
    with tempfile.NamedTemporaryFile("r") as peak:
        before = children_cpu_seconds()
        timed: list[str | Path] = ["time", "--format=%M", f"--output={peak.name}", *command]
        subprocess.run(timed, env=env, check=True, capture_output=True)
        return Cost(children_cpu_seconds() - before, int(peak.read()) * 1024)


def median_cost(
    command: Sequence[str | Path],
    env: Mapping[str, str] | None = None,
    after_each: Callable[[], None] = lambda: None,
) -> Cost:
    costs = []
    for _ in range(RUNS):
        costs.append(cost_of(command, env))
        after_each()
    return Cost(
        statistics.median(cost.cpu_seconds for cost in costs),
        statistics.median(cost.peak_bytes for cost in costs),
    )


def bytes_in(directory: Path) -> int:
    return sum(path.stat().st_size for path in directory.iterdir())


def service_trace(megabytes: int) -> Path:
    """A capture of the program in service/, recorded the first time that it is asked for.

    It is stopped by size, since a busy machine takes fewer samples in the same time.
    """

    def record(directory: Path) -> None:
        print(f"recording {megabytes} MB of the service", flush=True)
        assembly = dotnet.build_project(HERE / "service") / "Service.dll"
        command = [dotnet.dotnet_root() / "dotnet", assembly]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as service:
            assert service.stdout and service.stdout.readline() == b"ready\n"
            options = [f"--pid={service.pid}", "--duration=10m", "-o", "service.nettrace"]
            options.append("--engine=runtime")  # the kernel's would take hours to grow so large
            with subprocess.Popen([AGENT, "record", "cpu", *options], cwd=directory) as agent:
                while agent.poll() is None and bytes_in(directory) < megabytes * MEGABYTE:
                    time.sleep(0.1)
                agent.send_signal(signal.SIGINT)
        assert bytes_in(directory) >= megabytes * MEGABYTE, "the capture ended too early"

    return Path(dotnet.cached(f"service-trace-{megabytes}mb", record), "service.nettrace")


def describe(trace: Path) -> str:
    """Its size and samples. Reading them also brings the file into the page cache."""
    info = subprocess.run([FLEETPROF, "info", trace, "--json"], check=True, capture_output=True)
    samples = json.loads(info.stdout)["samples"]
    return f"{trace.stat().st_size / MEGABYTE:.0f} MB, {samples:,} samples"
