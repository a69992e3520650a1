"""Saved and built-in presets, in the CLI and the API."""

from dotnet import start_app
from product import fleetprof, report


def planned(fleet, *words, **options):
    job = fleet.report("capture", *words, "--dry-run", **options)
    return job["kind"], job["settings"]


def test_a_saved_preset_stands_for_a_kind_everywhere(fleet, tmp_path):
    fleet.add_agent("web-1")
    app = fleet.add_app("light")
    fleet.wait_for_processes(app.selector)
    fleet.run("preset", "set", "short", "cpu", "--duration", "9s")
    words = ("--duration", "1s", "--engine", "runtime", "--provider", "Mine")
    fleet.run("preset", "set", "short", "cpu", *words, "--description", "a 'quick' look; ü")
    saved = fleet.report("preset", "list")["presets"][-1]
    assert (saved["name"], saved["description"]) == ("short", "a 'quick' look; ü")

    job = fleet.report("capture", "short", app.selector)
    assert (job["kind"], job["settings"]["duration"], job["done"]) == ("cpu", "1s", 1)
    _, settings = planned(fleet, "short", app.selector, "--duration", "2s", "--provider", "Yours")
    assert (settings["duration"], settings["engine"]) == ("2s", "runtime")
    assert "Mine" in str(settings["provider"]) and "Yours" in str(settings["provider"])
    fleet.run("record", "short", "--pid", app.pid, "-o", tmp_path / "out.nettrace")
    assert report("info", tmp_path / "out.nettrace")["settings"]["duration"] == "1s"

    body = {"kind": "short", "selector": app.selector, "options": {"duration": "3s"}}
    status, job = fleet.http("POST", "/api/v1/jobs", {**body, "dry_run": True})
    assert (status, job["kind"], job["settings"]["duration"]) == (200, "cpu", "3s")
    assert job["settings"]["engine"] == "runtime"

    fleet.run("schedule", "set", "yearly", "short", app.selector, "--cron", "@yearly")
    fleet.run("preset", "rm", "short")
    assert fleet.report("schedule", "show", "yearly")["settings"]["duration"] == "1s"
    assert "kind or preset" in fleet.run("capture", "short", app.selector, status=2).stderr
    assert fleet.http("POST", "/api/v1/jobs", body)[0] == 400
    assert "preset.rm" in fleet.run("audit").stdout


def test_what_is_refused(fleet):
    for words, status, complaint in [
        (("set", "cpu", "gc"), 2, "name of a kind"),
        (("set", "core-pinned", "gc"), 2, "built-in"),
        (("set", "x", "gc", "--rate", "5"), 2, "takes no --rate"),
        (("set", "x", "cpu", "--duration", "0"), 2, "--duration"),
        (("set", "a b", "cpu"), 2, "name"),
        (("set", "x", "gpu"), 2, "the kinds are"),
        (("rm", "core-pinned"), 2, "built in"),
        (("rm", "x"), 1, "no preset 'x'"),
    ]:
        assert complaint in fleet.run("preset", *words, status=status).stderr
    bad = {"kind": "cpu", "options": {"buffer": "0"}}
    assert fleet.http("PUT", "/api/v1/presets/x", bad)[0] == 400
    assert fleet.http("PUT", "/api/v1/presets/gc", {"kind": "cpu"})[0] == 400

    viewer = fleet.new_token("viewer", "--allow-capture", "service=x")
    assert fleet.http("PUT", "/api/v1/presets/x", {"kind": "cpu"}, viewer)[0] == 403
    job = {"kind": "memory-growing", "selector": "service=x"}
    assert (
        "only an admin may take a heap"
        in fleet.http("POST", "/api/v1/jobs", job, viewer)[1]["detail"]
    )


def test_built_in_presets_are_valid_explained_and_need_no_collector(fleet, tmp_path):
    presets = report("preset", "list")["presets"]
    assert presets == fleet.report("preset", "list")["presets"]
    symptoms = {"memory-growing", "core-pinned", "slow-requests", "long-gc-pauses"}
    assert symptoms <= {preset["name"] for preset in presets}
    help_text = " ".join(fleetprof("capture", "--help").stdout.split())
    for preset in presets:
        assert f"{preset['name']} {preset['description']}" in help_text
        copy = fleet.report("preset", "set", "copy", preset["name"])
        assert (copy["kind"], copy["options"]) == (preset["kind"], preset["options"])

    assert "did you mean 'core-pinned'" in fleetprof("capture", "core-pined", "{}", status=2).stderr
    with start_app("spin") as app:
        where = ("--pid", app.pid, "-o", tmp_path / "out.nettrace")
        assert "Work.Burn" in fleetprof("record", "core-pinned", "--duration", "1s", *where).stdout
