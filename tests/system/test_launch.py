"""`record KIND -- COMMAND`: from the start to the exit, and the command hardly notices."""

import contextlib
import json
import os
import pty
import re
import resource
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from dotnet import (
    app_command,
    dotnet_trace,
    every_runtime,
    start_app,
)
from oracles import run_tool
from product import (
    AGENT,
    CLI,
    environment,
    fleetprof,
    report,
    skip_without,
    started,
    wait_until,
)
from recorder import ZSTD_MAGIC
from wraps import as_user, require_perf_event

BY_RUNTIME = ("cpu", "--engine", "runtime")
PIPE = subprocess.PIPE
BURN = "import time; any(time.process_time() > 0.3 for _ in iter(int, 1))"


def by_kernel():
    require_perf_event()
    return ("cpu", "--engine", "kernel", "--rate", 999)


def launch(path, words, command, **options):
    return fleetprof("record", *words, "-o", path, "--", *command, **{"input": "", **options})


def launching(path, words, command, sockets, program=CLI):
    whole = [program, "record", *words, "-o", path, "--", *command]
    return started(*whole, env={"TMPDIR": sockets}, stdin=PIPE, stdout=PIPE, stderr=PIPE)


def inclusive_ms(path, method, *options):
    rows = report("top", path, "--limit", 0, *options)["rows"]
    return sum(row["inclusive"] for row in rows if method in row["name"])


@every_runtime
def test_start_up_is_recorded_and_the_status_passed_on(runtime, path, sockets):
    command = app_command("start-up", 7, runtime=runtime)
    done = launch(path, BY_RUNTIME, command, status=7, env={"TMPDIR": sockets})
    assert "Launched.StartUp" in done.stdout or "Launched.BurnFor" in done.stdout
    info = report("info", path)
    assert (info["complete"], info["lost_events"]) == (True, 0)
    assert inclusive_ms(path, "Launched.StartUp") > 200
    assert list(sockets.iterdir()) == []


@pytest.mark.parametrize("scenario", ["start-up", "start-child"])
def test_the_kernel_engine_records_start_up_too(scenario, path, cold_symbols):
    children = ["--children"] * (scenario == "start-child")
    command = ["sh", "-c", '"$@"; exit 4', "-", *app_command(scenario)]
    done = launch(path, [*by_kernel(), *children], command, status=4)
    assert "may have no names" not in done.stderr
    assert report("info", path)["complete"]
    assert 200 < inclusive_ms(path, "Launched.StartUp") < 450
    assert inclusive_ms(path, "EventSource.Initialize") > 0  # precompiled, and before Main


def test_a_native_command_is_recorded(path):
    launch(path, by_kernel(), [sys.executable, "-c", f"{BURN}; exit(3)"], status=3)
    info = report("info", path)
    assert (info["complete"], info["labels"]["service"]) == (True, Path(sys.executable).name)
    assert 240 < report("top", path)["total"] < 400


def test_native_children_are_recorded_however_short_and_strangers_are_not(path):
    script = 'for i in $(seq 20); do "$0" -Sc "$1"; done'
    with subprocess.Popen(["sha256sum", "/dev/zero"]) as stranger:
        command = ["sh", "-c", script, sys.executable, BURN.replace("0.3", "0.03")]
        try:
            launch(path, [*by_kernel(), "--children"], command)
        finally:
            stranger.kill()
    assert 480 < report("top", path)["total"] < 900
    assert inclusive_ms(path, "sha256sum") == 0


@every_runtime
def test_children_are_recorded_from_their_start(runtime, path, tmp_path):
    launch(path, [*BY_RUNTIME, "--children"], app_command("start-child", runtime=runtime))
    assert report("top", path)["captures"] == 2
    assert inclusive_ms(path, "Launched.StartUp") > 200
    assert inclusive_ms(path, "Launched.StartChild") > 100

    with tarfile.open(path) as bundle:
        (tmp_path / "child").write_bytes(bundle.extractfile(bundle.getmembers()[1]).read())
    assert "StartUp" in run_tool(
        dotnet_trace(), "report", tmp_path / "child", "topN", "--inclusive"
    )


def test_a_tree_is_imported_and_read_in_a_directory(fleet, tmp_path):
    path = tmp_path / "runs/tree"
    path.parent.mkdir()
    launch(path, [*BY_RUNTIME, "--children"], app_command("start-child"))
    total = pytest.approx(report("top", path)["total"], rel=0.01)
    assert report("top", path.parent)["total"] == total

    captures = fleet.report("import", path, "--label", "build=7")["captures"]
    assert len({capture["labels"]["pid"] for capture in captures}) == 2
    assert fleet.report("top", "build=7")["total"] == total
    for source in (path, path.parent):  # the second time it has them already
        assert "holds 2 captures" in fleet.run("baseline", "set", "tree", source).stdout
    assert len(fleet.report("captures")["captures"]) == 4

    with tarfile.open(path) as bundle:
        first = bundle.getmembers()[0]
    with open(path, "r+b") as file:
        file.seek(first.offset_data)
        file.write(bytes(first.size))
    captures = fleet.report("import", path, status=1)["captures"]
    assert [capture["state"] for capture in captures] == ["failed", "done"]


