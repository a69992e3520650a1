"""What the benchmarks share: recorded traces, and the cost of a command."""

import json
import resource
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import dotnet

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build/release"
FLEETPROF = BUILD / "cli/fleetprof"
RUNS = 5
MEGABYTE = 1_000_000


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    peak_bytes: float

    def __str__(self) -> str:
        return f"{self.cpu_seconds:8.3f} s CPU {self.peak_bytes / MEGABYTE:8.1f} MB peak"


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


def service_trace(seconds: int) -> Path:
    """A capture of the program in service/, recorded the first time that it is asked for."""

    def record(directory: Path) -> None:
        print(f"recording {seconds} s of the service", flush=True)
        assembly = dotnet.build_project(HERE / "service") / "Service.dll"
        command = [dotnet.dotnet_root() / "dotnet", assembly]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as service:
            assert service.stdout and service.stdout.readline() == b"ready\n"
            options = [f"--pid={service.pid}", f"--duration={seconds}s", "-o", "service.nettrace"]
            agent = BUILD / "agent/fleetprof-agent"
            subprocess.run([agent, "record", "cpu", *options], cwd=directory, check=True)

    return Path(dotnet.cached(f"service-trace-{seconds}s", record), "service.nettrace")


def large_trace_seconds() -> int:
    """How long a capture must be to pass 100 MB, which a busy machine takes longer to reach."""
    seconds = 60
    while service_trace(seconds).stat().st_size <= 100 * MEGABYTE:
        seconds *= 2
    return seconds


def describe(trace: Path) -> str:
    """Its size and samples. Reading them also brings the file into the page cache."""
    info = subprocess.run([FLEETPROF, "info", trace, "--json"], check=True, capture_output=True)
    samples = json.loads(info.stdout)["samples"]
    return f"{trace.stat().st_size / MEGABYTE:.0f} MB, {samples:,} samples"
