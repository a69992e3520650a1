"""Runs `fleetprof-agent record`, and checks the files that it writes."""

import contextlib
import json
import subprocess

from dotnet import build_project, dotnet_root, dotnet_trace, sdk_environment
from product import AGENT, ROOT, environment, report, wait_until

BUSY_METHOD = "Work.Burn"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class Recorder:
    def __init__(self, process, path):
        self.process = process
        self.path = path

    def wait_for_samples(self):
        """Waits until the file, still under its temporary name, has grown a few times."""
        assert "recording cpu" in self.process.stderr.readline()
        (unfinished,) = self.path.parent.glob(f"{self.path.name}.*")
        sizes = set()
        wait_until(lambda: ZSTD_MAGIC in unfinished.read_bytes(), "the spare rundown")
        wait_until(lambda: sizes.add(unfinished.stat().st_size) or len(sizes) > 6, "samples")

    def finish(self, status=0):
        """Waits for the end, and gives what it said."""
        said = self.process.stderr.read()
        assert self.process.wait() == status, said
        assert self.process.stdout.read() == ""
        return said


@contextlib.contextmanager
def start_recorder(path, *words, duration="1s", wrap=(), kind="cpu", engine="runtime"):
    command = [*wrap, AGENT, "record", kind, "-o", path, "--duration", duration, *words]
    if engine and not any(str(word).startswith("--engine") for word in words):
        command.append(f"--engine={engine}")
    with subprocess.Popen(
        list(map(str, command)),
        env=environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield Recorder(process, path)
        finally:
            process.kill()


def record(path, *words, status=0, **options):
    """Records to the end, and gives what the recorder said."""
    with start_recorder(path, *words, **options) as recorder:
        return recorder.finish(status)


def check_capture(path, complete=True):
    """The file has named samples of the test app and no losses. Gives its `info`."""
    info = report("info", path)
    assert info["complete"] == complete
    assert info["lost_events"] == 0
    assert any(BUSY_METHOD in row["name"] for row in report("top", path, "--raw")["rows"])
    return info


def run_tool(*command):
    done = subprocess.run(command, env=sdk_environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_microsoft_reads(path):
    assert BUSY_METHOD in run_tool(dotnet_trace(), "report", path, "topN", "--number", "20")
    checker = build_project(ROOT / "tests/apps/traceorder") / "TraceOrder.dll"
    seen = json.loads(run_tool(dotnet_root() / "dotnet", checker, path))
    assert (seen["lost"], seen["backwards"]) == (0, 0)
    assert json.loads(seen["agent"]["CaptureStart"]["Json"])["kind"] == "cpu"
    assert seen["agent"]["ThreadCpu"]["CpuNs"] > 0
    assert "complete" in json.loads(seen["agent"]["CaptureEnd"]["Json"])