@pytest.mark.parametrize("children", [[], ["--children"]], ids=["alone", "children"])
@pytest.mark.parametrize("native", [False, True], ids=["dotnet", "native"])
def test_the_kernel_engine_launches_without_privilege(native, children, sockets):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        skip_without("perf_event for users", "set kernel.perf_event_paranoid=2")
    path = sockets / "out"
    spin = "import time\nwhile time.process_time() < 0.3: sum(range(99999))\nexit(7)"
    command = [sys.executable, "-c", spin] if native else app_command("start-up", 7)
    if children:
        command = ["sh", "-c", '"$@"; exit $?', "-", *command]
    words = [*as_user(), CLI, "record", *by_kernel(), *children, "-o", path, "--", *command]
    options = {"env": environment(), "input": "", "text": True, "stderr": PIPE, "timeout": 120}
    done = subprocess.run(list(map(str, words)), **options)
    assert done.returncode == 7, done.stderr
    info = report("info", path)
    assert info["complete"]
    if native:
        seconds = float(re.search(r"wrote ([\d.]+)s", done.stderr).group(1))
        assert seconds > info["duration_ms"] / 1000 - 0.15  # the exit is noticed a little late
    assert 200 < inclusive_ms(path, "Py_RunMain" if native else "Launched.StartUp") < 450


def test_many_children_need_no_higher_descriptor_limit_and_get_none(path):
    script = 'ulimit -Sn; ulimit -Sn 256; for i in $(seq 8); do sleep 3 | "$@" & done; wait'
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    low = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, hard))}
    done = launch(
        path, ["gc", "--children"], ["sh", "-c", script, "-", *app_command("idle")], **low
    )
    assert done.stdout.startswith("32\n")
    with tarfile.open(path) as bundle:
        assert len(bundle.getmembers()) == 8


def ignoring(signals, *words, **options):
    whole = ["env", f"--ignore-signal={signals}", CLI, "record", *words]
    return subprocess.Popen(list(map(str, whole)), env=environment(), text=True, **options)


def test_the_status_is_passed_on_to_a_caller_that_ignores_its_children(path):
    with ignoring("CHLD", "gc", "-o", path, "--", "sh", "-c", "exit 9") as process:
        assert process.wait(60) == 9


def test_a_command_under_nohup_or_in_the_background_stays_so(path):
    script = "kill -HUP $$; kill -INT $$; exit 9"
    with ignoring("HUP,INT", "gc", "-o", path, "--", "sh", "-c", script) as process:
        assert process.wait(60) == 9


def test_a_recording_under_nohup_outlasts_a_hangup(path):
    with start_app("idle") as target:
        words = ["gc", "--pid", target.pid, "--duration", "2s", "-o", path]
        with ignoring("HUP", *words, stderr=PIPE, start_new_session=True) as process:
            assert process.stderr.readline().startswith("recording")
            os.killpg(process.pid, signal.SIGHUP)
            process.communicate(timeout=60)
    assert report("info", path)["duration_ms"] >= 2000


@every_runtime
def test_every_allocation_is_counted(runtime, path):
    launch(path, ["alloc", "--all-allocations"], app_command("markers", 5000, runtime=runtime))
    rows = report("top", path, "--limit", 0)["rows"]
    (markers,) = [row for row in rows if row["name"].endswith("Marker")]
    assert markers["exclusive"] == 5000 * 24


@pytest.mark.parametrize("engine", ["runtime", "auto"])
def test_debug_output_is_recorded_and_still_shown(engine, path):
    done = launch(path, ["timeline", "--engine", engine], app_command("debug-output"))
    assert done.stderr.startswith("traced\nlast wörds")
    rows = report("events", path, "--name", "DebugOutput")["rows"]
    assert [row["fields"]["Text"] for row in rows] == ["traced", "last wörds"]


def test_without_children_they_run_and_are_mentioned(path):
    done = launch(path, BY_RUNTIME, app_command("start-child"))
    assert done.stdout.startswith("ready\nready\n")
    assert "1 more .NET process ran unrecorded; --children" in done.stderr
    assert inclusive_ms(path, "Launched.StartUp") == 0


def test_the_command_keeps_its_input_words_and_descriptors(path, tmp_path):
    (tmp_path / "extra").write_text("inherited\n")
    with open(tmp_path / "extra") as extra:
        script = f'cat /dev/fd/{extra.fileno()}; echo "$0"; yes | head -1; "$@"'
        command = ["sh", "-c", script, "--json a", *app_command("idle")]
        done = launch(path, ["gc"], command, input="ping\n", pass_fds=[extra.fileno()])
    assert done.stdout.startswith("inherited\n--json a\ny\nready\nping\n")
    assert "Broken pipe" not in done.stderr


