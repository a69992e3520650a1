"""Standing triggers. The scenario `alarms` works for a moment and then throws, when it is told."""

import json
import os
import signal
import time

from fleet import unique_service
from heaps import SUBSCRIBER, by_type
from product import fleetprof, wait_until
from webhooks import SECRET

ALARM = ("--when", "exception:AlarmException")
BRIEF = ("--after", "0")


def set_trigger(fleet, kind, selector, *options, name="alarm"):
    return fleet.report("trigger", "set", name, kind, selector, *options)


def show(fleet, name="alarm", **options):
    return fleet.http("GET", f"/api/v1/triggers/{name}", **options)[1]


def wait_for_states(fleet, *states, name="alarm"):
    def reached():
        targets = show(fleet, name)["targets"]
        return sorted(target["state"] for target in targets) == sorted(states) and targets

    return wait_until(reached, f"the trigger {name} to be {states}")


def wait_for_firings(fleet, *states, name="alarm"):
    def reached():
        firings = show(fleet, name)["firings"]
        return sorted(firing["state"] for firing in firings) == sorted(states) and firings

    return wait_until(reached, f"firings of {name} that are {states}")


def captures(fleet, name="alarm"):
    return fleet.report("captures", f"trigger={name}")["captures"]


def has_lead_up(fleet, capture):
    rows = fleet.report("top", f"capture:{capture}", "--limit", 0)["rows"]
    return any("Alarms.LeadUp" in row["name"] for row in rows)


def tallies(agent):
    path = agent.data / "tallies.json"
    return list(json.loads(path.read_text())["counts"].values()) if path.exists() else []


def test_what_is_refused(fleet):
    for words, complaint in [
        (("cpu",), "needs a condition"),
        (("cpu", "--when", "cpu>80%", "--when", "cpu>>3"), "at position 5"),
        (("cpu", "--when", "exception:a(b"), "at position"),
        (("cpu", "--start-on", "gen2-gc"), "--when"),
        (("cpu", *ALARM, "--duration", "1h"), "takes no --duration"),
        (("cpu", *ALARM, "--fleet-limit", "0"), "--fleet-limit"),
        (("cpu", *ALARM, "--fleet-window", "1h"), "needs --fleet-limit"),
        (("cpu", *ALARM, "--expires", "0"), "at least 1s"),
        (("heap", *ALARM, "--before", "10s"), "takes no --before"),
    ]:
        said = fleetprof("trigger", "set", "x", words[0], "service=x", *words[1:], status=2).stderr
        assert complaint in said

    listed = fleetprof("trigger", "set", "--help").stdout
    assert "\n  --when " in listed and "\n  --before " in listed
    for option in ("duration", "manual", "start-on", "stop-on", "malloc", "all-allocations"):
        assert f"\n  --{option} " not in listed
    assert "\n  --duration " in fleetprof("capture", "--help").stdout

    for kind in ("heap", "dump"):  # which no process matches yet
        said = fleet.run(
            "trigger", "set", "x", kind, "service=x", *ALARM, status=2, input=""
        ).stderr
        assert "0 now, and any that matches later" in said and "--yes" in said

    good = {"kind": "cpu", "selector": "service=x", "when": ["gen2-gc"]}
    for bad, complaint in [
        ({"when": ["cpu>>3"]}, "at position 5"),
        ({"when": []}, "needs a condition"),
        ({"selector": "a=="}, "selector"),
        ({"fleet_limit": "3"}, "whole number"),
        ({"expires": 5}, "duration"),
        ({"webhook": "file:///x"}, "http or https"),
        ({"labels": {"trigger": "other"}}, "cannot be set"),
        ({"every": "1h"}, "every"),
    ]:
        status, problem = fleet.http("PUT", "/api/v1/triggers/x", good | bad)
        assert status == 400 and complaint in problem["detail"]
    oncall = fleet.new_token("viewer", "--allow-capture", "service=x")
    assert fleet.http("PUT", "/api/v1/triggers/x", good, token=oncall)[0] == 403
    assert fleet.http("DELETE", "/api/v1/triggers/x", token=oncall)[0] == 403
    assert "No triggers" in fleet.run("trigger", "list").stdout
    assert "no trigger 'x'" in fleet.run("trigger", "rm", "x", status=1).stderr

    fleet.run("preset", "set", "fine", "cpu", "--rate", "500", "--duration", "20s")
    trigger = set_trigger(fleet, "fine", "service=x", *ALARM)
    assert (trigger["kind"], trigger["settings"]["rate"], trigger["count"]) == ("cpu", "500", 1)
    assert (trigger["settings"]["before"], trigger["settings"]["after"]) == ("30s", "5s")


