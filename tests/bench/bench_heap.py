"""Building and reading a .gcdump of 5 million objects beside dotnet-gcdump, then of 50 million."""

import json
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dotnet
from measure import AGENT, FLEETPROF, MEGABYTE, Cost, cost_of, median_cost
from pausing import MARKER, temporary_directory

SMALL, LARGE = 5_000_000, 50_000_000
PEER_RUNS = 3
CPU_TARGET = 3
BUILD_BYTES_TARGET, VIEW_BYTES_TARGET = 64, 80
AGENT_BYTES_TARGET = 64 * MEGABYTE
SCALING_TARGET = 2


def show(what: str, cost: Cost, objects: int) -> Cost:
    each = f"{1e9 * cost.cpu_seconds / objects:6.0f} ns, {cost.peak_bytes / objects:5.1f} bytes"
    print(f"  {what:24}{cost}  {each} an object", flush=True)
    return cost


def measure(objects: int, directory: Path) -> dict[str, Cost]:
    """Building is the whole of `record`, agent included; `-o -` leaves out the report."""
    print(f"heap: {objects:,} objects", flush=True)
    path = directory / "ours.gcdump"
    cost = median_cost if objects == SMALL else lambda words, env=None: cost_of(words, env)
    costs = {}
    with dotnet.start_app("held", objects) as app:
        target = ["record", "heap", f"--pid={app.pid}", "--buffer=4G", "-o"]
        costs["agent"] = show(
            "fleetprof-agent", cost([AGENT, *target, directory / "trace"]), objects
        )
        (directory / "trace").unlink()
        to_file = ["sh", "-c", 'exec "$@" >"$0"', path, FLEETPROF, *target, "-"]
        costs["build"] = show("fleetprof record heap", cost(to_file), objects)
    costs["view"] = show("fleetprof heap", cost([FLEETPROF, "heap", path]), objects)
    assert count_markers(path) == objects
    print(f"  the count is exact, in a file of {path.stat().st_size / MEGABYTE:.0f} MB")
    return costs


def measure_peer(directory: Path) -> Cost:
    """The run of median CPU time. The peer can wait for minutes on a process that is all idle."""
    path, costs = directory / "peer.gcdump", []
    for _ in range(PEER_RUNS):
        with dotnet.start_app("held", SMALL) as app:
            env = dotnet.sdk_environment() | {"TMPDIR": str(temporary_directory(app))}
            words = ["collect", f"--process-id={app.pid}", "--timeout=120", "-o", path]
            with ThreadPoolExecutor() as pool:
                peer = pool.submit(cost_of, [dotnet.dotnet_tool("dotnet-gcdump"), *words], env)
                while not peer.done():
                    assert app.responds()
                    time.sleep(0.001)
            costs.append(peer.result())
        assert count_markers(path) == SMALL
    costs.sort(key=lambda cost: cost.cpu_seconds)
    return show("dotnet-gcdump collect", costs[PEER_RUNS // 2], SMALL)


def count_markers(path: Path) -> int:
    heap = json.loads(
        subprocess.check_output([FLEETPROF, "heap", path, "--type", MARKER, "--json"])
    )
    assert heap["complete"]
    return heap["rows"][0]["count"]


def run() -> bool:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        small, peer = measure(SMALL, Path(directory)), measure_peer(Path(directory))
        large = measure(LARGE, Path(directory))
    ratio = peer.cpu_seconds / small["build"].cpu_seconds
    scaling = max(
        large[step].cpu_seconds / LARGE / (small[step].cpu_seconds / SMALL)
        for step in ("build", "view")
    )
    print(f"  {ratio:.1f} times less CPU time than dotnet-gcdump (target {CPU_TARGET})")
    print(
        f"  {scaling:.2f} times the time an object at ten times the size (target {SCALING_TARGET})"
    )
    return (
        ratio >= CPU_TARGET
        and scaling <= SCALING_TARGET
        and small["build"].peak_bytes <= BUILD_BYTES_TARGET * SMALL
        and small["view"].peak_bytes <= VIEW_BYTES_TARGET * SMALL
        and max(small["agent"].peak_bytes, large["agent"].peak_bytes) < AGENT_BYTES_TARGET
    )