def test_json_and_the_capture_have_stdout_to_themselves(path):
    done = launch(path, [*BY_RUNTIME, "--json"], app_command("start-up"))
    assert json.loads(done.stdout)["total"] > 0
    assert done.stderr.startswith("ready\n")
    path.write_bytes(launch("-", ["gc"], app_command("idle"), text=False, input=b"").stdout)
    assert report("info", path)["complete"]


def test_a_child_under_another_user_is_not_held_up(path):
    assert launch(path, ["gc"], [*as_user(), *app_command("idle")]).stdout.startswith("ready\n")


def test_the_command_goes_on_after_the_duration(path, sockets):
    with launching(path, ["gc", "--duration", "1s"], app_command("idle"), sockets) as process:
        wait_until(path.exists, "the capture")
        assert process.communicate("still here\n")[0].startswith("ready\nstill here\n")
    assert process.returncode == 0


def test_a_signal_ends_the_capture_in_order_and_then_the_command(path, sockets):
    with launching(path, BY_RUNTIME, app_command("light"), sockets) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 128 + signal.SIGTERM
    assert report("info", path)["complete"]


def test_ctrl_c_reaches_the_command_once(path):
    script = "trap 'echo interrupted' INT; echo waiting; until read word; do :; done; exit 5"
    words = list(map(str, [CLI, "record", "gc", "-o", path, "--", "sh", "-c", script]))
    ours, theirs = pty.openpty()
    terminal = {"stdin": theirs, "stdout": PIPE, "text": True, "env": environment()}
    wrap = ["env", "--default-signal=INT", "setsid", "--ctty", "--wait"]
    with subprocess.Popen([*wrap, *words], **terminal) as process:
        assert process.stdout.readline() == "waiting\n"
        os.write(ours, b"\3")
        assert process.stdout.readline() == "interrupted\n"
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.5)  # in which a second one would come
        os.write(ours, b"\n")
        assert process.stdout.read() == ""
    assert process.returncode == 5


def test_a_killed_recorder_leaves_no_later_child_waiting(path, sockets):
    command = [
        "sh",
        "-c",
        'echo begun; read word; "$@"; echo relayed >&2',
        "-",
        *app_command("idle"),
    ]
    words = ["events", "--provider", "clr"]
    with launching(path, words, command, sockets, program=AGENT) as process:
        assert process.stdout.readline() == "begun\n"
        process.kill()
        process.wait()
        assert process.communicate("\n", timeout=60) == ("ready\n", "relayed\n")
    wait_until(lambda: not list(sockets.iterdir()), "the port to go")


def test_a_command_that_is_killed_leaves_an_incomplete_capture(path, sockets):
    command = ["sh", "-c", 'echo $$; exec "$@"', "-", *app_command("light")]
    with launching(path, BY_RUNTIME, command, sockets) as process:
        pid = int(process.stdout.readline())
        (unfinished,) = path.parent.iterdir()
        wait_until(lambda: ZSTD_MAGIC in unfinished.read_bytes(), "the spare rundown")
        os.kill(pid, signal.SIGKILL)
        assert "incomplete: the process exited" in process.communicate()[1]
    assert process.returncode == 128 + signal.SIGKILL
    assert inclusive_ms(path, "Work.Burn") > 0
    # Start-up may be sampled in a precompiled stub, which no rundown names.
    assert inclusive_ms(path, "?!?", "--include", "Work.Burn") == 0


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["gc", "--", "no-such-program"], 127, "running no-such-program: No such file"),
        (["gc", "--", "/"], 126, "running /: Permission denied"),
        ([*BY_RUNTIME, "--", "true"], 1, "true started no .NET runtime"),
        (["gc", "--", "sh", "-c", "exit 9"], 9, "nothing was recorded"),
        (["gc", "true"], 2, "put -- before a command"),
        (["gc", "--pid", "1", "--", "true"], 2, "give either --pid or --name, or"),
        (["gc", "--pid", "1", "--children"], 2, "--children needs a command"),
        (["heap", "--", "true"], 2, "is taken of a running process"),
    ],
)
def test_failures_are_explained_and_leave_an_earlier_file(words, status, message, path):
    path.write_text("yesterday")
    done = fleetprof("record", "-o", path, *words, status=status)
    assert message in done.stderr
    assert done.stdout == ""
    assert [file.read_text() for file in path.parent.iterdir()] == ["yesterday"]


def test_a_bad_path_shows_before_the_command_runs(tmp_path):
    launch(tmp_path / "missing/out", ["gc"], ["touch", tmp_path / "ran"], status=1)
    assert list(tmp_path.iterdir()) == []
