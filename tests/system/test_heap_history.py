"""Heap snapshots in the collector, and comparisons across hosts."""

import hashlib
import random
from urllib.parse import urlencode

from heap_traces import OBJECT_BYTES, heap_trace
from heaps import EVENT, SUBSCRIBER, by_type, leak, types
from pausing import MARKER
from product import wait_until
from schedules import finished_runs


def import_heap(fleet, counts, time="1h", **labels):
    words = [word for pair in labels.items() for word in ("--label", f"{pair[0]}={pair[1]}")]
    words += ["--kind", "heap", "--time", time]
    return fleet.report("import", "-", *words, input=heap_trace(counts), text=False)


def test_a_capture_is_kept_as_a_gcdump_and_its_leak_shows_against_a_baseline(fleet, tmp_path):
    fleet.add_agent("web-1")
    app = fleet.add_app("leak", 5000)
    fleet.wait_for_processes(app.selector)
    assert "Retained" in fleet.run("capture", "heap", app.selector).stdout
    fleet.run("baseline", "set", "fresh", f"{app.selector},kind=heap")
    leak(app)
    (taken,) = fleet.report("capture", "heap", app.selector)["captures"]
    source = f"capture:{taken['id']}"
    assert taken["state"] == "done"

    path = tmp_path / "got"
    fleet.run("get", taken["id"], "-o", path)
    row = fleet.report("captures", app.selector)["captures"][0]
    assert b"GCHeapDump" in path.read_bytes()[:64]
    assert row["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert row["bytes"] == path.stat().st_size and len(fleet.stored_files()) == 2
    assert by_type(fleet.report("heap", source, "--limit", 0)) == types(path)
    assert by_type(fleet.report("heap", app.selector))[SUBSCRIBER]["count"] == (10 + 5010) / 2

    for test in source, app.selector, path:
        first = fleet.report("diff", "baseline:fresh", test)["rows"][0]
        assert (first["name"], first["count_delta"], first["path"][1]) == (SUBSCRIBER, 5000, EVENT)
    query = urlencode({"source": source, "type": "Subscriber"})
    status, roots = fleet.http(
        "GET", f"/api/v1/views/roots?{query}", token=fleet.new_token("viewer")
    )[:2]
    assert (status, roots["paths"][0]["path"][1]) == (200, EVENT)
    assert roots["referents"][0] == {"type": "System.Byte[]", "count": 5010, "bytes": 5010 * 1024}
    assert len(fleet.report("heap", source, "--instances", "--limit", 2)["instances"]) == 2
    assert EVENT in fleet.run("tree", source).stdout
    fleet.run("report", source, "--baseline", "baseline:fresh", "-o", tmp_path / "leak.md")
    assert "Subscriber" in (tmp_path / "leak.md").read_text()


def test_a_capture_that_dropped_events_fails_and_a_truncated_one_is_incomplete(fleet):
    fleet.add_agent("web-1")
    app = fleet.add_app("held", 600_000)
    fleet.wait_for_processes(app.selector)
    (failed,) = fleet.report("capture", "heap", app.selector, "--buffer=16M", status=1)["captures"]
    assert failed["state"] == "failed" and "capture again with --buffer" in failed["error"]
    job = fleet.report("capture", "heap", app.selector, "--max-nodes=9000", "--detach")["job"]
    (cut,) = fleet.wait_for_states(job, "incomplete")
    assert "truncated" in cut["error"]
    assert fleet.report("heap", f"job:{job}")["complete"] is False
    assert len(fleet.stored_files()) == 2


def test_a_schedule_takes_snapshots_and_its_watch_compares_them(fleet):
    fleet.add_agent("web-1")
    app = fleet.add_app("held", 50_000)
    fleet.wait_for_processes(app.selector)
    for host in range(5):
        import_heap(fleet, {MARKER: 1000 + host}, service="before", host=host)
    fleet.run("baseline", "set", "lean", "service=before,kind=heap")
    options = ("--every=1d", "--jitter=0", "--watch=baseline:lean", "--yes")
    fleet.run("schedule", "set", "nightly", "heap", app.selector, *options)
    finished_runs(fleet, 1)
    (finding,) = wait_until(lambda: fleet.report("findings")["findings"], "the finding")
    assert MARKER in [row["name"] for row in finding["methods"]]
    assert MARKER in fleet.run("findings").stdout


def test_history_keeps_types_and_paths_but_refuses_filters_without_the_artefact(fleet):
    import_heap(fleet, {"App.Cart": 100}, "40d", service="old")
    wait_until(lambda: not fleet.stored_files(), "the artefact to expire")
    source = "service=old@60d..now"
    assert by_type(fleet.report("heap", source))["App.Cart"]["retained"] == 100 * OBJECT_BYTES
    assert fleet.report("roots", source, "--type", "Cart")["paths"][0]["count"] == 100
    for option in "--large", "--instances", "--priority=Cart->1":
        assert "expired" in fleet.run("heap", source, option, status=1).stderr
    assert "artefact" in fleet.run("roots", source, "--type=Cart", "--references", status=1).stderr


def test_verdicts_and_outliers_take_hosts_as_their_evidence(fleet):
    spread = random.Random(6)
    for version, sessions in ("1", 500), ("2", 500), ("3", 800):
        for host in range(5):
            counts = {"App.Cart": 1000 + spread.randrange(100), "App.Session": sessions + host}
            counts["App.Stuck"] = 900 if (version, host) == ("3", 2) else 5
            import_heap(fleet, counts, version=version, host=f"web-{host}")
    first, second, third = (f"kind=heap,version={version}" for version in "123")
    assert fleet.report("diff", first, second, "--gate")["gate"] == "passed"
    grown = fleet.report("diff", first, third, "--gate", status=3)
    assert [(row["name"], row["verdict"]) for row in grown["rows"][:2]] == [
        ("App.Session", "regressed"),
        ("App.Stuck", "inconclusive"),
    ]
    assert (grown["rows"][0]["count_delta"], grown["test"]["unit_of_evidence"]) == (300, "host")

    assert fleet.report("outliers", second)["rows"] == []
    (odd,) = fleet.report("outliers", third, "--metric", "count")["rows"]
    assert (odd["host"], odd["name"], odd["value"], odd["peers"]) == ("web-2", "App.Stuck", 900, 5)
    assert "[static var s_3]" in fleet.run("outliers", third).stdout


def test_a_gate_that_passes_unsteady_growth_warns_of_it(fleet):
    for version, caches in ("1", [100, 100, 100]), ("2", [130, 180, 260]):
        for host, count in enumerate(caches):
            import_heap(fleet, {"App.Cache": count, "App.Cart": 100}, version=version, host=host)
    sides = ("kind=heap,version=1", "kind=heap,version=2")
    diff = fleet.report("diff", *sides, "--gate", "--metric=count")
    assert (diff["gate"], diff["rows"][0]["verdict"]) == ("passed", "inconclusive")
    assert any(text.startswith("App.Cache grew by 90 ") for text in diff["warnings"])


def test_a_trend_follows_each_process_and_puts_steady_growth_before_one_jump(fleet):
    for hour, (pid, age) in enumerate([(1, 1), (1, 2), (1, 3), (1, 4), (2, 1), (2, 2), (2, 3)]):
        counts = {"App.Leak": 100 * age, "App.Cache": 10 if age == 1 else 700, "App.Flat": 50}
        import_heap(fleet, counts, f"{10 - hour}h", host="web-1", pid=pid)
    rows = fleet.report("trend", "kind=heap")["rows"]
    assert [(row["name"], row["rising_percent"]) for row in rows] == [
        ("App.Leak", 100),
        ("App.Cache", 40),
    ]
    assert round(rows[0]["per_hour"] / OBJECT_BYTES) == 100
    assert "[static var s_1];App.Leak" in fleet.run("trend", "kind=heap", "--csv").stdout
    points = fleet.report("trend", "kind=heap", "--focus=Leak", "--metric=count")["points"]
    assert [point["value"] for point in points] == [100, 200, 300, 400, 100, 200, 300]


def test_a_row_has_the_path_that_grew_and_not_the_types_largest(fleet):
    def caches(leaked):
        return {("App.Cache", "System.String"): 2000, ("App.Cache", "System.Uri"): leaked}

    def blamed(*words):
        row = fleet.report(*words)["rows"][0]
        return row["name"], row["path"][1]

    for age in 1, 2, 3:
        import_heap(fleet, caches(700 * age - 690), f"{5 - age}h", host="web-0", pid=1, age=age)
    for host in range(1, 5):
        import_heap(fleet, caches(10), host=f"web-{host}", pid=1, age=3)
    leaking = ("App.Cache", "[static var s_2]")
    assert blamed("diff", "kind=heap,age=1", "kind=heap,age=3,host=web-0") == leaking
    assert blamed("trend", "kind=heap") == leaking
    assert blamed("outliers", "kind=heap,age=3") == leaking
