"""Recordings of the ASP.NET Core service in shop/, by each engine and by perf."""

import contextlib
import functools
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import dotnet
from measure import AGENT, HERE

WARM_UP_CPU_SECONDS = 7
PERF_CPU_SECONDS = 4
PERF_RATE = 10_000
AGENT_CPU_SECONDS = {"kernel": 8, "runtime": 20}
AGENT_OPTIONS = {"kernel": ["--engine=kernel", "--rate=2000"], "runtime": ["--engine=runtime"]}


def cpu_seconds(pid: int) -> float:
    """Of the process's threads, and of the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def wait_for_cpu(pid: int, seconds: float) -> None:
    end = cpu_seconds(pid) + seconds
    while cpu_seconds(pid) < end:
        time.sleep(0.1)


@contextlib.contextmanager
def warm_shop(**env: str) -> Iterator[int]:
    command = [dotnet.dotnet_root() / "dotnet", dotnet.build_project(HERE / "shop") / "Shop.dll"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env={**os.environ, **env}, stdin=pipe, stdout=pipe) as shop:
        assert shop.stdout and shop.stdout.readline() == b"ready\n"
        wait_for_cpu(shop.pid, WARM_UP_CPU_SECONDS)
        yield shop.pid
        shop.terminate()


def record_with_perf(directory: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        with warm_shop(DOTNET_PerfMapEnabled="3", DOTNET_EnableWriteXorExecute="0") as pid:
            options = ["-qgN", "-m8M", "-ecpu-clock", f"-F{PERF_RATE}", f"-p{pid}"]
            with subprocess.Popen(["perf", "record", *options], cwd=scratch) as perf:
                wait_for_cpu(pid, PERF_CPU_SECONDS)
                perf.send_signal(signal.SIGINT)
        with open(directory / "shop.perf.txt", "w") as text:
            script = ["perf", "script", "-iperf.data", "--no-inline"]
            subprocess.run(script, cwd=scratch, stdout=text, check=True)
    for kind in "perf", "perfinfo":
        Path(f"/tmp/{kind}-{pid}.map").unlink(missing_ok=True)


def record_with_agent(engine: str, directory: Path) -> None:
    with warm_shop() as pid:
        options = [f"--pid={pid}", *AGENT_OPTIONS[engine], "--duration=10m", "-o", "shop.nettrace"]
        with subprocess.Popen([AGENT, "record", "cpu", *options], cwd=directory) as agent:
            wait_for_cpu(pid, AGENT_CPU_SECONDS[engine])
            agent.send_signal(signal.SIGINT)
    assert (directory / "shop.nettrace").exists()


def recording(engine: str, start: int) -> Path:
    """One process start, recorded the first time that it is asked for."""
    if engine == "perf":
        return Path(dotnet.cached(f"shop-start-{start}", record_with_perf), "shop.perf.txt")
    record = functools.partial(record_with_agent, engine)
    return Path(dotnet.cached(f"shop-{engine}-{start}", record), "shop.nettrace")
