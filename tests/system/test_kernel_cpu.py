"""What the kernel engine's CPU profiles say about real .NET processes."""

import collections
import contextlib
import itertools
import os
import signal
import subprocess

import dotnet
import pytest
from dotnet import every_runtime
from kernel import CUT, cost, recording, stacks_of, top, warns
from oracles import ask_traceevent
from product import AGENT, ROOT, environment, fleetprof, let_run, report, wait_until
from recorder import record
from wraps import as_user, in_container, require_perf_event, require_root, without

BURN = "TestApp!TestApp.Work.Burn(int)"


def capture(path, scenario, *args, runtime=10, cpu_seconds=1, env=dotnet.STEADY, wrap=()):
    with dotnet.start_app(scenario, *args, runtime=runtime, env=env, wrap=wrap) as app:
        with recording(path, app.pid, "--rate=999"):
            let_run(app, cpu_seconds)
        assert app.responds()
    return top(path)


@every_runtime
def test_a_self_timed_split_is_reported_within_three_points(path, runtime):
    with dotnet.start_app("thirds", runtime=runtime) as app:
        let_run(app, 1)
        with recording(path, app.pid, "--rate=1999"):
            before = app.report()
            let_run(app, 5.5)
            ticks = [now - then for now, then in zip(app.report(), before, strict=True)]
    table = top(path, "--metric", "samples")
    found = [cost(table, f"SelfTimed.{name}(") for name in ("Loop", "Move", "CallKernel")]
    print("samples", table["total"], [n / table["total"] for n in found], ticks)
    assert table["total"] >= 10000
    assert [n / sum(ticks) for n in ticks] == pytest.approx([0.6, 0.3, 0.1], abs=0.05)
    thread = cost(table, "SelfTimed.Cycle")
    assert [n / thread for n in found] == pytest.approx([n / sum(ticks) for n in ticks], abs=0.03)
    # One stack runs from the thread's start through managed code into the kernel.
    assert any(
        "CallKernel" in "".join(stack) and stack[0].startswith("libc") and "kernel!" in stack[-1]
        for stack in stacks_of(path)
    )


@every_runtime
def test_a_hot_leaf_without_a_loop_is_found(path, runtime):
    table = capture(path, "leaf", runtime=runtime, env={})
    assert table["rows"][0]["name"] == "TestApp!TestApp.SelfTimed.HotLeaf(double)"
    assert table["rows"][0]["exclusive"] > 0.8 * table["total"]
    # The leaf has no frame, and its caller's loop was replaced while it ran.
    callers = collections.Counter()
    for stack, count in stacks_of(path).items():
        if "HotLeaf" in stack[-1]:
            callers[stack] += count
    (stack,) = callers
    assert "CallLeaf" in stack[-2]
    assert stack[0].startswith("libc")


@every_runtime
def test_idle_threads_are_not_cpu_and_the_total_is_the_kernels(path, runtime):
    table = capture(path, "blocked", runtime=runtime, cpu_seconds=2)
    assert table["rows"][0]["name"] == BURN
    assert table["rows"][0]["exclusive"] > 0.9 * table["total"]
    assert table["total"] == pytest.approx(2000, rel=0.1)
    quality = report("info", path)["quality"]
    assert quality["sampled_cpu_ns"] == pytest.approx(quality["kernel_cpu_ns"], rel=0.1)
    assert [w for w in table["warnings"] if "CPU-bound" not in w] == []


@every_runtime
def test_copying_is_charged_to_the_method_that_copies(path, runtime):
    with dotnet.start_app("copy-split", runtime=runtime) as app:
        let_run(app, 0.5)
        with recording(path, app.pid, "--rate=1999"):
            before = app.report()
            let_run(app, 2)
            ticks = [now - then for now, then in zip(app.report(), before, strict=True)]
    table = top(path)
    loop, move = cost(table, "SelfTimed.Loop"), cost(table, "SelfTimed.Move")
    assert loop / (loop + move) == pytest.approx(ticks[0] / sum(ticks), abs=0.03)
    assert ticks[0] / sum(ticks) == pytest.approx(0.75, abs=0.05)


