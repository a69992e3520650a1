"""Each condition against a real process. What must not fire comes first, and then what must."""

import contextlib
import itertools
import re
import subprocess
import time
from datetime import datetime
from pathlib import Path

import pytest
from dotnet import RUNTIMES
from heaps import snapshot, types
from kernel import cost, top
from oracles import ask_traceevent
from procfs import figure
from product import fleetprof, report, wait_until
from recorder import record
from troubled import armed, await_looks, troubled_site, waiting
from wraps import require_perf_event

MIB = 1 << 20
WEB_RUNTIMES = [runtime for runtime in RUNTIMES if runtime >= 8]
NO_COLLECTIONS = {"DOTNET_GCgen0size": "10000000"}  # hexadecimal


@pytest.fixture(scope="module", params=WEB_RUNTIMES)
def site(request):
    with troubled_site(request.param, **NO_COLLECTIONS) as running:
        yield running


def host_memory():
    return 1024 * (figure("/proc/meminfo", "MemTotal") - figure("/proc/meminfo", "MemAvailable"))


def first_cut_since(recorder, moment, meanwhile):
    """The first file of a repeating recorder that was fired at `moment` or later."""
    for number in itertools.count():
        path = recorder.path.with_suffix(f".{number}.nettrace") if number else recorder.path
        wait_until(lambda line=f"to {path}": meanwhile() or recorder.has_said(line), path.name)
        if datetime.fromisoformat(report("info", path)["trigger"]["at"]).timestamp() >= moment:
            return path


def lookout_of(recorder):
    tasks = Path(f"/proc/{recorder.process.pid}/task").iterdir()
    (lookout,) = (task.name for task in tasks if (task / "comm").read_text() == "lookout\n")
    return lookout


def test_each_condition_keeps_what_came_just_before_it(tmp_path):
    """Thresholds must stay crossed for longer than the window, which so leaves LongAgo behind."""
    require_perf_event()
    with troubled_site(**NO_COLLECTIONS) as site, contextlib.ExitStack() as stack:

        def arm(conditions, pace=("--sustained=7s", "--after=10m")):
            options = ("--engine=kernel", "--before=4s", f"--log-file={log}", *pace)
            started = {
                condition: stack.enter_context(
                    waiting(
                        tmp_path / f"{len(recorders) + number}.nettrace",
                        *(site.pid, [condition], *options),
                        kind="cpu",
                        option="stop-on",
                    )
                )
                for number, condition in enumerate(conditions)
            }
            for recorder in started.values():
                recorder.hear("armed")
            recorders.update(started)

        def expect(messages):
            """Ends the files in turn, because a runtime lists its methods for one at a time."""
            for condition, message in messages.items():
                recorders[condition].hear("fired")
                if site.process.poll() is None:
                    recorders[condition].process.terminate()
                assert message in recorders[condition].trigger()["message"]

        recorders = {}
        log = tmp_path / "site.log"
        log.touch()
        events = {
            "gc-pause>0ms": "paused for",
            "gen2-gc": "of generation 2 (Induced)",
            "request:/api/*>200ms": "GET /api/hang was still running",
            "exception:Timeout.*card": "System.TimeoutException: the card",
            "log:payment declined": "Error Shop.Payments: payment declined",
            "event:Troubled-Signals/OrderFailed": "Order=42 Reason=stock",
        }
        # The recorder dates these when it notices them, so Lately goes on until it has.
        noticed = {
            "log:disk is full": "the disk is full",
            "counter:Troubled-Signals/level<0": "level was -3",
        }
        site.do("visit 1", "throw once", "log once", "event once", "hang /warm/hang")  # compiles
        arm([*events, *noticed, "exit!=0"])
        rss = 1024 * figure(f"/proc/{site.pid}/status", "VmRSS") + 100 * MIB
        host = host_memory() + 100 * MIB
        thresholds = {
            "counter:Troubled-Signals/level>5": "level was 9",
            "counter:Troubled.Meter/rising>5": "rising{queue=orders} was 9",
            f"rss>{rss}": "the process used",
        }
        # These can be crossed at any time, so they fire again and again, and one file is chosen.
        repeating = {
            f"host-memory>{host}": "the host used",
            "host-cpu>0.1%": "of its cores",
            "cpu>0.5%": "of one core",
        }
        arm(thresholds)
        arm(repeating, pace=("--count=1000", "--cooldown=5s"))
        site.do("long-ago", "lately")
        long_ago_is_past = time.time() + 7
        site.do("level 9", "grow 200")

        def holds_host_memory():
            if host_memory() < host + 50 * MIB:  # others may give memory back meanwhile
                site.do("grow 100")

        for condition, message in repeating.items():
            recorder = recorders[condition]
            meanwhile = holds_host_memory if "memory" in condition else lambda: None
            recorder.path = first_cut_since(recorder, long_ago_is_past, meanwhile)
            expect({condition: message})
        expect(thresholds)

        site.do("rest", "throw the card")
        for trouble in "log declined", "event stock", "collect 2", "hang /api/hang":
            site.do("lately", "rest", trouble)
        site.do("lately", "level -3", f"complain {log}")
        expect(events | noticed)
        site.end("exit 3")
        expect({"exit!=0": "exited with status 3"})

    for condition, recorder in recorders.items():
        trigger = report("info", recorder.path)["trigger"]
        assert trigger["condition"] == condition
        before = top(recorder.path, f"--to-offset={trigger['offset_ms']}ms")
        assert cost(before, "Story.Lately") > 0, condition
        stacks = "\n".join(ask_traceevent("TraceStacks", recorder.path)["stacks"])
        assert "Lately" in stacks and "LongAgo" not in stacks, condition


