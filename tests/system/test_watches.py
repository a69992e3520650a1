"""Schedules that watch for regressions, on real processes, and their webhooks."""

import json
import shlex

from fleet import unique_service
from product import wait_until
from schedules import SLOWER, finished_runs, judged, run_again, run_until, set_schedule, show
from webhooks import SECRET


def findings(fleet):
    return fleet.http("GET", "/api/v1/findings")[1]["findings"]


def test_a_slower_release_is_found_once_and_posted_until_it_arrives(timed_fleet, clock, hook):
    fleet, service = timed_fleet, unique_service()
    selector = f"service={service}"
    fleet.add_agent("web-1")
    apps = []

    def deploy(version, cost, running):
        env = {"OTEL_RESOURCE_ATTRIBUTES": f"service.version={version}"}
        apps.extend(fleet.add_app("orders", cost, service=service, env=env) for _ in range(3))
        fleet.wait_for_processes(selector, running)

    def watch(source, selected=selector):
        options = ("--every=1m", "--duration=2s", "--jitter=0", "--min=1ms", "--webhook", hook.url)
        options += ("--engine=runtime",)  # 99 Hz would give too few samples in so short a time
        return fleet.report(
            "schedule", "set", "nightly", "cpu", selected, *options, "--watch", source
        )

    deploy("1.9", 1, 3)
    watch("previous-version")
    finished_runs(fleet, 1)
    assert judged(fleet)["gate"] == "inconclusive"
    assert f"no version of {service} before 1.9" in fleet.run("schedule", "show", "nightly").stdout

    # The webhook hangs, and then redirects; runs go on meanwhile, and repeat no finding.
    hook.status = 307
    deploy('1.10-a"b', 20, 6)
    verdict = run_until(fleet, clock, "regressed")
    wait_until(lambda: hook.posts, "the first post")
    assert run_again(fleet, clock)["finding"] == verdict["finding"]
    for app in apps[:3]:  # the old version
        app.process.kill()
    hook.may_answer.set()
    wait_until(lambda: findings(fleet)[0]["delivery_error"], "the failure")
    finding = fleet.report("findings")["findings"][-1]
    assert (finding["name"], finding["delivery"]) == (SLOWER, "pending")
    assert finding["comparison"] == f'{service} 1.10-a"b against 1.9'
    again = fleet.report(*shlex.split(finding["command"])[1:], status=3)
    assert again["rows"][0] == finding["methods"][0]

    assert json.loads(fleet.sql("SELECT label_sets FROM finding LIMIT 1"))[0]["service"] == service

    # Retries outlive the collector.
    fleet.run("schedule", "pause", "nightly")
    assert SECRET not in fleet.collector.log()
    fleet.collector.kill()
    hook.status = 204
    clock.advance(minutes=5)
    fleet.collector.start()
    wait_until(lambda: {f["delivery"] for f in findings(fleet)} == {"delivered"}, "the delivery")
    assert {path for path, _ in hook.posts} == {f"/{SECRET}?key={SECRET}"}
    posted = [body for _, body in hook.posts if body["id"] == finding["id"]][-1]
    assert (posted["event"], posted["command"]) == ("regression", finding["command"])
    assert posted["attempts"] > 1
    assert SLOWER in posted["text"]
    assert [f["name"] for f in findings(fleet)].count(SLOWER) == 1

    viewer = fleet.new_token("viewer")
    assert show(fleet)["webhook"] == hook.url
    assert SECRET not in json.dumps(posted) + fleet.run("audit", "--json").stdout
    for words in (["findings"], ["schedule", "list"], ["schedule", "show", "nightly"]):
        assert SECRET not in fleet.run(*words, "--json", token=viewer).stdout

    # A new watch judges the last run at once. A selector's times are fixed in the command.
    assert "nothing to compare with yet" in watch("job:999")["warnings"][0]
    assert "there is no job 999" in judged(fleet)["reason"]
    watch(f"{selector},version=1.9@1d..now")
    assert f"..{clock.now:%Y-%m-%dT%H:%M:%S}.000Z' '{{schedule=" in judged(fleet)["command"]

    # Against a baseline that is better than the present, and then against the present itself.
    fleet.run("schedule", "rm", "nightly")
    fleet.run("baseline", "set", "good", f"{selector},version=1.9")
    watch("baseline:good", f"{selector},version!=1.9")
    finished_runs(fleet, 1)
    found = run_until(fleet, clock, "regressed")["finding"]
    fleet.run("baseline", "set", "good", f"{selector},version!=1.9", "--replace")
    fleet.sql("UPDATE finding SET passes = 9")
    run_until(fleet, clock, "passed")
    assert [f["comparison"] for f in findings(fleet) if f["cleared_at"] and f["id"] == found] == [
        "recent captures against baseline:good"
    ]


