"""`record` and `capture` with conditions, and what the captures say of their firing."""

import contextlib
import json
import os
import signal
import subprocess
import time

import pytest
from dotnet import app_command, start_app
from product import CLI, fleetprof, report, started, wait_until

ALARM = "exception:alarm \\d"
NEVER = "exception:NeverThrown"
ESCAPE = "\x1b"


class Recording:
    """A running command of the CLI, whose stderr can be read as it comes."""

    def __init__(self, process, log):
        self.process, self.log = process, log

    def said(self):
        return self.log.read_text()

    def wait_for(self, text, times=1):
        wait_until(lambda: self.said().count(text) >= times or self.process.poll(), repr(text))
        assert self.said().count(text) >= times, self.said()

    def finish(self, status=0):
        output = self.process.communicate(timeout=120)[0]
        assert self.process.returncode == status, self.said()
        return output


@contextlib.contextmanager
def running(directory, *words, env=None):
    log = directory / "stderr"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        open(log, "w") as stderr,
        started(CLI, *words, env=env, end=signal.SIGTERM, stderr=stderr, **pipes) as process,
    ):
        yield Recording(process, log)


@pytest.fixture(scope="module")
def app():
    with start_app("sirens") as running_app:
        yield running_app


def record(app, directory, kind, name, *options):
    return running(directory, "record", kind, "--pid", app.pid, "-o", directory / name, *options)


def throw(app):
    """The exception's number, and the milliseconds within which it was thrown."""
    asked = time.monotonic()
    return app.report(), 1000 * (time.monotonic() - asked)


def test_each_firing_is_a_file_whose_views_mark_it(app, tmp_path):
    options = ["--stop-on", ALARM, "--stop-on", "rss>1000G", "--after=1s", "--count=2"]
    with record(app, tmp_path, "timeline", "t.nettrace", *options) as recording:
        recording.wait_for(f"armed for 1d on {ALARM} or rss>1000G")
        throws = [throw(app)]
        recording.wait_for("armed again")
        throws.append(throw(app))
        recording.finish()
    assert "fired by " + ALARM in recording.said() and ESCAPE not in recording.said()

    first, second = tmp_path / "t.nettrace", tmp_path / "t.1.nettrace"
    for path, (number, span_ms) in zip((first, second), throws, strict=True):
        trigger = report("info", path)["trigger"]
        assert trigger["condition"] == ALARM and f"alarm {number} secret" in trigger["message"]
        thrown = report("events", path, "--name", "Exception/Start", "--text", f"alarm {number} ")
        assert thrown["trigger"] == trigger
        # The runtime stamps an event anew for each session, and the lookout has its own.
        assert thrown["rows"][0]["time_ms"] == pytest.approx(trigger["offset_ms"], abs=span_ms + 2)

    marks = {"info": "Fired by", "top": "(fired)", "timeline": "(fired)", "events": "Since firing"}
    for view in (*marks, "tree", "gc", "counters", "exceptions"):
        text = fleetprof(view, second).stdout
        assert "Fired by" in text and marks.get(view, "") in text and ESCAPE not in text, view
    for view, name in (("flame", "f.html"), ("flame", "f.svg"), ("report", "r.html")):
        fleetprof(view, second, "-o", tmp_path / name)
        page = (tmp_path / name).read_text()
        assert "secret" in page and "</script><b>" not in page and ESCAPE not in page, name
    exported = json.loads(fleetprof("export", second, "--format=chromium", "-o-").stdout)
    (mark,) = [event for event in exported["traceEvents"] if event.get("cat") == "trigger"]
    assert mark["ts"] == 1000 * trigger["offset_ms"]


def test_start_on_records_only_what_follows(app, tmp_path):
    options = ["--start-on", ALARM, "--after=1s"]
    with record(app, tmp_path, "exceptions", "t.nettrace", *options) as recording:
        recording.wait_for("armed")
        app.report()
        recording.finish()
    after = report("exceptions", tmp_path / "t.nettrace")
    assert after["rows"] == [] and after["trigger"]["offset_ms"] <= 0


