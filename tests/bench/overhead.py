"""What profiling costs a busy Kestrel, in requests per CPU-second of the server.

wrk keeps the service in shop/ busy throughout. Windows with and without the profiler come in pairs,
in alternating order, so that a drift of the machine hits both alike. A Mode says how to profile.
FLEETPROF_BENCH_PAIRS and FLEETPROF_BENCH_SECONDS set the number of pairs and each window's length.
"""

import contextlib
import math
import os
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import dotnet
from measure import AGENT, HERE

PAIRS = int(os.environ.get("FLEETPROF_BENCH_PAIRS", "12"))
SECONDS = float(os.environ.get("FLEETPROF_BENCH_SECONDS", "15"))
WARM_UP_CPU_SECONDS = min(SECONDS * 2, 20)
CONNECTIONS = 32
PIPE = subprocess.PIPE


def cpu_seconds(pid: int) -> float:
    """To the nanosecond, unlike /proc/PID/stat. The clock's id is clock_getcpuclockid's."""
    return time.clock_gettime(~pid << 3 | 2)


class Server:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self.pid = process.pid
        self.url = self.read_line()

    def read_line(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline().strip()

    def requests(self) -> int:
        print(file=self.process.stdin, flush=True)
        return int(self.read_line())


@contextlib.contextmanager
def busy_server(*words: str) -> Iterator[Server]:
    """A warm server under load. Its labels have service=Shop."""
    assembly = dotnet.build_project(HERE / "shop") / "Shop.dll"
    command = [dotnet.dotnet_root() / "dotnet", assembly, "serve", *words]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True) as process:
        server = Server(process)
        load = ["wrk", "-t1", f"-c{CONNECTIONS}", "-d24h", f"{server.url}/products/5"]
        with subprocess.Popen(load, stdout=subprocess.DEVNULL) as wrk:
            try:
                while cpu_seconds(server.pid) < WARM_UP_CPU_SECONDS:
                    assert wrk.poll() is None, "wrk ended"
                    time.sleep(0.1)
                yield server
            finally:
                wrk.kill()


# Profiles the server while it is entered, and gives a way to ask for the profiler's CPU time.
Profiling = contextlib.AbstractContextManager[Callable[[], float]]


@dataclass(frozen=True)
class Mode:
    name: str
    start: Callable[[Server, Path], Profiling]  # the path is a scratch directory
    steady: bool = False  # meant to run for hours, so attaching and detaching are left out
    check: Callable[["Overhead"], bool] | None = None  # its target, which it prints


@contextlib.contextmanager
def running(
    command: Sequence[str | Path],
    is_ready: Callable[[], bool],
    env: Mapping[str, str] | None = None,
) -> Iterator[Callable[[], float]]:
    """Runs a profiler until the block ends, and then sends it SIGINT."""
    with tempfile.TemporaryFile() as said:
        process = subprocess.Popen(command, env=env, stdin=PIPE, stdout=said, stderr=said)
        usage = None
        try:
            while not is_ready():
                assert process.poll() is None, os.pread(said.fileno(), 4096, 0)
                time.sleep(0.02)
            yield lambda: usage.ru_utime + usage.ru_stime if usage else cpu_seconds(process.pid)
        finally:
            if process.returncode is None:
                os.kill(process.pid, signal.SIGINT)
                _, process.returncode, usage = os.wait4(process.pid, 0)
        assert process.returncode == 0, os.pread(said.fileno(), 4096, 0)


def has_data(directory: Path) -> bool:
    return any(path.stat().st_size for path in directory.iterdir())


def recording(kind: str, *options: str) -> Callable[[Server, Path], Profiling]:
    def start(server: Server, scratch: Path) -> Profiling:
        where = [f"--pid={server.pid}", "--duration=10m", f"--output={scratch}/out"]
        return running([AGENT, "record", kind, *where, *options], lambda: has_data(scratch))

    return start


