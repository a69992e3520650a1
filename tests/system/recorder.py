"""Runs `fleetprof-agent record`, and checks the files that it writes."""

import contextlib
import signal
import subprocess

from product import AGENT, report, started, wait_until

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
    with started(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        yield Recorder(process, path)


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


@contextlib.contextmanager
def until_interrupted(program, kind, pid, path, *options):
    """Records while the body runs. Gives the process, with what it said first in `.opening`."""
    command = [program, "record", kind, f"--pid={pid}", "--duration=10m", "-o", path, *options]
    with started(*command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        process.opening = ""
        while not (line := process.stderr.readline()).startswith("recording"):
            assert line, process.opening
            process.opening += line
        yield process
        if process.returncode is None:  # unless the body has seen to its end
            process.send_signal(signal.SIGINT)
            said = process.stderr.read()
            assert process.wait() == 0, said
