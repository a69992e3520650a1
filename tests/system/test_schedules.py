"""Schedules on real agents and apps. Time moves only when a test moves the collector's clock."""

import collections

import pytest
from fleet import Daemon, unique_service
from product import fleetprof, wait_until
from schedules import finished_runs, set_schedule, show
from wraps import namespaces

NOTHING = "service=absent"


def test_runs_rotate_over_whatever_matches_now(timed_fleet, clock, cleanup):
    fleet, service = timed_fleet, unique_service()
    selector = f"service={service}"

    def add_host(name, count):
        inside, _ = cleanup.enter_context(namespaces("pid", "mount"))
        fleet.add_app("idle", service=service, wrap=inside)
        agent = fleet.add_agent(name, wrap=inside)
        fleet.wait_for_processes(selector, count)
        return agent

    def next_run(count):
        clock.advance(minutes=10)
        return finished_runs(fleet, count)[0]

    made = set_schedule(fleet, selector, "--every", "10m", "--max-targets", 1, "--label", "why=x")
    assert made["warnings"] == [f"at present, no process matches {selector}"]
    empty = finished_runs(fleet, 1)[0]
    assert (empty["state"], empty["note"]) == ("empty", "no .NET process matched")

    agents = [add_host("web-1", 1), add_host("web-2", 2)]
    for count in range(2, 6):
        run = next_run(count)
        assert (run["state"], run["matched"], run["targets"], run["done"]) == ("done", 2, 1, 1)
    captures = fleet.report("captures", "schedule=nightly,why=x,kind=cpu")["captures"]
    assert collections.Counter(c["labels"]["host"] for c in captures) == {"web-1": 2, "web-2": 2}
    assert fleet.report("job", "show", run["job"])["created_by"] == "schedule:nightly"

    agents[0].stop()
    run = next_run(6)
    assert (run["state"], run["offline"]) == ("done", ["web-1"])
    agents[1].stop()
    run = next_run(7)
    assert (run["state"], run["offline"]) == ("empty", ["web-1", "web-2"])
    text = fleet.run("schedule", "show", "nightly").stdout
    assert "web-1 web-2  every host with a match was offline" in text
    assert len(fleet.run("schedule", "show", "nightly", "--csv").stdout.splitlines()) == 8


def test_runs_neither_overlap_nor_pile_up_nor_repeat(timed_fleet, clock, cleanup, tmp_path):
    fleet = timed_fleet
    app = fleet.add_app("light")
    fleet.add_agent("web-1")
    fleet.wait_for_processes(app.selector)
    command = [*fleet.collector.command[:5], "--listen", "127.0.0.1:0"]
    second = Daemon(command, tmp_path / "second.log", "is ready", clock.env)
    cleanup.callback(second.stop)
    second.start()

    fleet.report("schedule", "set", "nightly", "cpu", app.selector, "--every=1m", "--duration=10m",
                 "--jitter=0")  # fmt: skip
    job = wait_until(lambda: show(fleet)["runs"], "the first run")[0]["job"]
    wait_until(lambda: fleet.targets(job)[0]["elapsed_ms"] > 0, "it to record")
    for count in (1, 2):
        clock.advance(minutes=1)
        wait_until(lambda n=count: show(fleet)["runs"][0]["skipped"] == n, "a skipped time")

    # A pause ends the job, and outlasts a replacement.
    assert "is paused: at the request of admin" in fleet.run("schedule", "pause", "nightly").stdout
    assert [(run["state"], run["done"]) for run in finished_runs(fleet, 1)] == [("stopped", 1)]
    assert "stays paused" in set_schedule(fleet, app.selector, "--every", "1m")["warnings"][0]
    fleet.run("schedule", "resume", "nightly")
    finished_runs(fleet, 2)

    # Both collectors die after a job is made and before its run is recorded.
    fleet.sql(
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
        "  WHILE EXISTS (SELECT FROM stalling) LOOP PERFORM pg_sleep(0.05); END LOOP; RETURN NEW;"
        " END $$; CREATE TABLE stalling AS SELECT;"
        " CREATE TRIGGER stall BEFORE INSERT ON schedule_run FOR EACH ROW EXECUTE FUNCTION stall()"
    )
    clock.advance(minutes=1)
    stalled = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    wait_until(lambda: fleet.sql(stalled), "the scheduler to stall")
    for collector in (fleet.collector, second):
        collector.kill()
    fleet.sql("DELETE FROM stalling")
    clock.advance(days=3)
    for collector in (fleet.collector, second):
        collector.start()

    run = finished_runs(fleet, 3)[0]
    assert (run["state"], run["skipped"]) == ("done", 0)
    assert "while no collector ran" in run["note"]
    clock.advance(minutes=1)
    assert finished_runs(fleet, 4)[0]["note"] is None
    assert len(fleet.report("job", "list")["jobs"]) == 4