def test_an_older_agent_is_warned_of_and_sees_no_continuous_rule(fleet):
    agent = fleet.add_agent("web-1")
    fleet.sql("""UPDATE host SET abilities = abilities - 'triggers'""")
    warnings = set_trigger(fleet, "cpu", f"service={unique_service()}", *ALARM)["warnings"]
    assert any("web-1" in warning and "too old" in warning for warning in warnings)
    saved = agent.data / "rules"
    wait_until(saved.exists, "the rules")
    # Fields come in the order of their numbers, and 1 is all that such an agent takes for rules.
    assert saved.read_bytes()[0] >> 3 > 1 and b"AlarmException" in saved.read_bytes()


def test_a_new_process_is_armed_and_its_capture_is_labelled_kept_and_posted(fleet, hook):
    fleet.add_agent("web-1", "--label", "zone=a")
    service = unique_service()
    hook.may_answer.set()
    options = (*ALARM, "--when", "rss>900G", *BRIEF, "--webhook", hook.url, "--label", "team=shop")
    assert "at present" in set_trigger(fleet, "cpu", f"service={service}", *options)["warnings"][0]
    always = ("--continuous", "--duration", "2s", "--budget", "100%")
    fleet.run("schedule", "set", "always", "cpu", f"service={service}", *always)
    app = fleet.add_app("alarms", service=service)
    wait_for_states(fleet, "armed")
    assert "alarm (armed)" in fleet.run("ps", app.selector).stdout
    fleet.run("capture", "gc", app.selector, "--duration", "1s")
    assert not captures(fleet)

    app.report()
    wait_for_states(fleet, "fired")
    (firing,) = wait_for_firings(fleet, "done")
    (capture,) = captures(fleet)
    assert capture["id"] == firing["capture"] and capture["has_artefact"]
    assert capture["labels"].items() >= {"host": "web-1", "zone": "a", "team": "shop"}.items()
    assert "card 4111" in capture["trigger"]["message"] and "card 4111" in firing["message"]
    assert has_lead_up(fleet, capture["id"])
    wait_until(lambda: fleet.report("captures", "schedule=always")["captures"], "a profile")

    ((path, posted),) = wait_until(lambda: hook.posts, "the webhook")
    assert SECRET in path and SECRET not in json.dumps(posted)
    wanted = {"event": "trigger", "trigger": "alarm", "host": "web-1", "pid": app.pid}
    assert posted.items() >= (wanted | {"condition": ALARM[1], "capture": capture["id"]}).items()
    assert posted["url"] == f"{fleet.url}/#/captures/{capture['id']}"
    assert posted["url"] in posted["text"] and "&lt;declined&gt;" in posted["text"]
    assert capture["id"] in fleet.run("trigger", "show", "alarm").stdout

    seen = json.dumps(show(fleet, token=fleet.new_token("viewer")))
    assert capture["id"] in seen and "4111" not in seen and SECRET not in seen
    fleet.run("trigger", "rm", "alarm")
    audit = fleet.run("audit", "--json").stdout
    assert "trigger.set" in audit and "trigger.rm" in audit and SECRET not in audit
    assert len(captures(fleet)) == 1


