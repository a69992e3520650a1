"""Recording on one host: the file, and every way in which a capture can end."""

import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from dotnet import STEADY, every_runtime, start_app
from oracles import check_microsoft_reads
from product import AGENT, environment, report, wait_until
from recorder import BUSY_METHOD, check_capture, record, start_recorder
from wraps import require_root


@every_runtime
def test_a_capture_describes_itself_and_opens_in_dotnet_trace(runtime, path):
    with start_app("blocked", runtime=runtime) as app:
        record(path, "--pid", app.pid, "--label", "env=prod", duration="2s")
        wait_until(lambda: not app.is_traced(), "the session to end")
        assert app.responds()
    labels = check_capture(path)["labels"]
    wanted = {
        "host": socket.gethostname(),
        "pid": str(app.pid),
        "process": "dotnet",
        "service": "TestApp",
        "version": "1.2.3",
        "runtime": app.version,
        "env": "prod",
    }
    assert wanted.items() <= labels.items()
    top = report("top", path)
    assert BUSY_METHOD in top["rows"][0]["name"]
    check_microsoft_reads(path)


@every_runtime
@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGTERM])
def test_a_target_that_dies_leaves_named_samples(runtime, death, path):
    with (
        start_app("light", runtime=runtime, env=STEADY) as app,
        start_recorder(path, "--pid", app.pid, duration="10m") as recorder,
    ):
        recorder.wait_for_samples()
        os.kill(app.pid, death)
        assert "incomplete: the process exited during the capture" in recorder.finish()
    check_capture(path, complete=False)
    check_microsoft_reads(path)


def test_the_spare_rundown_does_not_rename_reused_addresses(path):
    with start_app("dynamic", env=STEADY) as app:
        wait_until(lambda: app.cpu_seconds() > 1, "both callers to be compiled")
        with start_recorder(path, "--pid", app.pid, duration="10m") as recorder:
            recorder.wait_for_samples()
            enough = app.cpu_seconds() + 2
            wait_until(lambda: app.cpu_seconds() > enough, "several generated methods")
            os.kill(app.pid, signal.SIGKILL)
            recorder.finish()
    for letter in "AB":
        callers = report("callers", path, "--raw", "--focus", f"Dynamic{letter}(")["callers"]
        assert [f"Run{letter}" in caller["name"] for caller in callers] == [True]


@every_runtime
@pytest.mark.parametrize("dies", [False, True])
def test_a_child_that_inherits_the_stream_does_not_prolong_it(runtime, dies, path):
    with (
        start_app("parent", runtime=runtime) as app,
        start_recorder(path, "--pid", app.pid, duration="10m") as recorder,
    ):
        recorder.wait_for_samples()
        os.kill(app.pid, signal.SIGWINCH)
        assert app.read_line() == "started"
        if dies:
            os.kill(app.pid, signal.SIGKILL)
        else:
            recorder.process.terminate()
        recorder.finish()
    check_capture(path, complete=not dies)


@pytest.mark.parametrize("request_to_stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_early_and_keeps_the_data(request_to_stop, path):
    with (
        start_app("light") as app,
        start_recorder(path, "--pid", app.pid, duration="10m") as recorder,
    ):
        recorder.wait_for_samples()
        recorder.process.send_signal(request_to_stop)
        recorder.finish()
    check_capture(path)


@every_runtime
def test_two_captures_of_one_process_are_independent(runtime, tmp_path):
    long, short = tmp_path / "long", tmp_path / "short"
    with (
        start_app("light", runtime=runtime) as app,
        start_recorder(long, "--pid", app.pid, duration="10m") as recorder,
    ):
        recorder.wait_for_samples()
        record(short, "--pid", app.pid)
        recorder.process.terminate()
        recorder.finish()
    assert check_capture(long)["samples"] > check_capture(short)["samples"]


@every_runtime
@pytest.mark.parametrize("moment", ["starting", "recording"])
def test_a_killed_recorder_leaves_no_session(runtime, moment, path):
    with (
        start_app("idle", runtime=runtime) as app,
        start_recorder(path, "--pid", app.pid, duration="10m") as recorder,
    ):
        if moment == "recording":
            recorder.wait_for_samples()
        wait_until(app.is_traced, "a session")
        recorder.process.kill()
        wait_until(lambda: not app.is_traced(), "the session to end")
        assert app.responds()


def test_a_target_that_freezes_before_the_stop_leaves_named_samples(path):
    with (
        start_app("light", env=STEADY) as app,
        start_recorder(path, "--pid", app.pid, duration="10m") as recorder,
    ):
        recorder.wait_for_samples()
        os.kill(app.pid, signal.SIGSTOP)
        recorder.process.terminate()
        assert "incomplete: stopping the trace: timed out" in recorder.finish()
        os.kill(app.pid, signal.SIGCONT)
        wait_until(lambda: not app.is_traced(), "the session to end")
        assert app.responds()
    check_capture(path, complete=False)


def on_small_disk(disk, size):
    """A `wrap` under which `disk` holds only `size`. What it holds at the end is copied out."""
    require_root("a mount namespace", "unshare", "--mount")
    script = f"""cd "$0" && mount -t tmpfs -o size={size} none "$0" && "$@"
        status=$?; cp -r "$0"/. /proc/self/cwd; exit $status"""
    return ("unshare", "--mount", "sh", "-c", script, disk)


def test_a_disk_that_fills_up_leaves_named_samples(path):
    with start_app("blocked", env=STEADY) as app:
        said = record(path, "--pid", app.pid, duration="10m", wrap=on_small_disk(path.parent, "1m"))
        assert "incomplete: writing the capture: No space left on device" in said
        wait_until(lambda: not app.is_traced(), "the session to end")
    check_capture(path, complete=False)
    check_microsoft_reads(path)


def test_a_disk_that_is_full_is_named(path):
    with start_app("idle") as app:
        said = record(path, "--pid", app.pid, status=1, wrap=on_small_disk(path.parent, "16k"))
    assert "No space left on device" in said
    assert list(path.parent.iterdir()) == []


def test_a_failure_leaves_an_earlier_file_alone(path):
    path.write_text("yesterday")
    with start_app("idle") as app:
        os.kill(app.pid, signal.SIGSTOP)
        with start_recorder(path, "--pid", app.pid) as recorder:
            status = Path(f"/proc/{recorder.process.pid}/status")
            wait_until(lambda: catches(status, signal.SIGTERM), "the recorder to start")
            recorder.process.terminate()
            assert "stopped before it had begun" in recorder.finish(status=1)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_text() == "yesterday"


def catches(status, number):
    mask = status.read_text().partition("SigCgt:")[2].split()[0]
    return int(mask, 16) >> (number - 1) & 1


def test_a_capture_can_go_to_a_pipe(path):
    with start_app("light") as app:
        words = ["record", "cpu", "--pid", str(app.pid), "--duration", "1s", "-o", "-"]
        done = subprocess.run([AGENT, *words], env=environment(), capture_output=True, check=True)
    path.write_bytes(done.stdout)
    check_capture(path)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "give either --pid or --name"),
        (["--pid", "1", "--name", "x"], "give either --pid or --name"),
        (["--pid", "abc"], "--pid takes a whole number"),
        (["--name", "my", "app"], "unexpected argument 'app'"),
        (["--name", "x", "--label", "novalue"], "is not a label"),
        (["--name", "x", "--buffer", "0"], "--buffer must be from"),
    ],
)
def test_misuse_is_explained(words, message, path):
    assert message in record(path, *words, status=2)
