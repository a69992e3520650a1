"""What the console asks before a capture, and the lanes that it draws afterwards."""

from dotnet import STEADY, start_app
from product import fleetprof, report


def test_kinds_list_their_options_and_a_plan_says_its_cost(fleet):
    status, answer = fleet.http("GET", "/api/v1/kinds", token=fleet.new_token("viewer"))
    kinds = {kind["name"]: kind for kind in answer["kinds"]}
    options = {name: {o["name"]: o for o in kind["options"]} for name, kind in kinds.items()}
    assert status == 200 and kinds["heap"]["pauses"] and not kinds["cpu"]["pauses"]
    assert "rate" in options["cpu"] and "rate" not in options["gc"]
    assert options["cpu"]["provider"]["repeats"] and options["cpu"]["manual"]["value"] is None
    assert options["cpu"]["engine"]["choices"] == ["auto", "kernel", "runtime"]

    fleet.add_agent("web-1")
    app = fleet.add_app("idle")
    fleet.wait_for_processes(app.selector)

    def plan(kind, **given):
        body = {"kind": kind, "selector": app.selector, "options": given, "dry_run": True}
        status, answer = fleet.http("POST", "/api/v1/jobs", body)
        assert status == 200, answer
        return answer["pauses"], " ".join(answer["cost"])

    pauses, cost = plan("cpu", engine="kernel", rate="49")
    assert not pauses and "49 times a second" in cost and "millisecond" not in cost
    assert "stops the process about once a millisecond" in plan("cpu", engine="runtime")[1]
    pauses, cost = plan("memory-growing")
    assert pauses and cost.startswith("Stops the process")


def test_lanes_account_for_each_threads_time(tmp_path):
    path = tmp_path / "wall.nettrace"
    with start_app("blocked", 4, env=STEADY) as app:
        fleetprof("record", "wall", f"--pid={app.pid}", "--duration=2s", "-o", path)
    drawn = report("timeline", path, "--lanes=50", "--limit=0")
    threads = {row["tid"]: row for row in report("timeline", path, "--limit=0")["threads"]}
    assert {lane["tid"] for lane in drawn["lanes"]} == set(threads)

    spinner = drawn["lanes"][0]
    assert spinner["running_ms"] == threads[spinner["tid"]]["running_ms"]
    assert any("Work.Burn" in drawn["methods"][run[4]] for run in spinner["runs"])
    slice_ms = (drawn["to_ms"] - drawn["from_ms"]) / 50
    running_ms = sum(length * share / 100 * slice_ms for _, length, share, *_ in spinner["runs"])
    assert 0.8 * spinner["running_ms"] <= running_ms <= spinner["running_ms"] + slice_ms

    part = report("timeline", path, "--lanes=10", "--from-offset=500ms", "--to-offset=1s")
    assert (part["from_ms"], part["to_ms"]) == (500, 1000)
    assert all(first + length <= 10 for lane in part["lanes"] for first, length, *_ in lane["runs"])
    assert str(spinner["tid"]) in fleetprof("timeline", path, "--lanes=50").stdout
    assert "--lanes" in fleetprof("timeline", path, "--lanes=0", status=2).stderr