def test_a_count_outlasts_a_paused_target_a_restart_and_the_same_set(fleet):
    agent = fleet.add_agent("web-1")
    app = fleet.add_app("alarms")
    set_trigger(fleet, "cpu", app.selector, *ALARM, *BRIEF)
    wait_for_states(fleet, "armed")
    app.report()
    wait_for_firings(fleet, "done")
    wait_until(lambda: not app.is_traced(), "the agent to let go")

    os.kill(app.pid, signal.SIGSTOP)
    agent.kill()
    fleet.sql("DELETE FROM rule_report")  # so that the next state is the new agent's
    agent.start()
    os.kill(app.pid, signal.SIGCONT)
    wait_for_states(fleet, "fired")
    again = set_trigger(fleet, "cpu", app.selector, *ALARM, *BRIEF, "--expires", "1h")
    assert again["fired"] == 1 and "counts go on" in again["warnings"][0]
    app.report()
    assert not app.is_traced() and len(captures(fleet)) == 1

    set_trigger(fleet, "cpu", app.selector, *ALARM, *BRIEF, "--count", 2)
    assert wait_for_states(fleet, "armed")[0]["fired"] == 1
    app.report()
    wait_for_states(fleet, "fired")
    wait_for_firings(fleet, "done", "done")
    assert set_trigger(fleet, "cpu", app.selector, "--when", "gen2-gc")["fired"] == 0
    assert wait_for_states(fleet, "armed")[0]["fired"] == 0


def test_a_fleet_limit_holds_across_hosts_and_asking_loses_nothing(timed_fleet, clock):
    fleet = timed_fleet
    for host in ("web-1", "web-2", "web-3"):
        fleet.add_agent(host)
    app = fleet.add_app("alarms")  # which all three see, and all at once
    app.report()  # compiles it, so that the collector is stopped for less than agents wait
    options = (*ALARM, *BRIEF, "--before", "3s", "--fleet-limit", 1)
    set_trigger(fleet, "cpu", app.selector, *options)
    wait_for_states(fleet, "armed", "armed", "armed")
    os.kill(fleet.collector.pid, signal.SIGSTOP)
    try:
        app.report()
        time.sleep(3.5)  # the verdict must come later than --before reaches
    finally:
        os.kill(fleet.collector.pid, signal.SIGCONT)

    def states():
        return [target["state"] for target in show(fleet)["targets"]]

    # That state passes by itself, perhaps before the capture is done.
    wait_until(lambda: states().count("suppressed") == 2, "two refusals")
    firings = wait_for_firings(fleet, "done", "suppressed", "suppressed")
    wait_until(lambda: "fired" in states(), "the count to be used")
    targets = show(fleet)["targets"]
    assert sorted((t["fired"], t["suppressed"]) for t in targets) == [(0, 1), (0, 1), (1, 0)]
    assert sum("fleet limit of 1 capture in 1h" in (f["reason"] or "") for f in firings) == 2
    (listed,) = fleet.report("trigger", "list")["triggers"]
    assert (listed["fired"], listed["suppressed"]) == (1, 2)
    (capture,) = captures(fleet)
    assert has_lead_up(fleet, capture["id"])

    clock.advance(hours=3)
    set_trigger(fleet, "cpu", app.selector, *options, "--fleet-window", "2h")  # ends their rest
    wait_for_states(fleet, "fired", "armed", "armed")
    app.report()
    wait_for_firings(fleet, "done", "done", *["suppressed"] * 3)


def test_without_a_collector_it_traces_pauses_nothing_and_expires(fleet, clock):
    agent = fleet.add_agent("web-1")
    app = fleet.add_app("alarms")
    limits = ("--count", 5, "--fleet-limit", 1, "--expires", "1h")
    set_trigger(fleet, "cpu", app.selector, *ALARM, *BRIEF, *limits)
    set_trigger(fleet, "heap", app.selector, *ALARM, "--expires", "1h", "--yes", name="big")
    wait_for_states(fleet, "armed")
    wait_for_states(fleet, "armed", name="big")
    agent.stop()
    fleet.collector.stop()
    wait_until(lambda: not app.is_traced(), "the sessions to end")
    agent.env |= clock.env
    agent.start(wait=False)

    def provoked():
        app.report()
        counts = tallies(agent)
        return any(c["used"] for c in counts) and any(c["suppressed"] for c in counts)

    wait_until(provoked, "a firing of each trigger")
    clock.advance(hours=2)
    wait_until(lambda: not app.is_traced(), "the triggers to expire")
    used = sum(count["used"] for count in tallies(agent))
    agent.stop()
    assert len(list(agent.spool.glob("*.nettrace"))) == used

    fleet.collector.start()
    agent.start()
    wait_for_firings(fleet, *["done"] * used)
    assert {f["state"] for f in show(fleet, "big")["firings"]} == {"suppressed"}
    assert "did not answer" in show(fleet, "big")["firings"][0]["reason"]
    assert not captures(fleet, "big") and not fleet.report("job", "list")["jobs"]


