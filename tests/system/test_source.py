"""The cost of each source line, from both engines, in files and in stored captures."""

import contextlib
import csv
import shutil
import urllib.parse

import pytest
from dotnet import app_output, every_runtime, start_app
from kernel import warns
from native import SOURCES, build, split_debug, start_native
from product import ROOT, fleetprof, let_run, report
from recorder import start_recorder
from wraps import require_perf_event

APPS = ROOT / "tests/apps"
COMMIT_PAGE = "https://github.com/example/shop/blob/0123456789abcdef0123456789abcdef01234567"


def line_of(path, text):
    (number,) = [n for n, line in enumerate(path.read_text().splitlines(), 1) if text in line]
    return number


HOT = line_of(APPS / "HotLine.cs", "// hot")
COSTLY_CALL = line_of(APPS / "HotLine.cs", "// costly call")
FIRST_OF_MIX = line_of(APPS / "HotLine.cs", "long sum = 0")


def share(source, line):
    parts = [*source["rows"], *source["unlocated"]]
    assert sum(part["value"] for part in parts) == pytest.approx(source["inclusive"])
    return sum(row["value"] for row in source["rows"] if row["line"] == line) / source["inclusive"]


def place_in_top(table, name):
    (row,) = [row for row in table["rows"] if name in row["name"]]
    return row.get("file"), row.get("line")


@contextlib.contextmanager
def deployed(directory, scenario, runtime=10, pdb=True):
    """Runs a copy of the test app, which the test may change or remove."""
    shutil.copytree(app_output(), directory)
    if pdb is not True:
        (directory / "TestApp.pdb").unlink()
    if isinstance(pdb, bytes):
        (directory / "TestApp.pdb").write_bytes(pdb)
    with start_app(scenario, runtime=runtime, directory=directory) as app:
        yield app
    shutil.rmtree(directory)


def sample(app, path, *words, engine="kernel", then=lambda: None):
    if engine == "kernel":
        require_perf_event()
        words = ("--rate=999", *words)
    with start_recorder(path, f"--pid={app.pid}", *words, duration="2m", engine=engine) as recorder:
        assert recorder.process.stderr.readline().startswith(("recording", "keeping the last"))
        then()
        let_run(app, 0.4)
        recorder.process.terminate()
        recorder.finish()
    return path


@every_runtime
def test_the_hot_line_shows_once_the_build_is_gone(tmp_path, runtime):
    with deployed(tmp_path / "app", "hot-line", runtime) as app:
        kernel = sample(app, tmp_path / "kernel.nettrace")
        safe_points = sample(app, tmp_path / "runtime.nettrace", engine="runtime")

    mix = report("source", kernel, "--focus=HotLine.Mix")
    print(f".NET {runtime}: the hot line has {share(mix, HOT):.1%}")
    assert share(mix, HOT) >= 0.8
    hot = max(mix["rows"], key=lambda row: row["value"])
    assert (hot["file"], hot["link"]) == ("/src/HotLine.cs", f"{COMMIT_PAGE}/HotLine.cs#L{HOT}")
    assert warns(mix, "inlined code") and not warns(mix, "safe points")
    text = fleetprof("source", kernel, "--focus=HotLine.Mix").stdout
    (shown,) = [line for line in text.splitlines() if line.endswith("// hot")]
    assert shown.split()[5] == str(HOT)

    for path in kernel, safe_points:
        caller = report("source", path, "--focus=HotLine.Run")
        assert share(caller, COSTLY_CALL) >= 0.8
        assert caller["exclusive"] < caller["inclusive"] / 2
        assert warns(caller, "only at safe points") == (path == safe_points)
        table = report("top", path, "--limit=0")
        assert place_in_top(table, "HotLine.Mix") == ("/src/HotLine.cs", FIRST_OF_MIX)
        (row,) = [row for row in table["rows"] if row["name"] == caller["focus"]]
        assert caller["inclusive"] == pytest.approx(row["inclusive"])


def test_cuts_of_a_ring_have_lines(tmp_path):
    with deployed(tmp_path / "app", "hot-line") as app:
        cuts = [
            sample(app, tmp_path / f"{engine}.nettrace", "--ring=16M", engine=engine)
            for engine in ("kernel", "runtime")
        ]
    for cut in cuts:
        assert share(report("source", cut, "--focus=HotLine.Run"), COSTLY_CALL) >= 0.8


@pytest.mark.parametrize("engine", ["kernel", "runtime"])
def test_a_cut_has_the_lines_of_code_that_was_compiled_while_the_ring_waited(tmp_path, engine):
    with deployed(tmp_path / "app", "hot-line-on-report") as app:
        cut = sample(app, tmp_path / "cut.nettrace", "--ring=16M", engine=engine, then=app.report)
    assert share(report("source", cut, "--focus=HotLine.Run"), COSTLY_CALL) >= 0.8


