"""Heap snapshots in files: their counts, owners and growth."""

import csv
import gzip
import io
import json
import re
import subprocess
import xml.etree.ElementTree as ET

import pytest
from dotnet import RUNTIMES, every_runtime, start_app
from heaps import (
    EVENT,
    SUBSCRIBER,
    by_type,
    counted_by_microsoft,
    dotnet_gcdump,
    leak,
    snapshot,
    types,
)
from pausing import MARKER
from product import AGENT, CLI, ROOT, environment, fleetprof, report, wait_until

LINK = "TestApp.Link"


@pytest.fixture(scope="module")
def leaking(tmp_path_factory):
    """Three snapshots of a process, which leaks 5,000 subscribers after each."""
    directory = tmp_path_factory.mktemp("leaking")
    with start_app("leak", 5000) as app:
        for number in range(3):
            snapshot(app, directory / f"{number}.gcdump")
            leak(app)
    return sorted(directory.iterdir())


@pytest.fixture(scope="module", params=RUNTIMES)
def rooted(request, tmp_path_factory):
    with start_app("roots", runtime=request.param) as app:
        return snapshot(app, tmp_path_factory.mktemp("rooted") / "app.gcdump")


def path_of(source, name, *options):
    (only,) = report("roots", source, "--type", name, *options)["paths"]
    return only["path"]


@pytest.mark.parametrize("server", [0, 1])
@every_runtime
def test_planted_counts_are_exact_here_and_in_microsofts_report(tmp_path, runtime, server):
    path = tmp_path / "app.gcdump"
    with start_app("held", 54321, runtime=runtime, env={"DOTNET_gcServer": server}) as app:
        heap = report("record", "heap", "--pid", app.pid, "-o", path)
        assert app.responds()
    rows = by_type(heap)
    assert (heap["complete"], heap["warnings"]) == (True, [])
    assert [rows[MARKER][key] for key in ("count", "bytes", "retained")] == [
        54321,
        54321 * 24,
        54321 * 24,
    ]
    assert rows[MARKER + "[]"]["retained"] == 24 + 54321 * (8 + 24)
    assert counted_by_microsoft(path)[MARKER] == 54321
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_of_dotnet_gcdump_compares_with_ours_without_a_change(tmp_path):
    theirs = tmp_path / "theirs.gcdump"
    with start_app("leak") as app:
        leak(app)
        snapshot(app, tmp_path / "first")  # for which the runtime allocates a little
        dotnet_gcdump("collect", "--process-id", app.pid, "--output", theirs, app=app)
        ours = snapshot(app, tmp_path / "ours.gcdump")
    assert types(theirs)[SUBSCRIBER]["count"] == types(ours)[SUBSCRIBER]["count"] == 5010
    assert set(types(theirs, "--exclude", "[finalizer")) <= set(types(ours))
    assert report("diff", theirs, ours, "--gate", "--thresholds-only")["gate"] == "passed"
    _, field, *rest = path_of(theirs, "Subscriber")
    assert field.endswith(".PriceChanged]") and rest == path_of(ours, "Subscriber")[2:]
    said = fleetprof("heap", theirs, "--generation", 2, status=2).stderr
    assert "does not record generations" in said


def test_a_leaked_event_handler_is_the_first_row_of_the_diff_with_its_field(leaking):
    first = report("diff", leaking[0], leaking[1])["rows"][0]
    assert (first["name"], first["count_delta"]) == (SUBSCRIBER, 5000)
    assert (first["exclusive_delta"], first["delta"]) == (5000 * 24, 5000 * (24 + 1024))
    assert first["path"][:2] == ["[static vars]", EVENT] and first["path"][-1] == SUBSCRIBER
    assert EVENT in fleetprof("diff", leaking[0], leaking[1]).stdout
    assert "PriceChanged" in fleetprof("diff", *leaking[:2], "--format", "markdown").stdout
    row = next(csv.DictReader(io.StringIO(fleetprof("diff", *leaking[:2], "--csv").stdout)))
    assert EVENT in row["path"].split(";")

    counted = report("diff", leaking[0], leaking[1], "--metric", "count")["rows"][0]
    assert (counted["name"], counted["base"], counted["test"]) == (SUBSCRIBER, 10, 5010)


def test_a_gate_fails_on_growth_and_needs_enough_runs(leaking):
    before, after = leaking[:2]
    judged = ("--gate", "--thresholds-only")
    fleetprof("diff", before, after, "--gate", status=4)
    fleetprof("diff", after, before, *judged)
    fleetprof("diff", before, after, *judged, "--min", "1G")
    suite = ET.fromstring(
        fleetprof("diff", before, after, *judged, "--format=junit", status=3).stdout
    )
    assert EVENT in suite.find(f".//testcase[@name='{SUBSCRIBER}']/failure").text


