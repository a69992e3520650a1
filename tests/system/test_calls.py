"""Exact call counts: in a launched command, in a running process, and over a fleet."""

import concurrent.futures
import contextlib
import http.client
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import threading
from pathlib import Path

import pytest
from counting import calls, calls_in, counting
from dotnet import (
    STEADY,
    app_command,
    app_output,
    every_runtime,
    start_app,
)
from procfs import innermost
from product import BUILD, ROOT, fleetprof, report, wait_until
from sample import start_sample
from wraps import as_user, in_container

LIBRARY = BUILD / "agent/tracer/libfleetprof-tracer.so"

# One round of tests/apps/Counted.cs. An async method or iterator has a second row for its steps.
ROUND = {
    f"TestApp.Counted.{name}": count
    for name, count in {
        "Round()": 1,
        "Offset()": 1,
        "Fibonacci(int)": 1973,
        "CountDown(int, int)": 101,
        "Mix(int, double, long, float, int, int)": 1,
        "Inliner()": 1,
        "Tiny(int)": 5000,
        "Generics()": 1,
        "Same(U)": 30,
        "Box<T>.Box()": 20,
        "Box<T>.Get()": 20,
        "Throws()": 1,
        "Thrower(int)": 15,
        "InFinally()": 15,
        "InCatch()": 5,
        "AfterCatch()": 5,
        "Threads()": 1,
        "Worker()": 4,
        "Shared(int)": 200000,
        "Awaits()": 1,
        "Step(int)": 7,
        "Step(...)": 14,
        "Numbers()": 1,
        "Numbers(...)": 4,
    }.items()
}
SUM = 10905


@pytest.fixture
def path(tmp_path):
    return tmp_path / "calls.counts"


def check_round(counts):
    """How often Awaits has to wait depends on the threads' timing."""
    assert 1 <= counts.pop("TestApp.Counted.Awaits(...)") <= 8
    assert counts == ROUND


def launch(path, runtime, scenario, *options, env=None, status=0, directory=None, wrap=()):
    command = [*wrap, *app_command(scenario, runtime=runtime, directory=directory)]
    words = ["record", "calls", "-o", path, *options, "--", *command]
    return fleetprof(*words, input="report\n", env=env, status=status)


def callers(path, focus):
    rows = report("callers", path, "--focus", focus)["callers"]
    return {row["name"].rpartition("Counted.")[2]: row["value"] for row in rows}


def test_the_library_needs_only_libc_and_has_one_entry():
    def symbols(file, which):
        listing = subprocess.check_output(["nm", "-D", which, file], text=True)
        return {line.split()[-1].partition("@")[0] for line in listing.splitlines()}

    libc = re.search(r"/\S*/libc\.so\S*", Path("/proc/self/maps").read_text())[0]
    assert "NEEDED" not in subprocess.check_output(["readelf", "-d", LIBRARY], text=True)
    assert symbols(LIBRARY, "--undefined-only") <= symbols(libc, "--defined-only")
    assert symbols(LIBRARY, "--defined-only") == {"DllGetClassObject"}


@every_runtime
@pytest.mark.parametrize(("options", "env"), [((), {}), (("--sampled",), STEADY)])
def test_a_launch_gives_an_exact_tree(runtime, options, env, path):
    done = launch(path, runtime, "counted", "--methods", "Counted.", *options, env=env)
    assert f'"sum": {SUM}' in done.stdout
    assert "inflated by the tracing" in done.stderr
    counts = calls(path)
    assert counts.pop("TestApp.Counted.Prepare(int)") == 1
    check_round(counts)
    assert callers(path, "InFinally") == {"Thrower(int)": 15}
    assert callers(path, "InCatch") == callers(path, "AfterCatch") == {"Throws()": 5}
    assert callers(path, "Shared") == {"Worker()": 200000}
    times = report("top", path, "--metric", "time")
    assert times["unit"] == "ms"
    assert times["total"] > 0


def test_inlined_calls_go_uncounted_and_that_is_said(path):
    done = launch(path, 10, "counted", "--inlining", "on", env=STEADY)
    counts = calls(path)
    assert "calls that the JIT inlined are not counted" in done.stderr
    assert "TestApp.Counted.Tiny(int)" not in counts
    assert counts["TestApp.Counted.Inliner()"] == counts["TestApp.Program.Main(string[])"] == 1