def test_a_killed_process_leaves_its_last_seconds(fleet):
    fleet.add_agent("web-1")
    app = fleet.add_app("alarms")
    app.report()  # compiles it: a name that is announced just before SIGKILL may never be sent
    set_trigger(fleet, "cpu", app.selector, "--when", "exit!=0", "--fleet-limit", 1)
    wait_for_states(fleet, "armed")
    app.report()
    app.process.kill()
    (firing,) = wait_for_firings(fleet, "incomplete")
    assert firing["condition"] == "exit!=0" and has_lead_up(fleet, firing["capture"])


def test_heaps_need_consent_take_turns_obey_the_host_and_are_named(fleet, tmp_path):
    log = tmp_path / "hooks"
    hooks = ("--drain-hook", f"echo drain >>{log}", "--resume-hook", f"echo resume >>{log}")
    fleet.add_agent("web-1", *hooks)
    fleet.add_agent("web-2", *hooks)
    fleet.add_agent("web-3", "--allow-kinds", "cpu,alloc")
    app = fleet.add_app("leak")
    fleet.wait_for_processes(app.selector, 3)
    others = ("--when", "gc-pause>100s", "--when", "exception:Never")
    set_trigger(fleet, "alloc", f"{app.selector},host=web-1", *others, name="other")
    wait_for_states(fleet, "armed", name="other")

    words = ("trigger", "set", "alarm", "heap", app.selector, "--when=rss>1M", "--sustained=0")
    assert "fires on: 3 now" in fleet.run(*words, status=2, input="").stderr
    fleet.run(*words, "--yes")
    firings = wait_for_firings(fleet, "done", "done")
    assert "heap" in wait_for_states(fleet, "fired", "fired", "failed")[2]["reason"]
    assert "web-3" in fleet.run("trigger", "list").stdout
    assert log.read_text().split() == ["drain", "resume"] * 2
    for firing in firings:
        heap = fleet.report("heap", f"capture:{firing['capture']}", "--limit", 0)
        assert by_type(heap)[SUBSCRIBER]["count"] == 10
        assert not [name for name in by_type(heap) if name.startswith("UNKNOWN")]
        assert heap["trigger"]["condition"] == "rss>1M"
    assert len(captures(fleet)) == 2 and "trigger:alarm" in fleet.run("audit").stdout
    assert [target["state"] for target in show(fleet, "other")["targets"]] == ["armed"]


def test_a_dump_waits_for_its_turn_and_rm_calls_it_off(fleet, tmp_path):
    gate = tmp_path / "gate"
    hold = ("--drain-hook", f"until [ -e {gate} ]; do sleep 0.1; done", "--hook-timeout", "5m")
    fleet.add_agent("web-1", *hold)
    fleet.add_agent("web-2", *hold)
    app = fleet.add_app("idle")
    when = ("--when", "rss>1M", "--sustained", "0")
    set_trigger(fleet, "dump", app.selector, *when, "--dump-type", "mini", "--yes")
    try:
        (job,) = {firing["job"] for firing in wait_for_firings(fleet, "starting", "queued")}
        fleet.run("trigger", "rm", "alarm")
        fleet.wait_for_states(job, "starting", "cancelled")
    finally:
        gate.touch()
    fleet.wait_for_states(job, "done", "cancelled")
    (capture,) = captures(fleet)
    assert capture["sensitive"] and capture["trigger"]["condition"] == "rss>1M"
    wait_until(lambda: fleet.sql("SELECT count(cause) FROM run") == "0", "the causes to go")
