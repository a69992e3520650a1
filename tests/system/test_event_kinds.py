"""Recording the kinds that are made of runtime events. What the views make of them is elsewhere."""

import json
import os
import signal
import subprocess

import pytest
from dotnet import every_runtime, start_app
from oracles import agent_events
from product import AGENT, CLI, environment, fleetprof, report, started, wait_until
from recorder import start_recorder
from schedules import finished_runs

RUNDOWN = "Microsoft-Windows-DotNETRuntimeRundown"
SAMPLER = "Microsoft-DotNETCore-SampleProfiler"


def record(kind, app, path, *options, duration="1s"):
    words = ["--pid", app.pid, "--duration", duration, "-o", path, *options]
    return fleetprof("record", kind, *words)


@every_runtime
def test_a_quiet_gc_capture_is_small_and_logs_proc_counters(runtime, path):
    with start_app("idle", runtime=runtime) as app:
        record("gc", app, path, "--interval", "250ms", duration="2s")
        open_files = len(os.listdir(f"/proc/{app.pid}/fd"))
    info = report("info", path)
    assert info["complete"]
    assert not {RUNDOWN, SAMPLER} & set(info["providers"])
    assert path.stat().st_size < 20_000
    counters = agent_events(path)["ProcCounters"]
    assert 5e6 < counters["ResidentBytes"] < 200e6
    assert open_files <= counters["OpenFiles"] <= open_files + 2
    assert counters["UserCpuNs"] > 0 and counters["MinorFaults"] > 100


def test_counters_reach_the_file_while_the_runtime_is_silent(path):
    with start_app("idle") as app:
        words = ["record", "gc", f"--pid={app.pid}", "--duration=1d", "--interval=100ms"]
        with subprocess.Popen([AGENT, *words, "-o", path], env=environment()) as agent:
            sizes = set()

            def has_grown_twice():
                sizes.update(file.stat().st_size for file in path.parent.iterdir())
                return len(sizes - {0}) > 2

            wait_until(has_grown_twice, "counters in the file")
            os.kill(app.pid, signal.SIGKILL)
    assert agent.returncode == 0
    assert not report("info", path)["complete"]
    assert agent_events(path)["ProcCounters"]["Threads"] > 1


@every_runtime
def test_a_cut_capture_names_methods_compiled_as_it_began(runtime, path):
    with (
        start_app("compiling", runtime=runtime) as app,
        start_recorder(path, "--pid", app.pid, "--engine=runtime", duration="10m") as recorder,
    ):
        recorder.wait_for_samples()
        os.kill(app.pid, signal.SIGKILL)
        assert "incomplete" in recorder.finish()
    folded = fleetprof("export", path, "--raw", "--format", "folded", "-o", "-").stdout
    sleepers = [line for line in folded.splitlines() if "CompileForEver>b__" in line]
    sleepers = [line for line in sleepers if "Thread.Sleep" in line]
    assert len(sleepers) > 5
    assert [line for line in sleepers if "Fresh" not in line] == []


@every_runtime
def test_each_kind_records_its_events_and_prints_its_report(runtime, path):
    with start_app("ticking", runtime=runtime) as app:
        for kind, found in [
            ("gc", "Induced"),
            ("alloc", "System.Byte[]"),
            ("exceptions", "System.TimeoutException"),
            ("contention", "Ticking."),
        ]:
            assert found in record(kind, app, path).stdout
            info = report("info", path)
            assert (info["kind"], info["complete"], info["lost_events"]) == (kind, True, 0)
            assert SAMPLER not in info["providers"]


@every_runtime
def test_counters_come_from_event_sources_meters_and_proc(runtime, path):
    with start_app("ticking", runtime=runtime) as app:
        record("counters", app, path, "--counters", "TestApp-Ticks,TestApp.Ticks", duration="4s")
    last = {row["name"]: row["last"] for row in report("counters", path, "--limit", 0)["rows"]}
    assert (last["tick-level"], last["tick.gauge"]) == (42, 7)
    assert last["assembly-count"] > 3
    assert agent_events(path)["ProcCounters"]["Threads"] > 3


def test_a_provider_without_events_gets_a_warning(path):
    with start_app("ticking") as app:
        said = record("events", app, path, "--provider", "TestApp-Ticks,TestApp-Tocks").stderr
    assert "the provider TestApp-Tocks produced no events" in said
    assert "TestApp-Ticks produced" not in said


def following(*words):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return started(CLI, "events", "--follow", *words, **pipes)


@every_runtime
def test_events_are_followed_as_they_happen(runtime):
    words = ["--provider", "*TestApp-Ticks,Nope", "--text", "parity=odd", "--json"]
    with start_app("ticking", runtime=runtime) as app, following(app.pid, *words) as process:
        numbers = [json.loads(process.stdout.readline())["fields"]["number"] for _ in range(12)]
        assert numbers == list(range(numbers[0] | 1, numbers[0] + 24, 2))
        process.send_signal(signal.SIGINT)
        assert "the provider Nope produced no events" in process.communicate()[1]
        assert process.returncode == 0
        assert not app.is_traced()


def test_following_ends_with_its_reader_or_its_process():
    with start_app("ticking") as app:
        with following("--pid", app.pid) as process:
            assert "DotNETRuntime/" in process.stdout.readline()
            process.stdout.close()
            assert process.wait(60) == -signal.SIGPIPE
        with following(app.pid) as process:
            process.stdout.readline()
            app.process.kill()
            assert "ended early: the process exited" in process.communicate()[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "events needs SOURCE"),
        (["--follow"], "--follow needs one process"),
        (["--pid", 1], "need --follow"),
        (["service=orders", "--follow"], "reads a process of this host"),
        (["1", "--follow", "--stacks"], "--follow takes no --stacks"),
        (["1", "--follow", "--provider", "A:1:9x"], "'9x' is no level"),
    ],
)
def test_misuse_of_follow_is_explained(words, message):
    assert message in fleetprof("events", *words, status=2).stderr


