"""What the runtime engine's profiles say about real .NET processes."""

import bisect
import datetime
import operator
import subprocess
import time
from pathlib import Path

import dotnet
import pytest
from dotnet import every_runtime
from kernel import cost, top, warns
from procfs import thread_cpu_ns
from product import AGENT, fleetprof, let_run, report
from recorder import record, start_recorder, until_interrupted

# These two call nearly every sample external, as if every thread were blocked.
BROKEN_TYPE = ("9.0.4", "10.0.0")

also_with_broken_type = pytest.mark.parametrize("runtime", [*dotnet.RUNTIMES, *BROKEN_TYPE])


@pytest.fixture(autouse=True)
def exact_runtimes(monkeypatch):
    for version in BROKEN_TYPE:
        monkeypatch.setitem(dotnet.RUNTIME_PACKS, version, version)


def record_and_watch(app, thread, trace):
    """Gives (time of day, CPU ns of the app and of its thread) from all through the capture."""

    def read():
        return time.time(), (app.cpu_seconds() * 1e9, thread_cpu_ns(thread))

    readings = []
    with start_recorder(trace, f"--pid={app.pid}", duration="4s") as recorder:
        while recorder.process.poll() is None:
            readings.append(read())
            time.sleep(0.02)
        recorder.finish()
    return [*readings, read()]


def capture(directory, runtime, scenario, seconds=2, **env):
    trace = directory / "cpu.nettrace"
    with dotnet.start_app(scenario, runtime=runtime, env=dotnet.STEADY | env) as app:
        record(trace, f"--pid={app.pid}", duration=f"{seconds}s")
    return trace


def collect(directory, runtime, scenario, *options):
    """The same with Microsoft's tool."""
    trace, tool = directory / "collected.nettrace", dotnet.dotnet_trace()
    with dotnet.start_app(scenario, runtime=runtime, env={"TMPDIR": directory}) as app:
        command = [tool, "collect", "-p", str(app.pid), "--duration", "00:00:00:02", "-o", trace]
        env = {**dotnet.sdk_environment(), "TMPDIR": str(directory)}
        subprocess.run([*command, *options], env=env, check=True, capture_output=True, timeout=120)
    return trace


@also_with_broken_type
def test_one_busy_thread_stands_out_from_fifty_blocked(tmp_path, runtime):
    trace = tmp_path / "cpu.nettrace"
    with dotnet.start_app("blocked", runtime=runtime, env=dotnet.STEADY) as app:
        record(tmp_path / "first", f"--pid={app.pid}")  # makes the runtime compile its tracing code
        busy = max(Path(f"/proc/{app.pid}/task").iterdir(), key=thread_cpu_ns)
        readings = record_and_watch(app, busy, trace)

    table = top(trace)
    assert table["rows"][0]["name"] == "TestApp!TestApp.Work.Burn(int)"
    assert table["rows"][0]["exclusive"] > 0.9 * table["total"]
    assert cost(table, "Blocked.In") < 0.01 * table["total"]
    waiting = top(trace, "--blocked")
    for way in ("InSleep", "InWait", "InLock", "InNativeCall"):
        assert cost(waiting, way) > 0.15 * waiting["total"]

    info = report("info", trace)
    start = datetime.datetime.fromisoformat(info["started_at"]).timestamp()
    first = bisect.bisect(readings, (start,))
    last = min(bisect.bisect(readings, (start + info["duration_ms"] / 1000,)), len(readings) - 1)
    process_ns, busy_ns = map(operator.sub, readings[last][1], readings[first][1])
    assert info["quality"]["sampled_cpu_ns"] == pytest.approx(process_ns, rel=0.1)
    # A starved thread gets back less of the sampler's time, and a warning owns up to the rest.
    least_ns = busy_ns if warns(table, "sampler used") else process_ns
    assert 0.9 * least_ns < table["total"] * 1e6 < 1.1 * process_ns