@every_runtime
def test_deep_stacks_are_whole_or_sit_under_a_marked_root(path, runtime):
    capture(path, "deep", 300, runtime=runtime, cpu_seconds=0.3)
    stack, _ = stacks_of(path).most_common(1)[0]
    assert sum("Recurse" in name for name in stack) == 301
    assert stack[0].startswith("libc")

    table = capture(path, "deep", 5000, runtime=runtime, cpu_seconds=0.3)
    assert cost(table, CUT) >= cost(table, "Work.Recurse") > 0.9 * table["total"]
    assert warns(table, "cut stacks")


@every_runtime
def test_reused_addresses_are_named_by_time(path, runtime):
    capture(path, "dynamic", runtime=runtime, cpu_seconds=2)
    for letter in "AB":
        view = report("callers", path, "--focus", f"dynamicClass.Dynamic{letter}")
        assert [row["name"] for row in view["callers"]] == [
            f"TestApp!TestApp.Dynamic.Run{letter}()"
        ]
    assert_traceevent_agrees(path)


def assert_traceevent_agrees(path):
    seen = ask_traceevent("TraceStacks", path)
    ours = collections.Counter()
    for stack, count in stacks_of(path, "--raw").items():
        ours["\n".join(name.partition("!")[2] for name in stack)] += count
    assert seen["lost"] == 0
    assert seen["stacks"] == dict(ours)


@every_runtime
def test_short_threads_count(path, runtime):
    table = capture(path, "short-threads", runtime=runtime)
    assert cost(table, "Mixed.Compute") > 0.7 * table["total"]
    assert not warns(table, "the kernel counted")


