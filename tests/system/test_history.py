"""Baselines, notes, labels and search."""

STACKS = "main;Orders.Price 30\nmain;Orders.Tax 10\n"


def total(fleet, source, *options):
    return fleet.report("top", source, *options)["total"]


def ids(fleet, *words):
    return [capture["id"] for capture in fleet.report("captures", *words)["captures"]]


def test_a_baseline_is_frozen_and_outlives_its_captures(timed_fleet, clock, tmp_path):
    fleet = timed_fleet
    ci, viewer = fleet.new_token("ci"), fleet.new_token("viewer")
    first = fleet.import_stacks(STACKS, service="orders")
    fleet.run("baseline", "set", "v1", "service=orders", token=viewer, status=1)
    for _ in range(2):
        assert fleet.report("baseline", "set", "v1", "service=orders", token=ci)["captures"] == 1

    fleet.import_stacks("main;Orders.Price 5\n", service="orders")
    refused = fleet.run("baseline", "set", "v1", "service=orders", status=1)
    assert "--replace" in refused.stderr
    assert total(fleet, "baseline:v1", "--raw") == 40
    assert "keeps its own copy" in fleet.run("rm", first, "--yes").stderr

    fleet.run("baseline", "set", "copy", "baseline:v1")
    assert fleet.report("baseline", "set", "v1", "service=orders", "--replace")["replaced"]
    (tmp_path / "runs").mkdir()
    for name in "ab":
        (tmp_path / "runs" / name).write_text(STACKS)
    (tmp_path / "runs" / "README").write_text("These are good runs.\n")
    assert "skipped a file" in fleet.run("baseline", "set", "files", tmp_path / "runs").stderr

    clock.advance(days=400)
    fleet.run("retention", "run")
    assert ids(fleet) == fleet.stored_files() == []
    assert [total(fleet, f"baseline:{name}") for name in ("copy", "v1", "files")] == [40, 5, 80]
    fleet.run("info", "baseline:copy")
    fleet.run("export", "baseline:copy", "--format", "speedscope", "-o", tmp_path / "out.json")
    assert "no raw names" in fleet.run("top", "baseline:copy", "--raw", status=1).stderr

    assert "--yes" in fleet.run("baseline", "rm", "v1", status=2).stderr
    fleet.run("baseline", "rm", "v1", "--yes")
    assert [row["name"] for row in fleet.report("baseline", "list")["baselines"]] == [
        "copy",
        "files",
    ]
    assert "no baseline 'v1'" in fleet.run("top", "baseline:v1", status=1).stderr


def test_repeating_a_baseline_of_files_imports_nothing(timed_fleet, clock, tmp_path):
    fleet, runs = timed_fleet, tmp_path / "runs"
    runs.mkdir()
    for name in "ab":
        (runs / name).write_text(STACKS)
    for options in ((), (), ("--replace",)):
        answer = fleet.report("baseline", "set", "files", runs, *options)
        assert (answer["captures"], answer["replaced"], len(ids(fleet))) == (2, False, 2)
    for _ in range(2):
        assert fleet.report("baseline", "set", "piped", "-", input=STACKS)["captures"] == 1
    assert len(ids(fleet)) == 3

    clock.advance(days=400)
    assert fleet.report("baseline", "set", "files", runs)["captures"] == 2
    (runs / "b").unlink()
    assert "--replace" in fleet.run("baseline", "set", "files", runs, status=1).stderr
    assert ids(fleet) == []
    assert fleet.report("baseline", "set", "files", runs, "--replace")["replaced"]
    assert total(fleet, "baseline:files") == 40


def test_a_selector_reads_one_engine(fleet):
    def add(weight, **labels):
        return fleet.import_stacks(f"main {weight}\n", service="orders", **labels)

    add(1, engine="runtime")
    add(10, engine="kernel")
    add(100)
    top = fleet.report("top", "service=orders")
    assert (top["total"], top["source"]["engine"]) == (110, "kernel")
    assert "add engine=runtime to the selector" in top["warnings"][0]
    add(1000, engine="runtime")
    add(10000, engine="kernel")
    add(100000, engine="runtime")
    assert total(fleet, "service=orders") == 101101
    assert total(fleet, "service=orders,engine=kernel") == 10010
    for both in (['engine=~".*"'], ["service=orders", "--by", "engine"]):
        top = fleet.report("top", *both)
        assert top["total"] == 111111 and "differ in engine" in " ".join(top["warnings"])
    said = fleet.run("diff", "service=orders", "engine=kernel").stderr
    assert "engine is runtime in base and kernel in test, so they measure different" in said


def test_two_engines_on_one_process_count_once(fleet):
    for engine, seconds in (("runtime", 15), ("kernel", 60)):
        stacks = f"main {seconds}\n"
        capture = fleet.import_stacks(stacks, "--time=5m", host="h", pid="1", engine=engine)
        fleet.sql(f"UPDATE capture SET duration_ms = {seconds * 1000} WHERE id = '{capture}'")
    top = fleet.report("top", 'engine=~".*"')
    assert top["total"] == 60 and "overlapped" in top["warnings"][0]


def test_notes_labels_and_search(fleet):
    old = fleet.import_stacks(STACKS, "--time", "3d", service="orders", version="1")
    new = fleet.import_stacks("main;Orders.Price 1\n", service="orders", version="2")
    web = fleet.import_stacks("main;Orders.Tax 1\n", service="web")

    fleet.run("note", old, "before the \x1b[31mfix")
    listed = fleet.run("captures", "version=1").stdout
    assert "before the" in listed and "\x1b" not in listed
    assert fleet.report("note", old, "")["note"] is None
    fleet.run("note", "0" * 20, "text", status=1)

    names = {row["name"]: row for row in fleet.report("labels")["labels"]}
    assert (names["service"]["values"], names["version"]["captures"]) == (2, 2)
    assert fleet.report("labels", "version", "service=~ord.*", "--since", "1d")["values"] == [
        {"value": "2", "captures": 1}
    ]
    assert "version" not in fleet.run("labels", "service=web", "--csv").stdout
    assert "position" in fleet.run("labels", "version", "service=", status=2).stderr

    assert "after its end" in fleet.run("captures", "--since=1d", "--until=4d", status=2).stderr

    assert ids(fleet, "--contains", "Tax") == [web, old]
    assert ids(fleet, "service=orders", "--contains", "Orders.") == [new, old]
    assert ids(fleet, "--contains", "%") == []
    page = fleet.http("GET", "/api/v1/captures?contains=Tax&limit=1")[1]
    cursor = page["next_cursor"].replace(" ", "%20")
    rest = fleet.http("GET", f"/api/v1/captures?contains=Tax&limit=1&cursor={cursor}")[1]
    assert ([row["id"] for row in rest["captures"]], rest["next_cursor"]) == ([old], None)
