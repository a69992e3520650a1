"""Finding and reaching a target on one host, and saying why when that cannot be done."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from dotnet import every_runtime, start_app
from product import report, wait_until
from recorder import BUSY_METHOD, check_capture, record, start_recorder
from wraps import as_user, in_container, require_root

OK_REPLY = b"DOTNET_IPC_V1\0\x1c\0\xff\0\0\0" + bytes(8)


def socket_of(app, directory):
    (found,) = directory.glob(f"dotnet-diagnostic-{app.pid}-*")
    return found


def check_cpu_times_meet_samples(path):
    """Only threads with the right ids and times on the right clock get their CPU time."""
    top = report("top", path)
    assert BUSY_METHOD in top["rows"][0]["name"]
    assert top["rows"][0]["exclusive"] > top["total"] / 2


@every_runtime
def test_two_containers_that_are_both_pid_1(runtime, tmp_path):
    with (
        start_app("blocked", 4, runtime=runtime, wrap=in_container()) as first,
        start_app("blocked", 4, runtime=runtime, wrap=in_container()) as second,
    ):
        for app in first, second:
            assert f"NSpid:\t{app.pid}\t1\n" in Path(f"/proc/{app.pid}/status").read_text()
            record(tmp_path / str(app.pid), "--pid", app.pid)
    for app in first, second:
        labels = check_capture(tmp_path / str(app.pid))["labels"]
        assert (labels["pid"], labels["version"]) == (str(app.pid), "1.2.3")
        check_cpu_times_meet_samples(tmp_path / str(app.pid))


def test_a_process_with_clocks_of_its_own(path):
    shifted = ("unshare", "--time", "--monotonic=5000", "--boottime=7000", "--fork", "--kill-child")
    require_root("a time namespace", *shifted)
    with start_app("blocked", 4, wrap=shifted) as app:
        record(path, "--pid", app.pid)
    check_capture(path)
    check_cpu_times_meet_samples(path)


def test_root_reaches_another_uid_and_a_stranger_does_not(path):
    path.parent.chmod(0o777)
    with start_app("light", wrap=as_user(4001)) as app:
        said = record(path, "--pid", app.pid, status=1, wrap=as_user(4002))
        assert "permission denied: it runs as uid 4001" in said
        record(path, "--pid", app.pid, wrap=as_user(4001))
        check_capture(path)
        record(path, "--pid", app.pid)
        check_capture(path)


def directory_of_length(parent, length):
    directory = parent / ("x" * (length - len(str(parent)) - 1))
    directory.mkdir()
    return directory


@every_runtime
@pytest.mark.parametrize("length", [73, 80, 90])
def test_a_long_tmpdir_cuts_the_name_of_the_socket(runtime, length, sockets, path):
    env = {"TMPDIR": directory_of_length(sockets, length)}
    with start_app("light", runtime=runtime, env=env) as app:
        record(path, "--pid", app.pid)
    check_capture(path)


@every_runtime
@pytest.mark.parametrize("length", [95, 113])
def test_a_tmpdir_too_long_for_any_socket_is_named(runtime, length, sockets, path):
    env = {"TMPDIR": directory_of_length(sockets, length)}
    with start_app("idle", runtime=runtime, env=env) as app:
        assert f"TMPDIR has {length} bytes" in record(path, "--pid", app.pid, status=1)


def plant_socket(path):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))


def test_stale_sockets_make_no_ghosts_and_hide_nobody(sockets, path):
    name = uuid.uuid4().hex
    env = {"TMPDIR": sockets, "OTEL_SERVICE_NAME": name}
    with start_app("idle", env=env) as dead:
        pass
    assert socket_of(dead, sockets).is_socket()
    assert "no such process" in record(path, "--pid", dead.pid, status=1)
    assert "no process is named" in record(path, "--name", name, status=1)

    with start_app("light", env=env) as app:
        live = socket_of(app, sockets)
        for key in 1, 99999999999:
            plant_socket(sockets / f"dotnet-diagnostic-{app.pid}-{key}-socket")
        record(path, "--name", name)
        live.unlink()
        assert "no diagnostics socket" in record(path, "--pid", app.pid, status=1)
        plant_socket(live)
        assert "socket is stale" in record(path, "--pid", app.pid, status=1)
    assert check_capture(path)["labels"]["pid"] == str(app.pid)


def test_a_socket_that_leads_to_another_process_is_not_used(sockets, path):
    env = {"TMPDIR": sockets}
    with start_app("idle", env=env) as app, start_app("idle", env=env) as other:
        own = socket_of(app, sockets)
        own.unlink()
        own.symlink_to(socket_of(other, sockets))
        assert "no diagnostics socket" in record(path, "--pid", app.pid, status=1)
        own.unlink()
        own.hardlink_to(socket_of(other, sockets))
        assert f"belongs to pid {other.pid}" in record(path, "--pid", app.pid, status=1)


def test_a_frozen_process_times_out_and_recovers(path):
    with start_app("light") as app:
        os.kill(app.pid, signal.SIGSTOP)
        said = record(path, "--pid", app.pid, status=1)
        assert "timed out" in said and f"kill -CONT {app.pid}" in said
        os.kill(app.pid, signal.SIGCONT)
        record(path, "--pid", app.pid)
        wait_until(lambda: not app.is_traced(), "every session to end")
    check_capture(path)


def test_a_process_that_cannot_be_captured_says_why(path):
    assert "not a .NET process" in record(path, "--pid", os.getpid(), status=1)
    assert "no such process: pid 2147483647" in record(path, "--pid", 2**31 - 1, status=1)
    with start_app("idle", env={"DOTNET_EnableDiagnostics": 0}) as app:
        assert "DOTNET_EnableDiagnostics=0" in record(path, "--pid", app.pid, status=1)
        thread = max(map(int, os.listdir(f"/proc/{app.pid}/task")), key=lambda id: id != app.pid)
        assert f"is a thread of pid {app.pid}" in record(path, "--pid", thread, status=1)


def test_an_ambiguous_name_lists_the_choices(path):
    name = uuid.uuid4().hex
    env = {"OTEL_SERVICE_NAME": name}
    with start_app("idle", env=env) as first, start_app("idle", env=env) as second:
        said = record(path, "--name", name, status=1)
    assert "2 processes are named" in said
    assert f"(pid {first.pid})" in said and f"(pid {second.pid})" in said


@contextlib.contextmanager
def start_fake(reply, sockets):
    command = [sys.executable, Path(__file__).with_name("fake_runtime.py"), reply.hex()]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env={"TMPDIR": str(sockets)}, **pipes) as fake:
        assert fake.stdout.readline() == b"ready\n"
        yield fake


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "not in the diagnostics protocol"),
        (b"DOTNET_IPC_V1\0\x18\0\xff\xff\0\0\x05\x40\0\x80", "allows 64 at once"),
        (OK_REPLY + b"junk" * 30, "no nettrace header"),
    ],
    ids=["foreign", "refusal", "junk"],
)
def test_a_misbehaving_runtime_is_named(reply, message, sockets, path):
    with (
        start_fake(reply, sockets) as fake,
        start_recorder(path, "--pid", fake.pid) as recorder,
    ):
        assert message in recorder.finish(status=1)