def test_only_an_admin_reads_the_text_in_a_stored_capture(fleet, tmp_path):
    with deployed(tmp_path / "app", "hot-line") as app:
        trace = sample(app, tmp_path / "whole.nettrace")
    source = "capture:" + fleet.report("import", trace)["captures"][0]["id"]
    parts = f"/api/v1/profiles?source={source}&read=" + urllib.parse.quote('{"lines":true}')
    for token in fleet.token, fleet.new_token("viewer"), fleet.new_token("ci"):
        mix = fleet.report("source", source, "--focus=HotLine.Mix", token=token)
        assert share(mix, HOT) >= 0.8
        assert ("text" in mix["files"][0]) == (token == fleet.token)
        status, content = fleet.http("GET", parts, token=token)
        assert (status, b"// hot" in content) == (200, token == fleet.token)
    words = ("source", source, "--focus=HotLine.Mix", f"--source-root={APPS}")
    assert "// hot" in fleet.run(*words, token=token).stdout


def test_a_pdb_of_another_build_is_refused_and_the_right_one_serves_later(tmp_path):
    right = app_output() / "TestApp.pdb"
    content = bytearray(right.read_bytes())
    stream = content.index(b"#Pdb")  # its name follows its offset and size, and its id comes first
    content[int.from_bytes(content[stream - 8 : stream - 4], "little")] ^= 1
    with deployed(tmp_path / "app", "spin", pdb=bytes(content)) as app:
        trace = sample(app, tmp_path / "spin.nettrace")

    refused = report("source", trace, "--focus=Work.Burn")
    assert refused["rows"] == [] and warns(refused, "100% of the method's cost has no line")
    assert "no usable PDB" in refused["unlocated"][0]["reason"]
    table = fleetprof("source", trace, "--focus=Work.Burn", "--csv").stdout.splitlines()
    assert "no usable PDB" in next(csv.DictReader(table))["reason"]
    framework = report("source", trace, "--focus=Thread.StartCallback")
    assert "precompiled" in framework["unlocated"][0]["reason"]

    def with_root(root):
        env = {"FLEETPROF_SYMBOL_PATH": right.parent}
        return report("source", trace, "--focus=Work.Burn", f"--source-root={root}", env=env)

    exact = with_root(APPS)
    assert exact["rows"] and not warns(exact, "differs")
    (file,) = exact["files"]
    lines = (APPS / "Work.cs").read_text().splitlines()
    assert file["text"] == lines[file["first_line"] - 1 : file["last_line"]]
    assert warns(with_root(tmp_path), "found no end of the path /src/Work.cs")
    (tmp_path / "Work.cs").write_text("\n".join(["// a new line", *lines]))
    assert warns(with_root(tmp_path), "differs from the file that was compiled")
    (tmp_path / "checkout").mkdir()
    (tmp_path / "checkout/src").symlink_to(APPS)
    assert "text" not in with_root(tmp_path / "checkout")["files"][0]
    assert with_root(tmp_path / "checkout/src")["files"][0]["text"] == file["text"]


def test_native_lines_come_from_dwarf(tmp_path):
    built, program = build("hot_line.c"), tmp_path / "hot_line"
    split_debug(built, program, tmp_path / "hot_line.debug", link=True)
    with start_native(program) as app:
        attached = sample(app, tmp_path / "attached.nettrace")
    launched = tmp_path / "launched.nettrace"
    fleetprof("record", "cpu", "--rate=999", "-o", launched, "--", built, 30_000_000)

    text = SOURCES / "hot_line.c"
    for path in attached, launched:
        mix = report("source", path, "--focus=!mix", f"--source-root={SOURCES}")
        assert share(mix, line_of(text, "// hot")) >= 0.8
        assert any("// hot" in line for line in mix["files"][0]["text"])
        assert warns(mix, "no checksum")
        file, line = place_in_top(report("top", path), "!mix")
        assert file.endswith("native/hot_line.c")
        assert line_of(text, "void mix") <= line <= line_of(text, "long value = sink")
    assert (
        share(report("source", attached, "--focus=hot_line!run"), line_of(text, "// call")) > 0.99
    )


def test_stored_captures_are_named_by_a_later_upload(fleet, tmp_path):
    with deployed(tmp_path / "app", "hot-line", pdb=False) as app:
        trace = sample(app, tmp_path / "bare.nettrace")
    fresh, expired = (
        "capture:" + fleet.report("import", trace, *options)["captures"][0]["id"]
        for options in ([], ["--time=10d"])
    )
    bare = fleet.report("source", fresh, "--focus=HotLine.Mix")
    assert bare["unlocated"][0]["reason"].startswith("no PDB: ")

    fleet.run("symbols", "upload", app_output() / "TestApp.pdb")
    named = fleet.report("source", fresh, "--focus=HotLine.Mix")
    assert share(named, HOT) >= 0.8 and named["files"][0]["text_from"] == "embedded"
    viewer = fleet.new_token("viewer")
    for source in fresh, expired:
        (file,) = fleet.report("source", source, "--focus=HotLine.Mix", token=viewer)["files"]
        assert "text" not in file
        table = fleet.report("top", source)
        assert place_in_top(table, "HotLine.Mix") == ("/src/HotLine.cs", FIRST_OF_MIX)
    old = fleet.report("source", expired, "--focus=HotLine.Mix")
    assert "only in a capture's file" in old["unlocated"][0]["reason"]

    query = f"source={fresh}&focus=HotLine.Mix&source-root={APPS}"
    status, problem = fleet.http("GET", f"/api/v1/views/source?{query}")
    assert status == 400 and "source-root" in problem["detail"]
