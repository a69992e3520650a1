"""config export and config apply."""

import re

from fleet import Fleet, unique_service
from product import ROOT

EXAMPLE = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/configuration.md").read_text(), re.S)[1]


def apply(fleet, content, *options, **run_options):
    return fleet.run("config", "apply", "-", *options, input=content, **run_options)


def changes(fleet, text, *options):
    done = fleet.report("config", "apply", "-", *options, input=text)
    return {f"{row['section']}.{row['name']}": row["change"] for row in done["changes"]}


def exported(fleet):
    return fleet.run("config", "export").stdout


def test_the_manuals_example_applies_once(fleet):
    names = "presets.fine schedules.always schedules.nightly triggers.stalls retention.orders"
    created, empty = dict.fromkeys(names.split(), "created"), exported(fleet)
    assert changes(fleet, EXAMPLE, "--dry-run") == created
    assert exported(fleet) == empty
    assert changes(fleet, EXAMPLE) == created
    nightly = fleet.report("schedule", "show", "nightly")
    assert (nightly["settings"]["rate"], nightly["max_targets"]) == ("499", 5)

    audited = fleet.sql("SELECT count(*) FROM audit")
    assert "Nothing differs" in apply(fleet, EXAMPLE, "--prune").stdout
    assert changes(fleet, exported(fleet), "--prune") == {}
    assert fleet.sql("SELECT count(*) FROM audit") == audited
    assert fleet.report("schedule", "show", "nightly")["set_at"] == nightly["set_at"]

    saved_on_windows = EXAMPLE.replace("\n", "\r\n").encode("utf-16")
    assert b"Nothing differs" in apply(fleet, saved_on_windows, text=False).stdout
    edited = EXAMPLE.replace("rate: 499", "rate: 199").replace("fleet_limit", "fleet-limit")
    assert changes(fleet, edited) == {"presets.fine": "changed", "schedules.nightly": "changed"}


def test_an_export_makes_another_deployment_the_same(fleet, database, tmp_path, cleanup):
    some = f"service={unique_service()}"
    hook = ("--webhook", "http://127.0.0.1:9/secret")
    for words in (
        ("preset", "set", "mine", "events", "--provider", "A:0x1:4:k=v", "--provider", "B"),
        ("schedule", "set", "a", "gc", some, "--every=1h", "--label", "version=1.10"),
        ("schedule", "set", "b", "cpu", some, "--cron=*/5 * * * *", "--label", "x=null"),
        ("schedule", "set", "c", "wall", some, "--continuous", "--watch=previous-version", *hook),
        ("schedule", "set", "d", "heap", some, "--every=1d", "--label", "y=名: #'", "--yes"),
        ("trigger", "set", "t", "cpu", some, "--when=exception:a: b", "--expires=1d", "--count=2"),
        ("trigger", "set", "u", "dump", some, "--when=rss>2G", "--fleet-limit=1", "--yes"),
        ("retention", "set", "law", "{}", "--profiles=400d", "--ceiling"),
        ("retention", "set", "r", some, "--artefacts=forever", "--keep-last=3", "--max-bytes=1G"),
    ):
        fleet.run(*words)
    first = fleet.run("config", "export")
    assert "schedules.c has a webhook" in first.stderr

    (tmp_path / "other").mkdir()
    other = Fleet(database, tmp_path / "other", cleanup)
    refusal = apply(other, first.stdout, status=2).stderr
    assert "schedules.d would pause" in refusal and "triggers.u would pause" in refusal
    assert other.http("PUT", "/api/v1/config", fleet.report("config", "export"))[0] == 409
    apply(other, first.stdout, "--yes")
    assert exported(other) == first.stdout
    assert "/secret" not in other.run("audit", "--json").stdout
    fleet.run("config", "export", token=fleet.new_token("ci"), status=1)


def test_a_faulty_file_changes_nothing_and_names_the_place(fleet):
    before = exported(fleet)
    good = "presets:\n  fine: {kind: cpu}\n"
    bomb = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))
    for text, complaint in (
        (good + "schedules:\n  s: {kind: fine, selector: a=b, every: soon}", "schedules.s"),
        (good + "schedules:\n  s:\n    cron: */5 * * * *\n", "line 5"),
        (good + "schedules:\n  s:\n    selector: {}\n", "put it in quotes"),
        (good + "schedule: {}", "'schedule'"),
        (good + "schedules: [a]", "must map names"),
        (good + "  fine: {kind: gc}", "line 3, column 3: 'fine' is there twice"),
        (good + "\tb: c", "indent with spaces"),
        (good + "  a/../b: {kind: gc}", "presets.a/../b"),
        (good + "---\n" + good, "second document"),
        (good + "retention:\n  r: {selector: a=b, keep-last: many}", "'many' is not a whole"),
        (good + "retention:\n  r: {selector: a=b, profiles: }", "'profiles' has no value"),
        (good + "triggers:\n  t: {kind: cpu, selector: a=b, when: gen2-gc, expires: 1d}", "zone"),
        (good + '  "a\\0b": {kind: gc}', "the name has a NUL"),
        ("# nothing\n", "none of the sections"),
        ("[" * 100000, "nested too deeply"),
        (bomb, "too large"),
    ):
        assert complaint in apply(fleet, text, status=2).stderr
    assert exported(fleet) == before


def test_retention_is_judged_whole_and_pruning_keeps_to_its_sections(fleet):
    rules = "retention:\n  default: {artefacts: 1d, profiles: 1d}\n"
    long = "{selector: service=orders, artefacts: 60d, profiles: 60d}"
    fleet.run("preset", "set", "kept", "cpu")
    apply(fleet, f"{rules}  old: {long}")
    capture = fleet.import_stacks("main;a 1\n", "--time", "10d", service="orders")

    renamed = changes(fleet, f"{rules}  new: {long}", "--prune")
    assert renamed == {"retention.old": "removed", "retention.new": "created"}
    assert fleet.report("top", f"capture:{capture}")["total"] == 1
    assert "would delete 1 capture" in apply(fleet, rules, "--prune", status=2).stderr
    assert fleet.report("top", f"capture:{capture}")["total"] == 1
    assert changes(fleet, rules, "--prune", "--yes") == {"retention.new": "removed"}
    assert fleet.report("captures")["captures"] == []
    left = fleet.report("config", "export")
    assert (set(left["presets"]), set(left["retention"])) == (
        {"kept"},
        {"default", "heaps", "dumps"},
    )