@every_runtime
def test_with_inlining_on_tail_calls_still_take_no_stack(runtime, path):
    done = launch(path, runtime, "counted-far", "--inlining", "on", env=STEADY)
    assert str(20_000_000 * 20_000_001 // 2 % 2**32) in done.stdout.split()
    assert "tail calls" not in done.stderr


def test_an_overflow_for_want_of_tail_calls_names_the_remedy(path):
    limits = ["prlimit", "--core=0", f"--stack={2**20}"]
    options = {"env": STEADY, "status": 128 + signal.SIGABRT, "wrap": limits}
    done = launch(path, 10, "counted-far", "--methods", "Counted.Tiny", **options)
    before, _, after = done.stderr.partition("Stack overflow")
    assert "a recursion that relies on that needs --inlining on" in before
    assert "if of a stack overflow, try --inlining on" in after


def test_explicit_tail_calls_take_no_stack_and_are_counted(path, tmp_path):
    """C# writes no `tail.`, so it takes the place of the `+ n` in a copy of CountDown's IL."""
    app = shutil.copytree(app_output(), tmp_path / "app") / "TestApp.dll"
    arguments, call = bytes.fromhex("02 17 59 03"), bytes.fromhex("28")
    plain, tail = (arguments + bytes.fromhex(code) + call for code in ("02 58", "fe 14"))
    assert app.read_bytes().count(plain) == 1
    app.write_bytes(app.read_bytes().replace(plain, tail))
    options = ("--methods", "Counted.CountDown", "--sampled")
    launch(path, 10, "counted-far", *options, directory=app.parent)
    assert calls(path) == {"TestApp.Counted.CountDown(int, int)": 20_000_001}


@every_runtime
def test_precompiled_code_is_counted_when_its_module_is_named(runtime, path):
    launch(path, runtime, "counted", "--methods", "System.Linq!*Enumerable.Sum(IEnumerable<int>)")
    assert calls(path) == {"System.Linq.Enumerable.Sum(IEnumerable<int>)": 1}


def test_calls_below_the_deepest_level_are_still_counted(path):
    done = launch(path, 8, "counted-deep", "--methods", "Counted.Deep;Counted.Tiny")
    assert "passed its limit" in done.stderr
    counts = {name: count for name, count in calls(path).items() if count}
    assert counts == {"TestApp.Counted.Deep(int)": 12001, "TestApp.Counted.Tiny(int)": 1}


@every_runtime
def test_a_running_process_is_counted_and_restored_again_and_again(runtime, path):
    with start_app("counted", 2, runtime=runtime, env=STEADY) as app:
        original = app.report()
        with counting("calls", app.pid, path, "--methods", "Counted."):
            counted = app.report()
            busy = fleetprof(
                *("record", "calls", "--pid", app.pid, "-o", f"{path}2", "--methods", "Tiny"),
                status=1,
            )
        assert "another capture is counting" in busy.stderr
        assert counted["sum"] == SUM
        assert counted["offset"] != original["offset"]
        assert app.report() == original
        check_round(calls(path))
        warnings = report("top", path)["warnings"]
        assert "skipped, because it has no IL: TestApp!TestApp.Counted.Native()" in warnings

        # Their callers have them inlined, and are not chosen themselves.
        with counting("calls", app.pid, path, "--methods", "Counted.Tiny", "--methods", "Shared("):
            assert app.report() == app.report() == original
        assert calls(path) == {
            "TestApp.Counted.Tiny(int)": 10000,
            "TestApp.Counted.Shared(int)": 400000,
        }

        with counting("calls", app.pid, path, "--methods", "Offset") as recorder:
            assert app.report() != original
            os.kill(innermost(recorder.pid), signal.SIGKILL)
            wait_until(lambda: app.report() == original, "the original code")
            recorder.wait()

        check_deadline_restores(app, original)


def check_deadline_restores(app, original):
    """Plays an agent that sets a counter and then falls silent; see agent/tracer/protocol.h."""
    start, next_module, list_methods, choose, apply = range(1, 6)
    directory = re.search(r"TMPDIR=([^\0]*)", Path(f"/proc/{app.pid}/environ").read_text())[1]
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as tracer:

        def ask(verb, module=0, token=0, limit_ms=0, offsets=b"", fds=()):
            request = struct.pack("7I", 1, verb, limit_ms, 0, module, token, 8) + offsets
            socket.send_fds(tracer, [request], fds)
            answer = tracer.recv(65536)
            assert answer[:4] == bytes(4), answer
            return struct.unpack_from("I", answer, 4)[0], answer[28:]

        tracer.settimeout(60)
        tracer.connect(str(next(Path(directory).glob("fleetprof-tracer-*"))))
        with open(os.memfd_create("counts")) as memory:
            os.ftruncate(memory.fileno(), 8 * 2**21 + 64 + 48 * 2**20)
            ask(start, fds=[memory.fileno()])
        while not (module := ask(next_module))[1].startswith(b"TestApp\0"):
            assert module[0]
        token, name = 0, b"TestApp.Counted.Offset()"
        while name not in (page := ask(list_methods, module[0], token))[1]:
            assert (token := page[0])
        (token,) = struct.unpack_from("I", page[1], page[1].index(name) - 8)
        ask(choose, module[0], token, offsets=bytes(4))
        ask(apply)
        assert app.report() != original
        ask(apply, limit_ms=1)
        assert tracer.recv(1) == b""
        assert app.report() == original


@every_runtime
def test_a_container_of_another_user_gets_a_copy_that_does_not_stay(runtime, path):
    hide = ("sh", "-c", 'mount -t tmpfs none "$0" 2>/dev/null; exec "$@"', LIBRARY.parent)
    with start_app("counted", runtime=runtime, wrap=(*in_container(), *hide, *as_user())) as app:
        with counting("calls", app.pid, path, "--methods", "Counted."):
            assert app.report()["sum"] == SUM
        check_round(calls(path))
        assert f"{LIBRARY.name} (deleted)" in Path(f"/proc/{app.pid}/maps").read_text()
        assert not list(Path(f"/proc/{app.pid}/root/tmp").glob(f"*/{LIBRARY.name}"))


@every_runtime
def test_assemblies_that_can_be_unloaded_are_skipped(runtime, path):
    skipped = "skipped, because its assembly can be unloaded: any of TestApp\n"
    assert skipped in launch(path, runtime, "counted-plugins", "--methods", "Counted.Tiny").stderr
    assert calls(path) == {"TestApp.Counted.Tiny(int)": 1}

    with start_app("counted-plugins", runtime=runtime) as app:
        assert app.report() == 2
        with counting("calls", app.pid, path, "--methods", "Counted.Tiny"):
            assert app.report() == app.report() == 2
        assert calls(path) == {"TestApp.Counted.Tiny(int)": 2}
        assert app.report() == 2


def test_an_assembly_that_loads_just_before_the_end_gets_its_warning(path):
    with (
        start_app("counted-plugins") as app,
        counting("calls", app.pid, path, "--methods", "Counted.Tiny") as recorder,
    ):
        agent = innermost(recorder.pid)
        os.kill(agent, signal.SIGSTOP)
        try:
            assert app.report() == 2
            os.kill(agent, signal.SIGINT)
        finally:
            os.kill(agent, signal.SIGCONT)
        assert recorder.wait() == 0
    assert any("first calls may be missing" in text for text in report("top", path)["warnings"])


def test_the_counts_of_a_process_that_dies_are_kept(path):
    with start_app("counted") as app:
        with counting("calls", app.pid, path, "--methods", "Counted.") as recorder:
            app.report()
            app.process.kill()
            recorder.wait()
        check_round(calls(path))
        assert not report("info", path)["complete"]


@pytest.fixture
def other_profiler(tmp_path):
    """The environment that loads a profiler which does nothing."""
    library = tmp_path / "other.so"
    source = ROOT / "tests/apps/native/other_profiler.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    return {
        "CORECLR_ENABLE_PROFILING": 1,
        "CORECLR_PROFILER": "{11111111-2222-3333-4444-555555555555}",
        "CORECLR_PROFILER_PATH": library,
    }


