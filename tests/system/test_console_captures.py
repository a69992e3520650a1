"""The web console's pages for taking, finding, reading and importing captures."""

from console import run_in_browser
from dotnet import STEADY
from heaps import leak
from product import wait_until


def add_listed_app(fleet, *scenario):
    app = fleet.add_app(*scenario, env=STEADY)
    fleet.wait_for_processes(app.selector)
    return app


def test_taking_captures(fleet):
    fleet.add_agent("web-1")
    busy, leaking = add_listed_app(fleet, "hot-line"), add_listed_app(fleet, "leak", 2000)
    fleet.run("capture", "heap", leaking.selector)
    leak(leaking)
    facts = {"busy": busy.selector, "busyPid": busy.pid, "leaking": leaking.selector}
    run_in_browser(fleet, "capturing.test.js", **facts)


def capture_on_an_exception(fleet):
    """A timeline with collections, compilations, exceptions, counters and a trigger."""
    fleet.add_agent("web-1")
    app = add_listed_app(fleet, "planted-churn")
    options = ["--stop-on=exception:TimeoutException", "--interval=100ms", "--after=1s"]
    job = fleet.report("capture", "timeline", app.selector, "--detach", *options)["job"]
    wait_until(lambda: fleet.targets(job)[0]["state"] == "waiting", "the capture to be armed")
    app.report()
    return fleet.wait_for_states(job, "done")[0]["id"]


def test_reading_and_importing_captures(fleet, tmp_path):
    fired = capture_on_an_exception(fleet)
    trace = tmp_path / "old.nettrace"
    fleet.run("get", fired, "-o", trace)
    expired = fleet.report("import", trace, "--time=10d")["captures"][0]["id"]
    facts = {"fired": fired, "expired": expired, "viewer": fleet.new_token("viewer")}
    run_in_browser(fleet, "captures.test.js", scratch=tmp_path, **facts)