@contextlib.contextmanager
def kestrel(runtime):
    """A server that has answered no request yet: its pid, and a command that loads it."""
    shop = dotnet.build_project(ROOT / "tests/bench/shop") / "Shop.dll"
    command = [dotnet.web_host(runtime), shop, "serve"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as server:
        url = server.stdout.readline().strip()
        yield server.pid, ["wrk", "-t1", "-c16", "-d4s", f"{url}/products/5"]


def is_managed(name):
    module = name.partition("!")[0]
    return ".so" not in module and module not in ("kernel", "[vdso]", "dotnet", CUT)


@every_runtime
def test_kestrels_stacks_are_whole_and_named_from_a_cold_start(tmp_path, runtime):
    with kestrel(runtime) as (pid, load):
        for name in ("cold", "warm"):
            with recording(tmp_path / name, pid, "--rate=999"):
                subprocess.run(load, check=True, capture_output=True)
    for name in ("cold", "warm"):
        stacks = stacks_of(tmp_path / name)
        whole = sum(count for stack, count in stacks.items() if stack[0] != CUT) / stacks.total()
        frames = collections.Counter()
        for stack, count in stacks_of(tmp_path / name, "--raw").items():
            for frame in filter(is_managed, stack):
                frames[frame.endswith(("!?", "[stub]"))] += count * (CUT not in frame)
        named = frames[False] / frames.total()
        print(name, "samples", stacks.total(), "whole", whole, "named", named)
        assert stacks.total() > 300
        assert whole >= 0.99
        assert named >= 0.98
    assert_traceevent_agrees(tmp_path / "cold")
    for stack in stacks_of(tmp_path / "warm", "--raw"):
        assert not any(
            caller.endswith("!?") and callee.endswith("!SystemNative_Send")
            for caller, callee in itertools.pairwise(stack)
        )


@every_runtime
def test_a_killed_target_leaves_named_samples(path, runtime):
    with dotnet.start_app("spin", runtime=runtime) as app, recording(path, app.pid) as recorder:
        let_run(app, 0.5)
        os.kill(app.pid, signal.SIGKILL)
        assert "exited" in recorder.finish()
    assert not report("info", path)["complete"]
    assert top(path)["rows"][0]["name"] == BURN


def test_a_process_in_a_container_is_named(path):
    table = capture(path, "spin", wrap=in_container())
    assert table["rows"][0]["name"] == BURN
    assert cost(table, CUT) == 0


def test_a_stopped_target_is_captured_as_idle_and_left_stopped(path):
    with dotnet.start_app("spin") as app:
        with recording(path, app.pid):
            os.kill(app.pid, signal.SIGSTOP)
        os.kill(app.pid, signal.SIGCONT)
        assert app.responds()
    assert report("info", path)["complete"]


def test_without_diagnostics_native_frames_are_left_and_a_warning_says_why(path):
    table = capture(path, "spin", env={"DOTNET_EnableDiagnostics": 0})
    assert warns(table, "DOTNET_EnableDiagnostics=0")
    assert table["rows"][0]["name"] == "?!?"
    assert cost(table, "libcoreclr") > 0.9 * table["total"]


def test_the_default_is_the_kernel_engine_and_a_fallback_says_why(path):
    require_perf_event()
    with dotnet.start_app("spin") as app:
        record(path, f"--pid={app.pid}", engine=None)
        assert report("info", path)["settings"]["engine"] == "kernel"
        blocked = without("perf_event_open")
        record(path, f"--pid={app.pid}", engine=None, wrap=blocked)
        said = record(path, f"--pid={app.pid}", engine="kernel", wrap=blocked, status=1)
    assert report("info", path)["settings"]["engine"] == "runtime"
    assert warns(top(path), "seccomp")
    assert "seccomp" in said


def test_without_privilege_a_users_own_process_has_user_stacks(tmp_path):
    tmp_path.chmod(0o777)
    path, nobody = tmp_path / "cpu.nettrace", as_user()
    with dotnet.start_app("spin", wrap=nobody) as app, recording(path, app.pid, wrap=nobody):
        let_run(app, 1)
    table = top(path)
    assert table["rows"][0]["name"] == BURN
    assert cost(table, "kernel!") == cost(table, CUT) == 0
    assert warns(table, "context switch")


def test_sampled_time_that_misses_the_kernels_count_is_warned_of(tmp_path):
    """Without privilege, time in system calls is not sampled."""
    tmp_path.chmod(0o777)
    path, nobody = tmp_path / "cpu.nettrace", as_user()
    with subprocess.Popen([*nobody, "dd", "if=/dev/zero", "of=/dev/null", "bs=1M"]) as copier:
        try:
            wait_until(lambda: "dd" in os.readlink(f"/proc/{copier.pid}/exe"), "dd")
            with recording(path, copier.pid, wrap=nobody):
                let_run(copier, 0.5)
        finally:
            copier.kill()
    assert warns(top(path), "but the kernel counted")


HOST = """
cp "$(command -v yes)" "$1/wanted" && cp "$1/wanted" "$1/other" || exit 1
"$1/wanted" >/dev/null & "$1/other" >/dev/null &
"$2" record cpu --host-wide --duration 2s -o "$1/all" &&
"$2" record cpu --host-wide --only process=wanted --duration 2s -o "$1/one"
"""


def test_host_wide_sees_every_process_of_its_namespace_or_those_chosen(tmp_path):
    unshare = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")
    require_root("pid namespaces", *unshare)
    subprocess.run(
        [*unshare, "sh", "-c", HOST, "sh", tmp_path, AGENT], env=environment(), check=True
    )

    def names(file):
        return {process["name"] for process in report("info", tmp_path / file)["processes"]}

    assert {"wanted", "other"} <= names("all")
    assert max(process["pid"] for process in report("info", tmp_path / "all")["processes"]) < 100
    assert names("one") == {"wanted"}
    other = top(tmp_path / "all", "--process", "other")
    assert 0 < other["total"] < top(tmp_path / "all")["total"]
    assert cost(other, "libc.so.6!write") > 0.3 * other["total"]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("wall", "--host-wide"), "kind cpu"),
        (("cpu", "--host-wide", "--pid=1"), "either"),
        (("cpu", "--pid=1", "--only=a=b"), "--host-wide"),
        (("cpu", "--host-wide", "--only=a=~("), "--only"),
        (("cpu", "--pid=1", "--kernel-events=../x:y"), "is no event"),
        (("cpu", "--pid=1", "--kernel-events=page-faults", "--engine=runtime"), "kernel engine"),
        (("native", "--pid=1", "--malloc", "--duration=2m"), "at most 60s"),
    ],
)
def test_misuse_is_refused(path, words, said):
    assert said in fleetprof("record", *words, "-o", path, status=2).stderr