def test_a_malformed_provider_never_reaches_the_target(path):
    with start_app("idle") as app:
        os.kill(app.pid, signal.SIGSTOP)  # so that any command would time out
        words = ["record", "gc", "--pid", app.pid, "-o", path, "--provider", "clr:GC+Contension"]
        said = fleetprof(*words, status=2).stderr
    assert "position 8: 'Contension' is no keyword" in said
    assert "did you mean Contention?" in said


def test_providers_lists_what_provider_takes():
    listed = report("providers")["providers"]
    runtime = next(row for row in listed if row["alias"] == "clr")
    assert {"name": "Contention", "mask": "0x4000", "summary": "waits for a lock"} in runtime[
        "keywords"
    ]
    assert report("providers", "CLR") == runtime
    assert "Contention,0x4000," in fleetprof("providers", "clr", "--csv").stdout
    assert (
        "did you mean System.Runtime?" in fleetprof("providers", "System.Runtme", status=1).stderr
    )


def test_the_fleet_captures_and_schedules_them(timed_fleet):
    fleet = timed_fleet
    app = fleet.add_app("ticking")
    fleet.add_agent("web-1")
    fleet.wait_for_processes(app.selector)
    quick = ["--duration", "1s"]

    provider = ["--provider", "*TestApp-Ticks", "--provider", "clr:GC+Contention:4"]
    job = fleet.report("capture", "events", app.selector, *quick, *provider)
    (capture,) = job["captures"]
    assert fleet.report("info", f"capture:{capture['id']}")["providers"]["TestApp-Ticks"] > 0

    fleet.run("schedule", "set", "nightly", "gc", app.selector, *quick, "--every=1h", "--jitter=0")
    assert finished_runs(fleet, 1)[0]["done"] == 1
    assert len(fleet.report("captures", "schedule=nightly,kind=gc")["captures"]) == 1

    body = {"kind": "gc", "selector": app.selector, "options": {"provider": "A:xyz"}}
    status, problem = fleet.http("POST", "/api/v1/jobs", body)
    assert (status, "position 3" in problem["detail"]) == (400, True)


def test_every_kind_runs_on_a_schedule_and_feeds_a_trend(fleet):
    app = fleet.add_app("ticking")
    fleet.add_agent("web-1")
    fleet.wait_for_processes(app.selector)
    figures = {
        "alloc": "allocation-rate",
        "exceptions": "exception-rate",
        "contention": "lock-wait-rate",
        "counters": "counter:proc/threads",
        "timeline": "gc-count",
        "events": "event-rate:TestApp-Ticks/Tick",
    }
    for kind, figure in figures.items():
        options = ["--duration=1s", "--every=1h", "--jitter=0"]
        options += ["--provider=TestApp-Ticks"] if kind == "events" else []
        fleet.run("schedule", "set", "nightly", kind, app.selector, *options)
        assert finished_runs(fleet, 1)[0]["done"] == 1
        (point,) = fleet.report("trend", f"{app.selector},kind={kind}", "--metric", figure)[
            "points"
        ]
        assert point["value"] > 0
        fleet.run("schedule", "rm", "nightly")


@every_runtime
@pytest.mark.parametrize("interval_s", [1, 3])
def test_a_stop_during_the_first_reading_of_meters_deadlocks_nothing(runtime, interval_s, path):
    options = ("--counters=TestApp.Lazy", f"--interval={interval_s}s")
    with start_app("lazy-gauge", runtime=runtime) as app:
        record("counters", app, path, *options, duration=f"{interval_s * 1000 + 300}ms")
        assert report("counters", path, "--name=lazy.gauge")["rows"]
        record("gc", app, path)  # which a deadlocked runtime would not answer


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("--interval=1s", "the capture was aborted"),
        ("--ring=1M", "keeping the last"),
        ("--start-on=counter:TestApp.Lazy/lazy.gauge<0", "nothing fired"),
    ],
    ids=["plain", "ring", "armed"],
)
def test_an_abort_during_the_first_reading_of_meters_deadlocks_nothing(option, said, path):
    with start_app("lazy-gauge") as app:
        words = (f"--pid={app.pid}", "--counters=TestApp.Lazy", option)
        with start_recorder(path, *words, kind="counters", engine=None, duration="1m") as recorder:
            assert app.read_line() == "reading"

            def has_ended():
                recorder.process.send_signal(signal.SIGINT)  # which aborts after a second of them
                return recorder.process.poll() is not None

            wait_until(has_ended, "the abort")
            assert said in recorder.process.stderr.read()
        record("gc", app, path)


def test_a_capture_that_would_change_anothers_counters_is_refused(fleet):
    app = fleet.add_app("idle")
    fleet.add_agent("web-1")
    fleet.wait_for_processes(app.selector)
    job = fleet.report("capture", "counters", app.selector, "--duration=30d", "--detach")["job"]
    wait_until(app.is_traced, "the first capture")

    again = ["capture", "counters", app.selector, "--duration=1s"]
    (refused,) = fleet.report(*again, "--interval=5s", status=1)["captures"]
    assert "another capture reads System.Runtime with other settings" in refused["error"]
    assert fleet.report(*again)["captures"][0]["state"] == "done"
    fleet.run("job", "stop", job)
    fleet.wait_for_states(job, "done")
