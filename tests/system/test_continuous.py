"""Continuous schedules. Profiles are two seconds long here, in place of a minute."""

import os
import signal
import subprocess
import tempfile
import uuid
from datetime import datetime
from pathlib import Path

import pytest
from dotnet import STEADY
from fleet import unique_service
from product import fleetprof, let_run, wait_until
from wraps import NOBODY, as_user, require_perf_event

# Short periods and sanitizers make the fixed costs large.
QUICK = ("--continuous", "--duration", "2s", "--budget", "100%")


def set_always(fleet, selector, *options, quick=QUICK):
    return fleet.report("schedule", "set", "always", "cpu", selector, *quick, *options)


def captures(fleet, app=None):
    listed = fleet.http("GET", "/api/v1/captures?limit=1000")[1]["captures"]
    return [
        capture
        for capture in listed
        if capture["state"] == "done" and (not app or capture["labels"]["pid"] == str(app.pid))
    ]


def more_captures(fleet, app, count=1):
    before = len(captures(fleet, app))
    wait_until(lambda: len(captures(fleet, app)) >= before + count, "more profiles")
    return captures(fleet, app)


def targets(fleet):
    return fleet.http("GET", "/api/v1/schedules/always")[1]["targets"]


def target_where(fleet, condition):
    return wait_until(lambda: next(filter(condition, targets(fleet)), None), "a target's state")


def spooled(agent):
    return {path.name for path in agent.spool.glob("*.nettrace")}


def test_the_defaults_and_what_is_refused(fleet):
    schedule = set_always(fleet, f"service={unique_service()}", quick=["--continuous"])
    assert (schedule["continuous"], schedule["budget"]) == (True, "1%")
    assert (schedule["settings"]["rate"], schedule["settings"]["duration"]) == ("19", "1m")
    assert "runs continuously" in fleet.run("schedule", "show", "always").stdout

    for words, complaint in [
        (("cpu", "--continuous", "--every", "1h"), "takes no --every"),
        (("cpu", "--continuous", "--max-targets", "1"), "takes no --max-targets"),
        (("cpu", "--continuous", "--provider", "Mine"), "takes no --provider"),
        (("gc", "--continuous"), "cpu or wall"),
        (("cpu", "--every", "1h", "--budget", "1%"), "needs --continuous"),
    ]:
        said = fleet.run("schedule", "set", "x", words[0], "service=x", *words[1:], status=2)
        assert complaint in said.stderr
    for budget in ("1", "0%", "101%", "nan%", "0x1%", "%", "1%%"):
        words = ("schedule", "set", "x", "cpu", "service=x", "--continuous", "--budget", budget)
        assert "from 0.01% to 100%" in fleetprof(*words, status=2).stderr
    body = {"kind": "cpu", "selector": "service=x", "continuous": "yes"}
    assert fleet.http("PUT", "/api/v1/schedules/x", body)[0] == 400


def test_bursts_of_the_runtime_engine_say_so_and_leave_only_profiles(fleet):
    fleet.add_agent("web-1", "--label", "zone=a")
    elsewhere = fleet.add_agent("web-2")
    app = fleet.add_app("spin")
    set_always(fleet, f"{app.selector},zone=a", "--engine", "runtime", "--label", "team=shop")
    latest = more_captures(fleet, app, 2)[0]

    wanted = {
        "host": "web-1",
        "zone": "a",
        "team": "shop",
        "schedule": "always",
        "engine": "runtime",
    }
    assert latest["labels"].items() >= wanted.items()
    assert {capture["labels"]["host"] for capture in captures(fleet)} == {"web-1"}
    assert not list(elsewhere.spool.iterdir())
    top = fleet.report("top", app.selector)
    assert "Work.Burn" in top["rows"][0]["name"]
    assert any("short bursts" in warning for warning in top["warnings"])
    target = target_where(fleet, lambda target: target["cost_percent"])
    assert (target["pid"], target["state"], target["engine"]) == (app.pid, "bursts", "runtime")
    assert "stops the process" in fleet.run("schedule", "show", "always").stdout

    assert not latest["has_artefact"]
    said = fleet.run("get", latest["id"], "-o", fleet.directory / "file", status=1).stderr
    assert "is continuous" in said
    fleet.run("schedule", "pause", "always")
    wait_until(lambda: not targets(fleet) and not app.is_traced(), "the pause")
    wait_until(lambda: not fleet.stored_files(), "the artefacts to go")
    fleet.run("schedule", "resume", "always")
    more_captures(fleet, app)