def test_it_says_when_nothing_fired(app, tmp_path):
    with record(app, tmp_path, "gc", "t.nettrace", "--stop-on", NEVER, "--duration=1s") as waiting:
        waiting.finish(status=1)
    assert "nothing fired within 1s" in waiting.said() and not list(tmp_path.glob("t.*"))

    with record(app, tmp_path, "gc", "t.nettrace", "--stop-on", NEVER) as waiting:
        waiting.wait_for("armed")
        waiting.process.send_signal(signal.SIGINT)
        waiting.finish()
    assert "nothing fired before the capture was stopped" in waiting.said()
    assert "trigger" not in report("info", tmp_path / "t.nettrace")


def test_a_signal_cuts_by_hand_and_a_crash_needs_no_condition(tmp_path):
    with (
        start_app("sirens") as doomed,
        record(doomed, tmp_path, "gc", "t.nettrace", "--stop-on", NEVER) as recording,
    ):
        recording.wait_for("armed")
        recording.process.send_signal(signal.SIGUSR2)
        recording.wait_for("wrote")
        doomed.process.kill()
        recording.finish()
    fired = [report("info", tmp_path / name)["trigger"] for name in ("t.nettrace", "t.1.nettrace")]
    assert [trigger["condition"] for trigger in fired] == ["snapshot", "crash"]


def test_a_launched_command_keeps_its_status_whether_or_not_it_fires(tmp_path):
    command = ["--", *app_command("sirens")]
    launch = ["record", "cpu", "-o", tmp_path / "t.nettrace", "--after=0"]
    quiet = fleetprof(*launch, "--stop-on", ALARM, *command, input="")
    assert "nothing fired before the process exited" in quiet.stderr
    assert not list(tmp_path.iterdir())

    with running(tmp_path, *launch, "--stop-on", ALARM, *command) as recording:
        print("report", file=recording.process.stdin, flush=True)
        recording.wait_for("wrote")
        recording.finish()
    assert "alarm 1" in report("info", tmp_path / "t.nettrace")["trigger"]["message"]

    failing = ["--stop-on", "exit!=0", "--", "sh", "-c", '"$@"; exit 3', "-", *app_command("x")]
    fleetprof(*launch, *failing, status=3)
    assert report("info", tmp_path / "t.nettrace")["trigger"]["condition"] == "exit!=0"


def test_each_heap_is_converted_and_says_what_fired_it(app, tmp_path):
    options = ["--start-on", ALARM, "--count=2", "--cooldown=0"]
    with record(app, tmp_path, "heap", "h.gcdump", *options) as recording:
        for times in (1, 2):
            recording.wait_for("armed", times)
            app.report()
        recording.finish()
    assert sorted(path.name for path in tmp_path.glob("h.*")) == ["h.1.gcdump", "h.gcdump"]
    heap = report("heap", tmp_path / "h.1.gcdump")
    assert heap["objects"] > 0 and heap["trigger"]["condition"] == ALARM
    assert not [row for row in heap["rows"] if "UNKNOWN" in row["type"]]


def test_only_the_owner_may_read_each_dump(app, tmp_path):
    options = ["--start-on", ALARM, "--count=2", "--cooldown=0", "--dump-type=mini"]
    with record(app, tmp_path, "dump", "d.dmp", *options) as recording:
        for times in (1, 2):
            recording.wait_for("armed", times)
            app.report()
        recording.finish()
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.glob("d.*")}
    assert modes == {"d.dmp": 0o600, "d.1.dmp": 0o600}