def test_jitter_holds_targets_back_until_the_schedule_is_removed(fleet):
    service = unique_service()
    for _ in range(3):
        fleet.add_app("idle", service=service)
    fleet.add_agent("web-1")
    fleet.wait_for_processes(f"service={service}", 3)
    words = ["schedule", "set", "nightly", "cpu", f"service={service}", "--duration=1s"]

    fleet.run(*words, "--every=1d", "--jitter=1h")
    job = wait_until(lambda: show(fleet)["runs"], "the run")[0]["job"]
    thirds = (
        "SELECT floor(extract(epoch FROM not_before - created_at) / 1200) AS third"
        "  FROM run JOIN job ON job.id = job_id ORDER BY third"
    )
    assert fleet.sql(thirds).split() == ["0", "1", "2"]
    assert [target["state"] for target in fleet.targets(job)].count("queued") >= 2
    fleet.run("schedule", "rm", "nightly")
    assert [target["state"] for target in fleet.targets(job)].count("cancelled") >= 2

    fleet.run(*words, "--every=1d", "--jitter=1s", "--parallel=2")
    assert finished_runs(fleet, 1)[0]["done"] == 3


def test_a_schedule_that_keeps_failing_pauses_and_says_why(timed_fleet, clock):
    fleet = timed_fleet
    app = fleet.add_app("idle", env={"DOTNET_EnableDiagnostics": "0"})
    fleet.add_agent("web-1")
    fleet.wait_for_processes(app.selector)
    set_schedule(fleet, app.selector, "--every", "1h", "--engine=runtime")
    for count in range(1, 6):
        assert finished_runs(fleet, count)[0]["state"] == "failed"
        clock.advance(hours=1)

    (listed,) = fleet.report("schedule", "list")["schedules"]
    assert (listed["state"], listed["next_run_at"]) == ("paused", None)
    reason = "5 runs in a row failed; the last: on web-1: diagnostics are turned off"
    assert reason in fleet.run("schedule", "list").stdout
    fleet.run("schedule", "resume", "nightly")
    finished_runs(fleet, 6)
    assert (show(fleet)["state"], show(fleet)["failures"]) == ("active", 1)
    changes = [(e["action"], e["actor"]) for e in fleet.report("audit")["entries"]]
    assert ("schedule.pause", "schedule:nightly") in changes


def test_cron_follows_its_zone_through_both_clock_changes(timed_fleet, clock):
    fleet = timed_fleet
    options = ("--cron", "30 2 * * *", "--timezone", "Europe/Berlin")
    clock.set("2027-03-27T12:00:00Z")
    assert set_schedule(fleet, NOTHING, *options)["next_run_at"] == "2027-03-28T01:00:00.000Z"
    steps = [
        ("2027-03-28T01:00:00Z", "empty", "2027-03-29T00:30:00.000Z"),
        ("2027-10-30T12:00:00Z", "missed", "2027-10-31T00:30:00.000Z"),
        ("2027-10-31T00:30:00Z", "empty", "2027-11-01T01:30:00.000Z"),
    ]
    for count, (now, state, following) in enumerate(steps, 1):
        clock.set(now)
        assert finished_runs(fleet, count)[0]["state"] == state
        assert show(fleet)["next_run_at"] == following

    # Setting a schedule again is harmless; only a change of its timing moves it.
    set_schedule(fleet, NOTHING, "--every", "1h")
    assert finished_runs(fleet, 4)[0]["due_at"] == "2027-10-31T00:30:00.000Z"
    clock.advance(minutes=30)
    again = set_schedule(fleet, "service=other", "--every", "1h")
    assert (again["next_run_at"], len(again["runs"])) == ("2027-10-31T01:30:00.000Z", 4)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["{}"], "either --every or --cron"),
        (["{}", "--every", "5 mins"], "position 3"),
        (["{}", "--cron", "0 25 * * *"], "position 3: the hour must be from 0 to 23\nhint: write"),
        (["service=", "--every", "1h"], "position 9"),
    ],
)
def test_misuse_shows_without_a_collector(words, message):
    assert message in fleetprof("schedule", "set", "x", "cpu", *words, status=2).stderr


def test_the_collector_refuses_what_could_never_run(fleet):
    good = {"kind": "cpu", "selector": NOTHING, "cron": "@daily"}
    for change, message in [
        ({"timezone": "Mars/Olympus"}, "unknown time zone"),
        ({"cron": "0 0 30 2 *"}, "never fires"),
        ({"cron": 5}, "as a string"),
        ({"selector": "a=~("}, "bad selector"),
        ({"labels": {"host": "x"}}, "cannot be set"),
        ({"labels": {"schedule": "x"}}, "cannot be set"),
        ({"options": {"duration": "1h"}}, "--duration"),
        ({"watch": "trace.nettrace"}, "cannot read"),
        ({"watch": "a=b@1h..2h"}, "after its end"),
        ({"webhook": "http://127.0.0.1/"}, "without --watch"),
        ({"webhook": "file:///hook", "watch": "previous-version"}, "http or https"),
        ({"watch": "previous-version", "criteria": {"threshold": "much"}}, "--threshold takes"),
        ({"continuous": True}, "takes no --cron"),
        ({"forever": True}, "unknown member"),
    ]:
        status, answer = fleet.http("PUT", "/api/v1/schedules/x", good | change)
        assert (status, message in answer["detail"]) == (400, True), answer
    assert fleet.report("schedule", "list")["schedules"] == []
    for verb in ("show", "pause", "resume", "rm"):
        assert "there is no schedule 'x'" in fleet.run("schedule", verb, "x", status=1).stderr