@pytest.mark.parametrize("engine", ["runtime", "kernel"])
def test_it_survives_restarts_of_target_agent_and_collector(fleet, engine):
    if engine == "kernel":
        require_perf_event()
    agent = fleet.add_agent("web-1")
    service = unique_service()
    set_always(fleet, f"service={service}", "--engine", engine)
    first = fleet.add_app("light", service=service)
    more_captures(fleet, first)

    fleet.collector.kill()
    agent.kill()
    first.process.kill()
    second = fleet.add_app("light", service=service, runtime=8)
    agent.start(wait=False)
    wait_until(lambda: len(spooled(agent)) >= 4, "profiles while there is no collector")
    waiting = {name.removesuffix(".nettrace") for name in spooled(agent)}
    fleet.collector.start()
    stored = lambda: {row["id"] for row in fleet.report("captures", "--limit", "0")["captures"]}  # noqa: E731
    wait_until(lambda: waiting <= stored(), "the spool to be uploaded")
    more_captures(fleet, second)
    assert "Work.Burn" in fleet.run("top", f"pid={second.pid}").stdout

    fleet.run("schedule", "rm", "always")
    wait_until(lambda: not (agent.data / "rules").read_bytes(), "the agent to forget the rule")
    wait_until(lambda: not second.is_traced() and not list(agent.spool.iterdir()), "the end")


def test_the_kernel_engine_samples_without_gaps_and_backs_off(fleet):
    require_perf_event()
    fleet.add_agent("web-1")
    app = fleet.add_app("spin", env=STEADY)
    set_always(fleet, app.selector)
    newest, before, *_ = more_captures(fleet, app, 3)
    assert (newest["labels"]["engine"], newest["settings"]["rate"]) == ("kernel", "19")
    start, earlier = (datetime.fromisoformat(row["started_at"]) for row in (newest, before))
    assert abs((start - earlier).total_seconds() * 1000 - before["duration_ms"]) < 20
    let_run(app, 0.3)  # at 19 Hz, a starved app can go without a sample for long
    more_captures(fleet, app, 2)
    top = fleet.report("top", app.selector)
    assert "Work.Burn" in top["rows"][0]["name"]
    assert not any("continuous" in warning for warning in top["warnings"]), top["warnings"]

    set_always(fleet, app.selector, "--rate", "2000", "--budget", "1%", quick=QUICK[:3])
    target = target_where(fleet, lambda row: row["state"] == "sampling" and row["reason"])
    assert target["rate_hz"] < 2000 and "budget" in target["reason"]

    def lowered():
        return [row for row in captures(fleet) if "backed-off" in row["settings"]]

    capture = wait_until(lowered, "a profile at a lower rate")[0]
    assert int(capture["settings"]["rate"]) < 2000
    assert "lowered its rate" in fleet.run("top", f"capture:{capture['id']}").stderr


def test_a_native_process_is_taken_only_when_the_selector_names_it(fleet, cleanup):
    require_perf_event()
    fleet.add_agent("web-1")
    service = unique_service()
    labels = {
        "OTEL_SERVICE_NAME": service,
        "OTEL_RESOURCE_ATTRIBUTES": f"service.version={service}",
    }
    loop = subprocess.Popen(["sh", "-c", "while :; do :; done"], env=labels)
    cleanup.callback(cleanup.enter_context(loop).kill)
    fleet.run("schedule", "set", "broad", "cpu", f"version={service}", *QUICK)
    set_always(fleet, f"service={service}")
    assert {row["labels"]["schedule"] for row in more_captures(fleet, loop, 2)} == {"always"}