def test_a_trend_ranks_what_keeps_growing(leaking):
    first = report("trend", leaking[0].parent)["rows"][0]
    assert (first["name"], first["count_growth"]) == (SUBSCRIBER, 10000)
    assert first["rising_percent"] == 100 and EVENT in first["path"]
    assert types(leaking[0].parent)[SUBSCRIBER]["count"] == 5010  # the mean


def test_stack_views_draw_the_spanning_tree(leaking, tmp_path):
    top = report("top", leaking[1], "--limit", 0)
    assert (top["unit"], top["warnings"]) == ("bytes", [])
    assert top["total"] == report("heap", leaking[1])["bytes"]
    inclusive = {row["name"]: row["inclusive"] for row in top["rows"]}
    assert inclusive[f"TestApp!{SUBSCRIBER}"] == 5010 * (24 + 1024) < inclusive[EVENT]
    assert EVENT in fleetprof("tree", leaking[1]).stdout
    fleetprof("flame", leaking[1], "--metric", "count", "-o", tmp_path / "heap.svg")
    assert "PriceChanged" in (tmp_path / "heap.svg").read_text()

    folded = types(leaking[1], "--fold", "System.Byte[]")[SUBSCRIBER]
    assert (folded["bytes"], folded["retained"]) == (5010 * (24 + 1024), None)
    assert "do not add up" in fleetprof("top", leaking[1], "--metric=retained", status=2).stderr


def test_each_kind_of_root_is_named(rooted):
    assert path_of(rooted, "Link") == ["[static vars]", "[static var s_chain]", LINK]
    assert path_of(rooted, "OnlyLocal") == ["[local vars]", "TestApp.OnlyLocal"]
    assert path_of(rooted, "PinnedByHandle")[:2] == ["[other roots]", "[pinning Handles]"]
    assert path_of(rooted, "TestApp.Badge")[-2:] == ["TestApp.Wearer", "TestApp.Badge"]
    assert "TestApp.OnlyWeak" not in types(rooted)
    assert types(rooted, "--include", "[not reachable") == {}
    assert path_of(rooted, "Link", "--priority", "[static vars]->-1e9")[0] == "[other roots]"

    chain = report("roots", rooted, "--type", LINK)
    assert (chain["objects"], chain["retained"]) == (1000, 24000)
    assert {row["type"]: row["count"] for row in chain["referrers"]}[LINK] == 999
    assert chain["referents"] == [{"type": LINK, "count": 999, "bytes": 999 * 24}]


def test_filters_choose_objects_and_instances_lead_to_their_roots(rooted):
    assert "TestApp.Bulky[]" in types(rooted, "--large") and LINK not in types(rooted, "--large")
    pinned = {name for name in types(rooted, "--pinned") if name.startswith("TestApp.")}
    assert pinned == {"TestApp.PinnedByHandle[]", "TestApp.PinnedForGood[]"}
    parts = [report("heap", rooted, "--generation", each) for each in (0, 1, 2, "loh", "poh")]
    frozen = report("heap", rooted, "--priority=[other->1e9;[frozen->1e9", "--include=[frozen")
    assert sum(part["objects"] for part in [*parts, frozen]) == report("heap", rooted)["objects"]

    links = report("heap", rooted, "--instances", "--type", "Link", "--limit", 3)["instances"]
    assert [link["retained"] for link in links] == [24000, 23976, 23952]
    head = report("roots", rooted, "--address", links[0]["address"])
    assert (head["objects"], head["paths"][0]["path"][1]) == (1, "[static var s_chain]")
    assert head["referents"] == [{"type": LINK, "count": 1, "bytes": 24}]


def test_misuse_is_explained(leaking):
    stacks = ROOT / "tests/fixtures/formats/shop.folded"
    for words, status, said in [
        (("roots", leaking[0]), 2, "either --type or --address"),
        (("roots", leaking[0], "--type", "System"), 2, "give more of the name"),
        (("roots", leaking[0], "--type", "Nonesuch"), 1, "no object's type contains"),
        (("roots", leaking[0], "--address", "0x10"), 1, "no object starts at"),
        (("tree", leaking[0], "--priority", "Cache"), 2, "PATTERN->NUMBER"),
        (("heap", stacks), 1, "is no heap snapshot"),
        (("diff", leaking[0], stacks), 1, "is no heap snapshot"),
        (("diff", stacks, leaking[0]), 1, "an earlier capture is not"),
    ]:
        assert said in fleetprof(*words, status=status).stderr


def test_a_cut_off_file_is_refused_with_the_offset(leaking, tmp_path):
    whole, path = leaking[0].read_bytes(), tmp_path / "cut.gcdump"
    for size in 30, 200, len(whole) // 2, len(whole) - 1:
        path.write_bytes(whole[:size])
        assert re.search(r"cut off .* offset \d+", fleetprof("heap", path, status=1).stderr)
    path.write_bytes(gzip.compress(whole))
    assert types(path) == types(leaking[0])