@also_with_broken_type
@pytest.mark.parametrize(
    ("scenario", "wait"), [("native-wait", "WaitInNativeCall"), ("lock-wait", "WaitForLock")]
)
def test_a_thread_that_runs_and_blocks_is_charged_where_it_runs(tmp_path, runtime, scenario, wait):
    trace = capture(tmp_path, runtime, scenario)
    table = top(trace)
    assert cost(table, "Mixed.Compute") > 4 * cost(table, wait)
    assert cost(table, "Mixed.Compute") > 0.6 * table["total"]
    assert cost(top(trace, "--blocked"), wait) > 5 * cost(table, wait)


@every_runtime
def test_short_work_items_outweigh_the_pools_waiting(tmp_path, runtime):
    # Spinning before a wait is true CPU time, and how much depends on the machine.
    table = top(capture(tmp_path, runtime, "bursts", DOTNET_ThreadPool_UnfairSemaphoreSpinLimit=0))
    assert cost(table, "Mixed.Compute") > 0.4 * table["total"]


@every_runtime
@pytest.mark.parametrize(
    ("scenario", "method"), [("native-busy", "InNativeCode"), ("short-threads", "Mixed.Compute")]
)
def test_cpu_time_that_is_easily_missed_is_found(tmp_path, runtime, scenario, method):
    table = top(capture(tmp_path, runtime, scenario))
    assert cost(table, method) > 0.7 * table["total"]


@also_with_broken_type
def test_time_in_the_gc_poll_goes_to_its_caller(path, runtime):
    with (
        dotnet.start_app("split", runtime=runtime, env=dotnet.STEADY) as app,
        until_interrupted(AGENT, "cpu", app.pid, path, "--engine=runtime"),
    ):
        let_run(app, 1.5)
    table = top(path)
    assert cost(table, "PollGC") == 0
    arithmetic, copy = cost(table, "Work.Arithmetic"), cost(table, "Work.Copy")
    assert arithmetic + copy > 0.9 * table["total"]
    # The split is 75 to 25 by the clock, and drifts towards even when the app is starved of CPU.
    assert 0.3 < arithmetic / (arithmetic + copy) < 0.95
    assert warns(table, "safe points")


@every_runtime
def test_deep_stacks_sit_under_a_marked_root(tmp_path, runtime):
    table = top(capture(tmp_path, runtime, "deep", seconds=1))
    assert cost(table, "[cut stack]") == cost(table, "Work.Recurse") > 0.5 * table["total"]
    assert warns(table, "cut stacks")


@every_runtime
def test_reused_addresses_are_named_by_time(tmp_path, runtime):
    trace = capture(tmp_path, runtime, "dynamic", seconds=3)
    for letter in "AB":
        view = report("callers", trace, "--focus", f"dynamicClass.Dynamic{letter}")
        assert [row["name"] for row in view["callers"]] == [
            f"TestApp!TestApp.Dynamic.Run{letter}()"
        ]


@every_runtime
def test_we_read_what_dotnet_trace_collects(sockets, runtime):
    trace = collect(sockets, runtime, "blocked")
    # Without CPU times and sample types, nothing tells that a native call is waiting.
    is_untyped = dotnet.runtime_root(runtime)[1] in BROKEN_TYPE
    table = top(trace, *["--exclude=InNativeCall"] * is_untyped)
    assert table["rows"][0]["name"] == "TestApp!TestApp.Work.Burn(int)"
    assert cost(table, "Blocked.In") < 0.05 * table["total"]
    assert warns(table, "no CPU times")

    info = report("info", trace)
    assert info["complete"]
    assert top(trace, "--raw")["total"] == info["providers"]["Microsoft-DotNETCore-SampleProfiler"]


@every_runtime
def test_a_trace_without_a_rundown_has_a_named_row(sockets, runtime):
    sampler_only = ("--providers", "Microsoft-DotNETCore-SampleProfiler", "--rundown", "false")
    table = top(collect(sockets, runtime, "spin", *sampler_only))
    assert [row["name"] for row in table["rows"]] == ["?!?"]
    assert warns(table, "no rundown")


@every_runtime
def test_a_trace_without_samples_says_so(sockets, runtime):
    trace = collect(sockets, runtime, "idle", "--providers", "System.Runtime")
    done = fleetprof("top", trace)
    assert "no samples" in done.stdout + done.stderr