def test_a_pipe_takes_no_count(app, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    words = ["--pid", app.pid, "--stop-on", NEVER, "--count=2", "-o", tmp_path / "pipe"]
    assert "a file for each firing" in fleetprof("record", "gc", *words, status=2).stderr


def test_a_job_stores_what_fired_and_shows_viewers_no_payload(fleet, tmp_path):
    fleet.add_agent("web-1")
    loud = fleet.add_app("sirens")
    quiet = fleet.add_app("sirens", service=loud.selector.partition("=")[2], runtime=8)
    fleet.wait_for_processes(loud.selector, 2)
    fleet.run("preset", "set", "alarmed", "cpu", "--stop-on", ALARM, "--after=0")
    with running(tmp_path, "capture", "alarmed", loud.selector, "--json", env=fleet.env()) as job:
        job.wait_for(f"armed on {ALARM}", 2)
        loud.report()
        job.wait_for(f"fired by {ALARM}")
        quiet.process.stdin.close()
        result = json.loads(job.finish())
    assert ESCAPE not in job.said()
    rows = {row["pid"]: row for row in result["captures"]}
    assert (rows[loud.pid]["state"], rows[quiet.pid]["state"]) == ("done", "unfired")
    trigger, capture = rows[loud.pid]["trigger"], rows[loud.pid]["id"]
    assert "alarm 1 secret" in trigger["message"] and result["report"]["trigger"] == trigger
    assert [row["trigger"] for row in fleet.report("captures")["captures"]] == [trigger]
    assert ALARM in fleet.run("captures").stdout
    fleet.run("get", capture, "-o", tmp_path / "got.nettrace")
    assert report("info", tmp_path / "got.nettrace")["trigger"] == trigger

    viewer = fleet.new_token("viewer", "--allow-capture", loud.selector)
    source = f"source=capture:{capture}"
    public = {name: value for name, value in trigger.items() if name != "message"}
    assert fleet.http("GET", f"/api/v1/views/tree?{source}", token=viewer)[1]["trigger"] == public
    paths = ["captures", f"captures/{capture}", f"jobs/{result['job']}", f"profiles?{source}"]
    paths += [f"views/{view}?{source}" for view in ("info", "top", "flame", "report")]
    paths += [f"views/events?all=true&name=Trigger&{source}"]
    paths += [f"views/export?format=chromium&{source}"]
    for path in paths:
        assert "secret" in str(fleet.http("GET", f"/api/v1/{path}")), path
        status, answer = fleet.http("GET", f"/api/v1/{path}", token=viewer)
        assert status == 200 and "secret" not in str(answer), path
    refused = fleet.run("capture", "alarmed", loud.selector, token=viewer, status=1)
    assert "only an admin may give a capture conditions" in refused.stderr

    by_hand = fleet.report("capture", "cpu", loud.selector, "--stop-on", NEVER, "--detach")["job"]
    assert "takes no start" in fleet.run("job", "start", by_hand, status=1).stderr
    (cut,) = fleet.report("job", "snapshot", by_hand)["captures"]
    assert (cut["state"], cut["trigger"]["condition"]) == ("done", "snapshot")
    fleet.wait_for_states(by_hand, "done", "waiting")
    assert fleet.report("job", "stop", by_hand)["done"] == 1

    brief = ["--start-on", NEVER, "--duration=1s"]
    assert "nothing fired" in fleet.run("capture", "gc", loud.selector, *brief, status=1).stderr


def test_a_heap_takes_its_turn_only_once_it_has_fired(fleet, tmp_path):
    gate, drained, broken = (tmp_path / name for name in ("gate", "drained", "broken"))
    hook = f"echo >> {drained}; until [ -e {gate} ]; do sleep 0.1; done; [ ! -e {broken} ]"
    fleet.add_agent("web-1", "--drain-hook", hook, "--hook-timeout=5m")
    first = fleet.add_app("sirens")
    second = fleet.add_app("sirens", service=first.selector.partition("=")[2])
    fleet.wait_for_processes(first.selector, 2)
    options = ["--start-on", ALARM, "--detach", "--yes"]
    job = fleet.report("capture", "heap", first.selector, *options)["job"]

    gate.touch()
    fleet.run("capture", "heap", f"pid={first.pid}")  # which the armed job must not hold up
    gate.unlink()
    drained.unlink()

    first.report()
    wait_until(drained.exists, "the first pause")
    second.report()
    wait_until(lambda: any(row["awaits_turn"] for row in fleet.targets(job)), "the second to ask")
    assert drained.read_text() == "\n"
    gate.touch()
    for row in fleet.wait_for_states(job, "done", "done"):
        assert row["trigger"]["condition"] == ALARM and row["pause_ms"] > 0

    broken.touch()
    job = fleet.report("capture", "heap", first.selector, *options)["job"]
    first.report()
    fleet.wait_for_states(job, "failed", "waiting")
    second.report()
    assert "left alone" in str(fleet.wait_for_states(job, "failed", "cancelled"))
    wait_until(lambda: not second.is_traced(), "the second to be disarmed")
