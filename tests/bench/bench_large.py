"""A 5 GB artefact goes into S3, resumes after a cut and comes back, with flat memory."""

import contextlib
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from bucket import Minio
from fleet import Fleet, run_database
from measure import FLEETPROF, MEGABYTE
from procfs import peak_bytes
from product import environment, wait_until

SIZE = int(os.environ.get("FLEETPROF_BENCH_BYTES", 5 * 10**9))
TARGET_BYTES = 100 * MEGABYTE


def start_timed(fleet: Fleet, peak: Path, *words: str) -> "subprocess.Popen[bytes]":
    command = ["time", "--quiet", "--format=%M", f"--output={peak}", str(FLEETPROF), *words]
    return subprocess.Popen(command, env=environment(**fleet.env()), stdout=subprocess.PIPE)


def restart(fleet: Fleet, peaks: dict[str, int]) -> None:
    peaks["collector"] = max(peaks["collector"], peak_bytes(fleet.collector.pid))
    fleet.collector.kill()
    fleet.collector.start()


def upload(fleet: Fleet, directory: Path, peaks: dict[str, int]) -> None:
    """Every mebibyte begins with its own offset, so that a misplaced part changes the hash."""
    with (directory / "large").open("wb") as file:
        for offset in range(0, SIZE, 1 << 20):
            os.pwrite(file.fileno(), b"\xff\0%d" % offset, offset)
        file.truncate(SIZE)
    with start_timed(fleet, directory / "peak", "import", file.name):
        half = f"SELECT count(*) FROM upload WHERE parts::bigint * {8 << 20} > {SIZE // 2}"
        wait_until(lambda: time.sleep(0.5) or fleet.sql(half) == "1", "half of it", timeout=1800)
        restart(fleet, peaks)
    peaks["import"] = 1024 * int((directory / "peak").read_text())


def download(fleet: Fleet, directory: Path, capture: str, peaks: dict[str, int]) -> str:
    digest = hashlib.sha256()
    with start_timed(fleet, directory / "peak", "get", capture, "-o", "-") as get:
        assert get.stdout
        for mebibytes, piece in enumerate(iter(lambda: get.stdout.read(1 << 20), b"")):
            digest.update(piece)
            if mebibytes == SIZE >> 21:
                restart(fleet, peaks)
    assert get.returncode == 0
    peaks["get"] = 1024 * int((directory / "peak").read_text())
    peaks["collector"] = max(peaks["collector"], peak_bytes(fleet.collector.pid))
    return digest.hexdigest()


def run() -> bool:
    with contextlib.ExitStack() as stack:
        directory = Path(tempfile.mkdtemp(dir="/var/tmp"))
        stack.callback(shutil.rmtree, directory)
        minio = Minio(directory)
        stack.callback(minio.kill)
        database, place = stack.enter_context(run_database()), f"s3://{minio.create_bucket()}"
        fleet = Fleet(database, directory, stack, env=minio.env(), artefacts=place)
        peaks = {"collector": 0}
        upload(fleet, directory, peaks)
        sent = fleet.http("GET", "/metrics")[1].decode()
        parts = re.findall(r'requests_total.*/parts/.*status="2.." *} (\d+)', sent)[0]
        (capture,) = fleet.report("captures")["captures"]
        whole = download(fleet, directory, capture["id"], peaks) == capture["sha256"]
    print(f"{capture['bytes']:,} bytes, {parts} of {-(-SIZE // (8 << 20))} parts after the cut")
    print(", ".join(f"{name} {peak / MEGABYTE:.0f} MB" for name, peak in peaks.items()))
    return whole and capture["bytes"] == SIZE and max(peaks.values()) < TARGET_BYTES
