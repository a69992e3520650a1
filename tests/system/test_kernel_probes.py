"""Waits, native memory and kernel events of real .NET processes."""

import dotnet
import pytest
from dotnet import every_runtime
from kernel import CUT, cost, recording, top, warns
from product import report
from recorder import record
from wraps import require_perf_event, require_root, without

MIB = 1 << 20


@every_runtime
def test_timed_sleeps_and_lock_waits_come_out_within_five_percent(path, runtime):
    with (
        dotnet.start_app("timed-waits", runtime=runtime) as app,
        recording(path, app.pid, kind="wall"),
    ):
        truth = app.report()
    table = top(path)
    print(truth, cost(table, "SelfTimed.Nap("), cost(table, "SelfTimed.Queue("))
    assert cost(table, "SelfTimed.Nap(") == pytest.approx(truth["Nap"], rel=0.05)
    assert cost(table, "SelfTimed.Queue(") == pytest.approx(truth["Queue"], rel=0.05)
    # This thread never ran during the capture.
    duration = report("info", path)["duration_ms"]
    assert cost(table, "SelfTimed.Hibernate") == pytest.approx(duration, rel=0.1)
    assert cost(top(path, "--metric=blocked"), "Hibernate") == cost(table, "Hibernate")
    window = top(path, "--from-offset=1s", "--to-offset=1500ms")
    assert cost(window, "Hibernate") == pytest.approx(500)


def test_threads_that_share_one_cpu_are_running_or_runnable(path):
    require_perf_event()
    with (
        dotnet.start_app("spin", 3, env=dotnet.STEADY, wrap=("taskset", "-c", "0")) as app,
    ):
        record(path, f"--pid={app.pid}", "--rate=999", kind="wall", engine="kernel", duration="2s")
    time, running, runnable, blocked = (
        cost(top(path, "--metric", metric), "Work.Spin")
        for metric in ("time", "running", "runnable", "blocked")
    )
    assert time == pytest.approx(3 * report("info", path)["duration_ms"], rel=0.1)
    assert time == pytest.approx(running + runnable + blocked)
    assert runnable > 1.7 * running > 10 * blocked


def test_a_thread_that_switches_all_the_time_keeps_its_totals(path):
    require_perf_event()
    with dotnet.start_app("ping-pong", env=dotnet.STEADY) as app:
        record(path, f"--pid={app.pid}", "--rate=999", kind="wall", engine="kernel", duration="2s")
    info, table = report("info", path), top(path)
    assert info["lost_events"] == 0
    share = cost(table, "SelfTimed.Rally") / (2 * info["duration_ms"])
    assert 0.85 < share < (1.5 if warns(table, "switched") else 1.15)


@pytest.mark.parametrize("lacking", ["perf_event_open", "descriptors"])
def test_wall_falls_back_to_the_runtime_engine(path, lacking):
    wrap = ("prlimit", "--nofile=520") if lacking == "descriptors" else without(lacking)
    with dotnet.start_app("timed-waits") as app:
        record(path, f"--pid={app.pid}", kind="wall", engine=None, wrap=wrap)
    table = top(path)
    assert warns(table, "the runtime engine took this capture")
    assert cost(table, "SelfTimed.Hibernate") > 500


@every_runtime
def test_mapped_memory_is_counted_gross_net_and_at_its_peak(path, runtime):
    with (
        dotnet.start_app("native-blocks", runtime=runtime, env=dotnet.STEADY) as app,
        recording(path, app.pid, kind="native"),
    ):
        app.report()

    def mebibytes(metric):
        table = top(path, "--metric", metric)
        return [cost(table, name) / MIB for name in ("MapAndKeep", "MapAndReturn")]

    assert mebibytes("gross") == mebibytes("peak") == [8, 64]
    assert mebibytes("net") == [8, 1]
    assert mebibytes("faulted") == pytest.approx([8, 0], abs=0.2)
    assert cost(top(path), CUT) == 0


def test_malloc_finds_the_leaking_method_and_leaves_no_probe_behind(path):
    with dotnet.start_app("native-blocks", env=dotnet.STEADY) as app:
        with recording(path, app.pid, "--malloc", kind="native", duration="60s"):
            app.report()
        assert app.report() == {}
    assert report("info", path)["lost_events"] == 0
    assert cost(top(path), "AllocateAndLeak") == 1000 * 1100
    assert cost(top(path, "--metric=net"), "AllocateAndLeak") == 250 * 1000


def test_kernel_events_have_their_fields_and_stacks(path):
    def capture(events):
        with recording(path, app.pid, f"--kernel-events={events}", kind="events"):
            app.report()
        return report("events", path, "--provider=Linux-Kernel", "--limit=0")

    with dotnet.start_app("native-blocks", env=dotnet.STEADY) as app:
        faults = capture("page-faults")
        rows = capture("context-switches, syscalls:sys_enter_munmap")["rows"]
    # They come in one burst, whose stacks may be more than a ring holds.
    least = 500 if warns(faults, "lost event") else 8 * MIB / 4096
    assert [row["name"] for row in faults["rows"]].count("PageFault") >= least
    assert {"SwitchIn", "SwitchOut"} <= {row["name"] for row in rows}
    unmapped = [row["fields"]["len"] for row in rows if row["name"].endswith("sys_enter_munmap")]
    assert unmapped.count(63 * MIB) == 1


def test_an_unknown_tracepoint_is_named(path):
    require_root("tracefs")
    with dotnet.start_app("idle") as app:
        said = record(path, f"--pid={app.pid}", "--kernel-events=no:such", engine=None, status=1)
    assert "no tracepoint no:such" in said
    assert not path.exists()