def test_without_privilege_it_samples_in_bursts(fleet, cleanup):
    user = as_user()
    data = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
    os.chown(data, NOBODY, NOBODY)
    fleet.add_agent("web-1", wrap=user, data=data)
    app = fleet.add_app("spin", wrap=user)
    set_always(fleet, app.selector)
    more_captures(fleet, app, 2)
    assert target_where(fleet, lambda row: row["profiles"])["state"] == "bursts"
    assert "short bursts" in fleet.run("top", app.selector).stderr


def test_it_rests_when_even_its_shortest_burst_is_over_budget(fleet):
    fleet.add_agent("web-1")
    app = fleet.add_app("spin")
    set_always(fleet, app.selector, "--engine", "runtime", "--budget", "0.01%", quick=QUICK[:3])
    assert target_where(fleet, lambda target: target["state"] == "resting")["cost_percent"] > 0.01
    costs = set()
    wait_until(lambda: costs.add(targets(fleet)[0]["cost_percent"]) or len(costs) > 1, "a period")
    assert (targets(fleet)[0]["state"], targets(fleet)[0]["profiles"]) == ("resting", 1)
    assert not app.is_traced()


def test_trouble_shows_for_each_process_and_is_tried_again(fleet):
    fleet.add_agent("web-1", "--max-continuous", "1")
    service = unique_service()
    closed = fleet.add_app("idle", service=service, env={"DOTNET_EnableDiagnostics": 0})
    set_always(fleet, f"service={service}", "--engine", "runtime")
    assert (
        "EnableDiagnostics" in target_where(fleet, lambda row: row["state"] == "failed")["reason"]
    )

    app = fleet.add_app("light", service=service)
    assert "--max-continuous" in target_where(fleet, lambda row: row["pid"] == app.pid)["reason"]
    closed.process.kill()
    more_captures(fleet, app)

    os.kill(app.pid, signal.SIGSTOP)
    assert "did not answer" in target_where(fleet, lambda row: row["state"] == "failed")["reason"]
    os.kill(app.pid, signal.SIGCONT)
    more_captures(fleet, app)


def test_a_host_uploads_only_what_a_rule_covers_and_under_its_own_name(fleet):
    service = unique_service()
    rule = set_always(fleet, f"service={service},host=web-1")["rule_id"]
    join = fleet.new_token("agent")

    def upload(host, run, /, **labels):
        credential = fleet.http("POST", "/api/v1/enrolments", {"host": host}, join)[1]["credential"]
        body = {
            "bytes": 1,
            "sha256": "0" * 64,
            "run": run,
            **({"labels": labels} if labels else {}),
        }
        return fleet.http("PUT", f"/api/v1/uploads/{uuid.uuid4().hex[:20]}", body, credential)[0]

    assert upload("web-1", rule, service=service) == 200
    assert upload("web-1", rule, service="other") == 403
    assert upload("web-1", rule) == 403
    assert upload("web-1", "0" * 32, service=service) == 403
    assert upload("web-2", rule, service=service, host="web-1") == 403


def test_a_watch_judges_recent_profiles(fleet):
    fleet.add_agent("web-1")
    service = unique_service()
    apps = [
        fleet.add_app(
            "light", service=service, env={"OTEL_RESOURCE_ATTRIBUTES": f"service.version={n}"}
        )
        for n in (1, 2)
    ]
    set_always(fleet, apps[0].selector, "--watch", "previous-version")

    def comparisons():
        verdicts = fleet.http("GET", "/api/v1/schedules/always")[1]["verdicts"] or []
        return [verdict.get("comparison") for verdict in verdicts]

    wait_until(lambda: comparisons() == [f"{service} 2 against 1"], "a verdict")
