"""What counting adds to each call and each line, in the CPU time of the process that is counted."""

import contextlib
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import dotnet
from measure import AGENT, FLEETPROF, HERE
from recorder import until_interrupted

TARGET_NS_PER_CALL = 10
CALLS = 5_000_000
WARM_UP_ROUNDS = 3
ROUNDS = 7
TIERING_DELAY_S = 0.3
LINES_IN_STEP = 4
METHOD = "--methods=Work.Step"

Process = subprocess.Popen[str]


def ns_per_call(app: Process, threads: int = 1) -> float:
    assert app.stdin and app.stdout
    costs = []
    for index in range(WARM_UP_ROUNDS + ROUNDS):
        print(threads, CALLS // threads, file=app.stdin, flush=True)
        costs.append(float(app.stdout.readline()))
        if index < WARM_UP_ROUNDS:
            time.sleep(TIERING_DELAY_S)
    return statistics.median(costs[WARM_UP_ROUNDS:])


@contextlib.contextmanager
def start(runtime: int, *wrapper: str | Path) -> Iterator[Process]:
    root, version = dotnet.runtime_root(runtime)
    assembly = dotnet.build_project(HERE / "counted") / "Counted.dll"
    command = [*wrapper, root / "dotnet", "--fx-version", version, assembly]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as app:
        assert app.stdout and app.stdout.readline() == "ready\n"
        yield app
        said = app.communicate()[1]
        assert app.returncode == 0, said


def check_counts(path: Path, hits_per_call: int) -> None:
    """A cost means nothing unless every call was counted."""
    top = subprocess.run([FLEETPROF, "top", path, "--json"], check=True, capture_output=True)
    assert json.loads(top.stdout)["total"] == (WARM_UP_ROUNDS + ROUNDS) * CALLS * hits_per_call


def attached(app: Process, kind: str, path: Path, threads: int = 1) -> float:
    with until_interrupted(AGENT, kind, app.pid, path, METHOD):
        cost = ns_per_call(app, threads)
    check_counts(path, LINES_IN_STEP if kind == "lines" else 1)
    return cost


def launched(runtime: int, path: Path, *options: str) -> float:
    with start(runtime, AGENT, "record", "calls", METHOD, *options, "-o", path, "--") as app:
        cost = ns_per_call(app)
    check_counts(path, 1)
    return cost


def measure(runtime: int, path: Path) -> bool:
    with start(runtime) as app:
        plain = ns_per_call(app)
        counting = attached(app, "calls", path) - plain
        added = {
            f"a call, attached (target {TARGET_NS_PER_CALL})": counting,
            "a call, attached, two threads in one method": attached(app, "calls", path, 2) - plain,
            "a line": (attached(app, "lines", path) - plain) / LINES_IN_STEP,
            "a call, after the captures": ns_per_call(app) - plain,
        }
    added["a call, launched, with a timed tree"] = launched(runtime, path) - plain
    added["a call, launched, with --sampled"] = launched(runtime, path, "--sampled") - plain
    print(f"counting: .NET {runtime}, where a call takes {plain:.1f} ns; added to")
    for what, cost in added.items():
        print(f"  {what:45} {cost:6.1f} ns", flush=True)
    return counting <= TARGET_NS_PER_CALL


def run() -> bool:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "step.counts")
        results = [measure(runtime, path) for runtime in dotnet.RUNTIMES if runtime >= 8]
    return all(results)
