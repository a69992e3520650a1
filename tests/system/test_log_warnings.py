"""What reading ILogger costs, and what it takes from other readers."""

import signal

from product import fleetprof, report
from recorder import start_recorder
from troubled import armed, await_looks, troubled_site

COST, LOSS = "a quarter of its throughput", "later log messages are missing"


def test_a_fleet_warns_of_the_cost_and_of_a_silenced_timeline(fleet):
    fleet.add_agent("web-1")
    app = fleet.add_app("idle")
    fleet.wait_for_processes(app.selector)
    for condition in ("exception:log:", " LOG:x"):
        standing = fleet.run("trigger", "set", "t", "gc", "service=none", f"--when={condition}")
        plan = fleet.run("capture", "gc", app.selector, f"--stop-on={condition}", "--dry-run")
        assert [COST in done.stderr for done in (standing, plan)] == ["LOG" in condition] * 2

    def start(kind, *words):
        return fleet.report("capture", kind, app.selector, "--detach", "--duration=5m", *words)

    timelines = [
        start("timeline", f"--engine={engine}", *ring)["job"]
        for engine, ring in (("runtime", ()), ("runtime", ("--ring=4M",)), ("auto", ()))
    ]
    for job, state in zip(timelines, ("recording", "waiting", "recording"), strict=True):
        fleet.wait_for_states(job, state)
    reader = start("gc", "--start-on=log:never")
    assert COST in reader["warnings"][0]
    fleet.run("job", "stop", reader["job"])
    fleet.wait_for_states(reader["job"], "cancelled")
    for job in timelines:
        fleet.run("job", "stop", job)
        fleet.wait_for_states(job, "done")
        assert LOSS in fleet.run("info", f"job:{job}").stderr


def test_a_timeline_notices_another_tool_that_leaves(tmp_path):
    path = tmp_path / "timeline.nettrace"
    with troubled_site() as site:
        with start_recorder(path, "--pid", site.pid, kind="timeline", duration="5m") as timeline:
            assert "recording" in timeline.process.stderr.readline()
            with armed(tmp_path / "other.nettrace", site.pid, ["log:other"]) as other:
                other.hear(COST)
                await_looks(timeline.process.pid, 2)
                site.do("log other")
                other.finish()
            await_looks(timeline.process.pid, 1)
            timeline.process.send_signal(signal.SIGINT)
            timeline.finish()
        assert LOSS in str(report("info", path)["warnings"])

        fleetprof("record", "timeline", "--pid", site.pid, "--duration=1s", "-o", path)
    quiet = report("exceptions", path)
    assert quiet["total"] == 0 and not [w for w in quiet["warnings"] if "sure to" in w or LOSS in w]