def test_events_fire_only_when_they_match(site, tmp_path):
    cases = {
        "exception:^the card$": "System.TimeoutException: the card",
        "log:^payment (declined|traced)": "Error Shop.Payments: payment declined",
        "event:Troubled-Signals/1:Reason=stock": "Order=42 Reason=stock",
        "event:clr/GC/Start:Depth=2": "Depth=2 Reason=Induced",
        "gen2-gc:blocking": "blocking collection",
        "request:/api/*>100ms": "GET /api/hang",
        "counter:Troubled-Signals/level>5": "level was 9",
        "counter:Troubled.Meter/rising{queue=orders}>0": "rising{queue=orders} was 9",
    }
    with contextlib.ExitStack() as stack:
        recorders = {
            condition: stack.enter_context(
                waiting(tmp_path / f"{number}.nettrace", site.pid, [condition], "--sustained=0s")
            )
            for number, condition in enumerate(cases)
        }
        for recorder in recorders.values():
            recorder.hear("armed")
        site.do("throw the cards", "debug traced", "log accepted", "event price", "collect 0")
        site.do("hang /other/hang", "visit 200")
        site.do("throw the card", "log declined", "event stock", "collect 2", "hang /api/hang")
        site.do("level 9")
        for condition, message in cases.items():
            assert message in recorders[condition].trigger()["message"], condition
    assert report("info", recorders["request:/api/*>100ms"].path)["trigger"]["path"] == "/api/hang"


def test_the_samplers_suspensions_are_no_pauses(site, path):
    options = {"kind": "cpu", "option": "stop-on"}
    with armed(path, site.pid, ["gc-pause>0ms"], "--engine=runtime", **options) as recorder:
        site.do("lately", "rest", "collect 2")
        trigger = recorder.trigger()
    assert "of generation 2 (Induced)" in trigger["message"]
    assert trigger["value"] > 0 and trigger["unit"] == "ms"


def test_snapshots_keep_their_type_names_while_a_trigger_is_armed(site, path, tmp_path):
    site.do("hoard 1000")
    with armed(path, site.pid, ["gc-pause>1h", "exception:never", "event:clr/TypeLoad/Stop:never"]):
        for name in ("first", "second"):
            found = types(snapshot(site, tmp_path / f"{name}.gcdump"))
            assert found["Hoarded"]["count"] == 1000
            assert not [name for name in found if name.startswith("UNKNOWN")]


def test_logs_are_still_heard_after_another_session_read_them(site, path, tmp_path):
    with armed(path, site.pid, ["log:at last"]) as recorder:
        with armed(tmp_path / "other.nettrace", site.pid, ["log:other"]) as other:
            other.hear("another tool is tracing")
            await_looks(lookout_of(recorder), 1)
            site.do("log other")
            other.finish()
        wait_until(lambda: site.do("log at last") or recorder.has_said("fired"), "a message")


def test_a_pathological_expression_survives_a_storm(path):
    with (
        troubled_site() as site,
        armed(path, site.pid, [r"exception:(a+)+\d{9}|boom"]) as recorder,
    ):
        site.do("storm 3000")
        recorder.hear("the expression takes too long")
        wait_until(lambda: site.do("throw boom") or recorder.has_said("fired"), "a match")
        assert recorder.trigger()["message"] == "System.TimeoutException: boom"