def with_dotnet_trace(*options: str) -> Callable[[Server, Path], Profiling]:
    def start(server: Server, scratch: Path) -> Profiling:
        where = ["--process-id", str(server.pid), "--output", f"{scratch}/out.nettrace"]
        command = [dotnet.dotnet_trace(), "collect", *where, *options]
        return running(command, lambda: has_data(scratch), dotnet.sdk_environment())

    return start


@dataclass(frozen=True)
class Reading:
    requests: int
    server_cpu: float
    profiler_cpu: float
    time: float


def read(server: Server, profiler_cpu: float = 0) -> Reading:
    return Reading(server.requests(), cpu_seconds(server.pid), profiler_cpu, time.monotonic())


def between(start: Reading, end: Reading) -> Reading:
    return Reading(*(vars(end)[name] - before for name, before in vars(start).items()))


def window_off(server: Server) -> Reading:
    start = read(server)
    time.sleep(SECONDS)
    return between(start, read(server))


def window_on(server: Server, mode: Mode) -> Reading:
    with tempfile.TemporaryDirectory() as scratch:
        before = read(server)
        with mode.start(server, Path(scratch)) as profiler_cpu:
            start = read(server, profiler_cpu())
            time.sleep(SECONDS)
            steady = between(start, read(server, profiler_cpu()))
        return steady if mode.steady else between(before, read(server, profiler_cpu()))


@dataclass(frozen=True)
class Estimate:
    mean: float
    margin: float  # of the 95% confidence interval

    @classmethod
    def of(cls, values: Sequence[float]) -> "Estimate":
        # Student's t: exact for the first few, and then by its expansion around the normal.
        freedom = len(values) - 1
        t = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78}.get(freedom)
        t = t or 1.96 + 2.37 / freedom + 3.4 / freedom**2
        return cls(statistics.mean(values), t * statistics.stdev(values) / math.sqrt(len(values)))

    def __str__(self) -> str:
        return f"{self.mean:6.2f}% ± {self.margin:.2f}"


@dataclass(frozen=True)
class Overhead:
    baseline: float  # requests per CPU-second without the profiler
    server: Estimate  # how many fewer with it
    total: Estimate  # the same, when the profiler's CPU time counts too
    profiler_percent: float  # of one core
    server_cores: float  # that it kept busy


def measure(server: Server, mode: Mode) -> Overhead:
    window_on(server, mode)  # the first attach has the server compile its tracing code
    pairs = []
    for number in range(max(PAIRS, 2)):
        if number % 2:
            on, off = window_on(server, mode), window_off(server)
        else:
            off, on = window_off(server), window_on(server, mode)
        pairs.append((off.requests / off.server_cpu, on))
    return summarise(pairs)


def summarise(pairs: Sequence[tuple[float, Reading]]) -> Overhead:
    """Each window with the profiler comes after the requests per CPU-second to hold it against."""

    def loss(cost: Callable[[Reading], float]) -> Estimate:
        return Estimate.of([100 * (1 - on.requests / cost(on) / rate) for rate, on in pairs])

    return Overhead(
        statistics.mean(rate for rate, _ in pairs),
        loss(lambda on: on.server_cpu),
        loss(lambda on: on.server_cpu + on.profiler_cpu),
        100 * sum(on.profiler_cpu for _, on in pairs) / sum(on.time for _, on in pairs),
        sum(on.server_cpu for _, on in pairs) / sum(on.time for _, on in pairs),
    )


def report(modes: Sequence[Mode]) -> bool:
    """Prints a row for each mode, on a server of its own. Tells whether all meet their targets."""
    print(f"overhead: {PAIRS} pairs of {SECONDS:g} s; fewer requests per CPU-second, 95% intervals")
    print(f"  {'mode':28}{'req/CPU-s':>10}  {'server':16}{'with profiler':16}profiler, of a core")
    met = True
    for mode in modes:
        with busy_server() as server:
            cost = measure(server, mode)
        figures = f"{cost.server!s:16}{cost.total!s:16}{cost.profiler_percent:6.2f}%"
        print(f"  {mode.name:28}{cost.baseline:10,.0f}  {figures}", flush=True)
        met &= mode.check is None or mode.check(cost)
    return met