def test_max_nodes_says_truncated_in_every_view_and_passes_no_gate(tmp_path):
    with start_app("held") as app:
        path = snapshot(app, tmp_path / "app.gcdump", "--max-nodes", 5000)
    heap = report("heap", path)
    assert (heap["objects"], heap["complete"]) == (5000, False)
    for view in "heap", "top", "info":
        assert "truncated: --max-nodes kept 5000 of" in fleetprof(view, path).stderr
    fleetprof("diff", path, path, "--gate", "--thresholds-only", status=4)


@every_runtime
def test_dropped_events_fail_with_a_buffer_that_would_do(tmp_path, runtime):
    path = tmp_path / "app.gcdump"
    path.write_text("an earlier file")
    with start_app("held", 600_000, runtime=runtime) as app:
        words = ("record", "heap", "--pid", app.pid, "-o", path, "--buffer")
        said = fleetprof(*words, "16M", status=1).stderr
        assert "the process dropped" in said
        assert list(tmp_path.iterdir()) == [path] and path.read_text() == "an earlier file"
        enough = re.search(r"--buffer (\d+)M", said)[1]
        assert int(enough) <= 64
        assert by_type(report(*words, f"{enough}M"))[MARKER]["count"] == 600_000


def test_the_agents_own_trace_reads_as_a_heap_and_exports(tmp_path):
    trace, path = tmp_path / "heap.nettrace", tmp_path / "heap.gcdump"
    with start_app("held", 1234) as app:
        words = [AGENT, "record", "heap", "--pid", str(app.pid), "-o", trace]
        subprocess.run(words, env=environment(), check=True)
        piped = fleetprof("record", "heap", "--pid", app.pid, "-o", "-", text=False).stdout
    heap = json.loads(fleetprof("heap", "-", "--json", input=piped, text=False).stdout)
    assert by_type(heap)[MARKER]["count"] == 1234
    fleetprof("export", trace, "--format", "gcdump", "-o", path)
    assert types(path) == types(trace)
    assert report("top", trace)["total"] == report("heap", path)["bytes"]
    trace.write_bytes(trace.read_bytes()[: trace.stat().st_size // 2])
    assert "cut off at offset" in fleetprof("heap", trace, status=1).stderr


def test_twelve_million_objects_are_all_counted_and_have_their_path(tmp_path):
    path = tmp_path / "app.gcdump"
    with start_app("held", 12_000_000) as app:
        words = ("record", "heap", "--pid", app.pid, "-o", "-")  # which prints no report
        with open(path, "wb") as file:
            subprocess.run([CLI, *map(str, words)], env=environment(), stdout=file, check=True)
    found = report("roots", path, "--type", "HeldMarker", timeout=900)
    (only,) = found["paths"]
    assert found["complete"] and only["count"] == 12_000_000
    assert only["path"] == ["[static vars]", "[static var s_markers]", MARKER + "[]", MARKER]
    path.unlink()


@every_runtime
def test_two_snapshots_beside_a_gc_trace_are_both_fully_named(tmp_path, runtime):
    with start_app("held", 1000, runtime=runtime) as app:
        words = ("record", "gc", "--pid", app.pid, "--duration=10m", "-o", tmp_path / "gc")
        with subprocess.Popen([CLI, *map(str, words)], env=environment()) as tracing:
            try:
                wait_until(app.is_traced, "the GC trace")
                for name in "first", "second":
                    rows = types(snapshot(app, tmp_path / name))
                    assert rows[MARKER]["count"] == 1000
                    assert not [name for name in rows if name.startswith("UNKNOWN")]
            finally:
                tracing.terminate()


@every_runtime
def test_a_snapshot_under_load_is_exact_or_a_stated_failure(tmp_path, runtime):
    words = ("record", "heap", "-o", tmp_path / "app.gcdump", "--json", "--pid")
    with start_app("held-under-load", 100_000, runtime=runtime) as app:
        command = [CLI, *map(str, words), str(app.pid)]
        runs = [subprocess.run(command, env=environment(), capture_output=True) for _ in range(3)]
    for run in runs:
        if run.returncode == 0:
            assert by_type(json.loads(run.stdout))[MARKER]["count"] == 100_000
        else:
            assert run.returncode == 1 and b"snapshot is incomplete" in run.stderr
    assert any(run.returncode == 0 for run in runs)


def test_record_names_only_the_file_that_was_asked_for(tmp_path):
    path = tmp_path / "app.gcdump"
    with start_app("idle") as app:
        said = fleetprof("record", "heap", "--pid", app.pid, "-o", path).stderr
    assert "was paused for" in said and f"wrote the snapshot to {path}\n" in said
    assert ".nettrace" not in said