def test_a_webhook_that_never_works_is_given_up(timed_fleet, clock, hook):
    fleet, hook.status = timed_fleet, 302
    hook.may_answer.set()
    options = ("--cron", "@yearly", "--watch", "previous-version", "--webhook", hook.url)
    set_schedule(fleet, "service=absent", *options)
    fleet.sql(
        "INSERT INTO finding (schedule, comparison, found_at, base, test, command, methods, names,"
        "                     warnings, delivery, attempts, attempt_at)"
        " VALUES ('nightly', '', now(), '', '', '', '[]', '{<!here>}', '[]',"
        "         'pending', 42, 'epoch')"
    )
    wait_until(lambda: findings(fleet)[0]["delivery_error"], "a failure")
    wait = fleet.sql(f"SELECT extract(epoch FROM attempt_at - '{clock.now}') FROM finding")
    assert 1800 <= float(wait) <= 3600
    clock.advance(hours=1)
    wait_until(lambda: findings(fleet)[0]["delivery"] == "failed", "the last attempt")
    assert "status 302, and redirects are not followed" in fleet.run("findings").stdout
    assert [body["text"][:24] for _, body in hook.posts] == ["fleetprof: &lt;!here&gt;"] * 2
    assert SECRET not in fleet.collector.log()


def test_a_finding_expires_with_the_first_capture_that_it_quotes(timed_fleet, clock):
    fleet = timed_fleet
    for name, label_sets in (("eu", [{"zone": "us"}, {"zone": "eu"}]), ("us", [{"zone": "us"}])):
        fleet.sql(
            "INSERT INTO finding (schedule, comparison, found_at, base, test, command, methods,"
            "                     names, warnings, label_sets)"
            f" VALUES ('{name}', '', '{clock.now}', '', '', '', '[]', '{{Secret}}', '[]',"
            f"        '{json.dumps(label_sets)}')"
        )
    fleet.run("retention", "run")
    assert all(finding["expires_at"] for finding in findings(fleet))

    clock.advance(days=2)
    ceiling = ("retention", "set", "eu", "zone=eu", "--profiles", "1d", "--ceiling")
    assert "would delete 1 finding" in fleet.run(*ceiling, status=2).stderr
    fleet.run(*ceiling, "--yes")
    assert [finding["schedule"] for finding in findings(fleet)] == ["us"]

    fleet.run("retention", "set", "default", "--keep-last", "5")
    clock.advance(days=87)
    assert len(findings(fleet)) == 1
    clock.advance(days=1)
    assert findings(fleet) == []
    fleet.run("retention", "run")
    assert fleet.sql("SELECT count(*) FROM finding") == "0"


def test_only_a_schedules_own_captures_enter_its_watch(timed_fleet, clock):
    fleet = timed_fleet
    app = fleet.add_app("orders", 1, env={"OTEL_RESOURCE_ATTRIBUTES": "service.version=1"})
    fleet.add_agent("web-1", "--label", "schedule=nightly")
    fleet.wait_for_processes(app.selector)
    capture = ("capture", "cpu", app.selector, "--duration=1s")
    assert "schedule's name" in fleet.run(*capture, "--label=schedule=nightly", status=2).stderr
    fleet.run(*capture)
    assert fleet.report("captures", "schedule=nightly")["captures"] == []

    service = app.selector.removeprefix("service=")
    fleet.import_stacks("main 1\n", schedule="nightly", service=service, version="0.9")
    set_schedule(fleet, app.selector, "--every=1m", "--watch=previous-version")
    finished_runs(fleet, 1)
    assert judged(fleet)["reason"] == f"no version of {service} before 1 has been captured"

    # An import amid the recent runs, and a base of another engine.
    (own,) = fleet.report("captures", 'schedule=nightly,imported=""')["captures"]
    fleet.import_stacks("main 1\n", "--time", own["started_at"], schedule="nightly")
    fleet.run("baseline", "set", "own", f"capture:{own['id']}")
    fleet.sql("""UPDATE baseline_part SET labels = labels || '{"engine": "other"}'""")
    set_schedule(fleet, app.selector, "--every=1m", "--watch=baseline:own")
    verdict = judged(fleet)
    assert verdict["gate"] == "inconclusive"
    assert "the engine is other in the base" in verdict["reason"]
    assert fleet.report("top", shlex.split(verdict["command"])[3])["captures"] == 1

    def warns(watch, selector=app.selector):
        answer = set_schedule(fleet, selector, "--every=1m", "--watch", watch)
        return "the schedule's own" in " ".join(answer["warnings"])

    assert warns(app.selector) and warns("{}@1h..5m") and warns("version=1", "service=absent")
    for apart in ("{}@1h..11m", "version=0.9", "schedule!=nightly", "kind=wall", "baseline:own"):
        assert not warns(apart), apart
    assert not warns("schedule=other", "service=absent")