def test_cpu_and_memory_conditions_leave_the_programs_counters_alone(path, tmp_path):
    with troubled_site() as site:
        began = time.monotonic()
        site.do("listen 10")
        conditions = ["cpu>9000%", "host-cpu>100%", "host-memory>100%", "rss>1M"]
        with armed(path, site.pid, conditions, kind="cpu", option="stop-on") as recorder:
            assert recorder.trigger()["condition"] == "rss>1M"
        assert site.report() <= (time.monotonic() - began) / 10

        # A counter's condition does change them, and says so.
        with armed(path, site.pid, ["counter:System.Runtime/cpu-usage>100"]) as recorder:
            recorder.hear("any other reader now gets them each second")
            wait_until(lambda: site.report() > (time.monotonic() - began) / 10 + 1, "more rounds")


@pytest.mark.parametrize("option", ["stop-on", "start-on"])
def test_settings_that_would_change_a_capture_are_refused(site, path, option):
    words = ("--interval=5s", f"--{option}=counter:System.Runtime/cpu-usage>100")
    options = {"kind": "counters", "engine": None, "status": 1}
    said = record(path, f"--pid={site.pid}", *words, **options)
    assert "reads System.Runtime with other settings" in said


def test_an_unhandled_exception_fires_although_its_event_never_comes(path):
    with (
        troubled_site() as site,
        armed(path, site.pid, ["exception:fatal"], kind="cpu", option="stop-on") as recorder,
    ):
        site.do("last-words", "rest")
        site.end("crash fatal")
        trigger = recorder.trigger()
    assert trigger["condition"] == "exception:fatal"
    assert re.search("aborted, as on an unhandled|Exception: fatal", trigger["message"])
    assert cost(top(path), "Story.LastWords") > 0


def test_a_clean_exit_does_not_fire(path):
    with (
        troubled_site() as site,
        armed(path, site.pid, ["exit!=0", "crash"], option="stop-on") as recorder,
    ):
        site.end("exit 0")
        assert "nothing fired before the process exited" in recorder.finish(status=1)


def test_a_native_process_has_only_its_files(path, tmp_path):
    require_perf_event()
    log = tmp_path / "native.log"
    log.write_text("failed long ago\n")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        for condition in ("gen2-gc", "log:failed"):
            said = record(
                path, f"--pid={process.pid}", f"--stop-on={condition}", engine="kernel", status=1
            )
            assert f"condition '{condition}'" in said
        with armed(path, process.pid, ["log:failed"], f"--log-file={log}", kind="cpu") as recorder:
            log.rename(tmp_path / "native.log.1")
            log.write_text("failed after rotation\n")
            trigger = recorder.trigger()
    assert (trigger["message"], trigger["path"]) == ("failed after rotation", str(log))


def test_a_bad_condition_is_refused_with_its_position(path):
    said = fleetprof("record", "cpu", "--pid=0", "-o", path, "--stop-on=log:a(b", status=2).stderr
    assert "condition 'log:a(b', at position 8: missing closing parenthesis" in said


def test_a_job_cannot_name_a_log_file():
    words = ("capture", "cpu", "{}", "--stop-on=log:root", "--log-file=/etc/passwd")
    assert "unknown option --log-file" in fleetprof(*words, status=2).stderr


def test_the_hosts_config_names_the_log_files(fleet, tmp_path):
    config = tmp_path / "agent.conf"
    config.write_text(f"log-file = {tmp_path}/absent.log\nlog-file = {tmp_path}/{{service}}*.log\n")
    fleet.add_agent("web-1", "--config", config)
    app = fleet.add_app("idle")
    fleet.wait_for_processes(app.selector)
    words = ("--start-on=log:gave up", "--after=100ms", "--detach")
    fleet.report("capture", "gc", app.selector, *words)
    log = tmp_path / f"{app.selector.partition('=')[2]}-1.log"

    def complain():
        with log.open("a") as lines:
            lines.write("the worker gave up\n")
        listed = fleet.report("captures", app.selector)["captures"]
        return [capture for capture in listed if capture["state"] != "ingesting"]

    (capture,) = wait_until(complain, "the capture")
    assert capture["trigger"]["message"] == "the worker gave up"
    assert capture["trigger"]["path"] == str(log)
