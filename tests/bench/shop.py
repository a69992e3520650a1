"""Recordings of the ASP.NET Core service in shop/, by perf: managed, native and kernel frames."""

import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import dotnet
from measure import HERE

WARM_UP_CPU_SECONDS = 7
RECORDED_CPU_SECONDS = 4
RATE = 10_000


def cpu_seconds(pid: int) -> float:
    """Of the process's threads, and of the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def wait_for_cpu(pid: int, seconds: float) -> None:
    end = cpu_seconds(pid) + seconds
    while cpu_seconds(pid) < end:
        time.sleep(0.1)


def record(directory: Path) -> None:
    assembly = dotnet.build_project(HERE / "shop") / "Shop.dll"
    command = [dotnet.dotnet_root() / "dotnet", assembly]
    env = {**os.environ, "DOTNET_PerfMapEnabled": "3", "DOTNET_EnableWriteXorExecute": "0"}
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shop,
    ):
        assert shop.stdout and shop.stdout.readline() == b"ready\n"
        wait_for_cpu(shop.pid, WARM_UP_CPU_SECONDS)
        options = ["-qgN", "-m8M", "-ecpu-clock", f"-F{RATE}", f"-p{shop.pid}"]
        with subprocess.Popen(["perf", "record", *options], cwd=scratch) as perf:
            wait_for_cpu(shop.pid, RECORDED_CPU_SECONDS)
            perf.send_signal(signal.SIGINT)
        shop.terminate()
        with open(directory / "shop.perf.txt", "w") as text:
            script = ["perf", "script", "-iperf.data", "--no-inline"]
            subprocess.run(script, cwd=scratch, stdout=text, check=True)
    for kind in "perf", "perfinfo":
        Path(f"/tmp/{kind}-{shop.pid}.map").unlink(missing_ok=True)


def recording(start: int) -> Path:
    """One process start, recorded the first time that it is asked for."""
    return Path(dotnet.cached(f"shop-start-{start}", record), "shop.perf.txt")