def test_another_profiler_is_named(other_profiler, path):
    expected = f"another profiler is already loaded ({other_profiler['CORECLR_PROFILER_PATH']})"
    with start_app("counted", env=other_profiler) as app:
        words = ["record", "calls", "--pid", app.pid, "-o", path, "--methods", "Tiny"]
        assert expected in fleetprof(*words, status=1).stderr
        assert app.report()["sum"] == SUM
    done = launch(path, 10, "counted", env=other_profiler, status=1)
    assert expected in done.stderr
    assert f'"sum": {SUM}' in done.stdout


def test_requests_that_cannot_be_met_say_why(path):
    with start_app("counted") as app:
        for options, status, message in [
            ((), 2, "needs --methods"),
            (("--methods", ""), 2, "--methods is empty"),
            (("--methods", "Tiny", "--sampled"), 2, "launched command"),
            (("--methods", "@("), 2, "--methods"),
            (("--methods", "NoSuchMethod"), 1, "no method matches 'NoSuchMethod'"),
            (("--methods", "Counted.Native"), 1, "because it has no IL"),
        ]:
            done = fleetprof(
                "record", "calls", "--pid", app.pid, "-o", path, *options, status=status
            )
            assert message in done.stderr
        assert not path.exists()
        assert app.report()["sum"] == SUM


