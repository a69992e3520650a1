"""Schedules that watch for regressions, on real processes, and their webhooks."""

import http.server
import json
import shlex
import threading

import pytest
from fleet import unique_service
from product import wait_until
from schedules import finished_runs, set_schedule, show

SECRET = "T0ps3cret"
SLOWER = "TestApp!TestApp.Orders.Price(int)"


class Receiver(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append((self.path, body))
        self.server.may_answer.wait()
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.posts, server.status, server.may_answer = [], 200, threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/{SECRET}?key={SECRET}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.may_answer.set()
        server.shutdown()


def judged(fleet):
    """The one verdict on the latest run."""
    latest = "SELECT watched FROM schedule_run ORDER BY id DESC LIMIT 1"
    wait_until(lambda: fleet.sql(latest) == show(fleet)["watch"], "the watch")
    (verdict,) = show(fleet)["verdicts"]
    return verdict


def run_again(fleet, clock):
    count = len(show(fleet)["runs"])
    clock.advance(minutes=1)
    finished_runs(fleet, count + 1)
    return judged(fleet)


def run_until(fleet, clock, gate):
    """On a busy machine, enough evidence takes several runs."""
    for _ in range(10):
        if (verdict := run_again(fleet, clock))["gate"] == gate:
            break
    assert verdict["gate"] == gate, verdict["reason"]
    return verdict


def findings(fleet):
    return fleet.http("GET", "/api/v1/findings")[1]["findings"]


def test_a_slower_release_is_found_once_and_posted_until_it_arrives(timed_fleet, clock, hook):
    fleet, service = timed_fleet, unique_service()
    selector = f"service={service}"
    fleet.add_agent("web-1")

    def deploy(version, cost, running):
        env = {"OTEL_RESOURCE_ATTRIBUTES": f"service.version={version}"}
        for _ in range(3):
            fleet.add_app("orders", cost, service=service, env=env)
        fleet.wait_for_processes(selector, running)

    def watch(source, selected=selector):
        options = ("--every=1m", "--duration=2s", "--jitter=0", "--min=1ms", "--webhook", hook.url)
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
    hook.may_answer.set()
    wait_until(lambda: findings(fleet)[0]["delivery_error"], "the failure")
    finding = fleet.report("findings")["findings"][-1]
    assert (finding["name"], finding["delivery"]) == (SLOWER, "pending")
    assert finding["comparison"] == f'{service} 1.10-a"b against 1.9'
    again = fleet.report(*shlex.split(finding["command"])[1:], status=3)
    assert again["rows"][0] == finding["methods"][0]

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
