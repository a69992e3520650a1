"""Takes captures of the kinds that count."""

import contextlib
import signal
import subprocess

from product import CLI, environment, report


@contextlib.contextmanager
def counting(kind, pid, path, *options):
    """Counts in a running process while the body runs. Gives the recording process."""
    words = [CLI, "record", kind, "--pid", pid, "--duration", "10m", "-o", path, *options]
    with subprocess.Popen(
        list(map(str, words)),
        env=environment(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as recorder:
        try:
            said = ""
            while not (line := recorder.stderr.readline()).startswith("recording"):
                assert line, said
                said += line
            assert "for good" in said
            yield recorder
            if recorder.returncode is None:  # unless the body has seen to its end
                recorder.send_signal(signal.SIGINT)
                said = recorder.stderr.read()
                assert recorder.wait() == 0, said
        finally:
            recorder.kill()


def calls_in(top):
    return {row["name"].partition("!")[2]: row["exclusive"] for row in top["rows"]}


def calls(source):
    """Each method's number of calls, by its name without the module."""
    return calls_in(report("top", source, "--metric", "calls", "--limit", 0))