def ask_service(address, paths):
    with contextlib.closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        answers = []
        for path in paths:
            connection.request("GET", path)
            response = connection.getresponse()
            answers.append((response.status, response.read()))
        return answers


@every_runtime
def test_the_sample_service_answers_the_same_under_load(runtime, path, cleanup):
    pid, url = cleanup.enter_context(start_sample(runtime))
    address = url.partition("//")[2]
    paths = [f"/orders/{number}" for number in range(4)] + ["/search/lamp", "/missing"]
    expected = ask_service(address, paths)
    assert [status for status, _ in expected] == [200] * 5 + [404]
    every_method = ("--methods", "Orders!*")

    def load(rounds):
        for _ in rounds:
            assert ask_service(address, paths) == expected

    with concurrent.futures.ThreadPoolExecutor(3) as clients:
        with counting("calls", pid, path, *every_method):
            list(clients.map(load, [range(2)] * 3))
        counts = calls(path)
        assert counts["Orders.Shop.PriceOrder(int)"] == 3 * 2 * 4
        assert counts["Orders.Shop.EditDistance(string, string)"] == 3 * 2 * 400
        assert not any("skipped" in warning for warning in report("top", path)["warnings"])

        ended = threading.Event()
        background = clients.submit(load, iter(ended.is_set, True))
        try:
            with counting("calls", pid, path, *every_method) as recorder:
                load(range(1))
                os.kill(innermost(recorder.pid), signal.SIGKILL)
                recorder.wait()
            load(range(2))
        finally:
            ended.set()
        background.result()


def test_a_host_counts_only_if_its_config_allows(fleet):
    app = fleet.add_app("counted")
    fleet.add_agent("strict")
    fleet.add_agent("willing", "--allow-kinds", "default,calls")
    fleet.wait_for_processes(app.selector, 2)
    options = ("--methods", "Counted.", "--duration", "10m")

    refused = fleet.run("capture", "calls", f"{app.selector},host=strict", *options, status=1)
    assert "for good" in refused.stderr
    assert "does not allow captures of kind calls" in refused.stderr + refused.stdout
    assert LIBRARY.name not in Path(f"/proc/{app.pid}/maps").read_text()

    selector = f"{app.selector},host=willing"
    job = fleet.report("capture", "calls", selector, *options, "--detach")["job"]
    wait_until(lambda: fleet.targets(job)[0]["elapsed_ms"], "counting to begin")
    app.report()
    fleet.run("job", "stop", job)
    wait_until(lambda: fleet.targets(job)[0]["state"] == "done", "the capture")
    top = fleet.report("top", f"{app.selector},kind=calls", "--metric", "calls", "--limit", 0)
    check_round(calls_in(top))
    assert any("Counted.Native()" in warning for warning in top["warnings"])
