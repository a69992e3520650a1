"""The views of real .NET processes' events, against planted truths and TraceEvent."""

import collections
import contextlib
import csv
import io
import itertools
import json
import os
import shutil
import signal
import subprocess
import urllib.request

import pytest
from dotnet import App, build_project, every_runtime, start_app, web_host
from oracles import ask_traceevent
from planted import do_deed, record_deed, recording
from product import ROOT, fleetprof, report, wait_until

RUNTIME = "Microsoft-Windows-DotNETRuntime"
SMALL_BUDGET = {"DOTNET_GCgen0size": "0x1000000"}
SERVER = {"DOTNET_gcServer": 1, "DOTNET_GCDynamicAdaptationMode": 0}


def rows(*words):
    return report(*words, "--limit=0")["rows"]


def row_with(table, part):
    (found,) = (row for row in table if part in row["name"])
    return found


def stacks_through(path, name, *options):
    """The folded stacks that have the frame, as lists of frames, with their weights."""
    words = ["export", path, "--format=folded", "--include", name, "-o", "-", *options]
    lines = [line.rpartition(" ") for line in fleetprof(*words).stdout.splitlines()]
    return [(stack.split(";"), float(weight)) for stack, _, weight in lines]


def pauses_that_traceevent_misses(path):
    """On a busy machine a "background" collection can end before the program is restarted.

    TraceEvent then counts only the time that it took to stop the threads.
    """
    events = rows("events", path, "--name=GC/Start", "--name=GC/Stop", "--name=EESt")
    missed = {}
    for asked, _, start, stop, _, restarted in (events[i : i + 6] for i in range(len(events) - 5)):
        if start["fields"].get("Type") == "BackgroundGC" and stop["name"] == "GC/Stop":
            missed[start["fields"]["Count"]] = restarted["time_ms"] - asked["time_ms"]
    return missed


@every_runtime
@pytest.mark.parametrize("collector", [{}, SERVER], ids=["workstation", "server"])
def test_collections_compilations_and_throws_agree_with_traceevent(runtime, collector, path):
    options = [f"--provider={RUNTIME}:GC+Jit+Loader+Exception:5"]
    env = SMALL_BUDGET | collector
    record_deed("churn", "events", path, *options, runtime=runtime, env=env)
    theirs = ask_traceevent("Oracle", "nettrace", path)

    gc = report("gc", path, "--limit=0")
    assert gc["background"] > 0
    generations = collections.Counter(each["generation"] for each in theirs["collections"])
    assert gc["collections"] == [generations[generation] for generation in range(3)]
    pauses = {each["number"]: each["pause_ms"] for each in theirs["collections"]}
    pauses |= pauses_that_traceevent_misses(path)
    assert {row["number"]: row["pause_ms"] for row in gc["rows"]} == pytest.approx(pauses, rel=0.01)
    assert gc["pause_ms_total"] == pytest.approx(sum(pauses.values()), rel=0.01)
    assert gc["pause_ms_max"] == pytest.approx(max(pauses.values()), rel=0.01)
    sizes = {each["number"]: each["heap_after"] for each in theirs["collections"]}
    assert {row["number"]: row["heap_after"] for row in gc["rows"]} == sizes

    assert report("jit", path)["methods"] == theirs["methods"] > 0
    assert {row["type"]: row["count"] for row in rows("exceptions", path)} == theirs["exceptions"]


@every_runtime
def test_the_samplers_suspensions_are_not_pauses(runtime, path):
    record_deed("collections", "timeline", path, "--engine=runtime", runtime=runtime)
    gc = report("gc", path)
    assert (gc["count"], gc["induced"], gc["reasons"]) == (20, 20, {"Induced": 20})
    assert gc["collections"][2] == 5
    assert report("events", path, "--name=SuspendEEStart")["row_count"] > 100
    # Each pause is within the suspension that the collection itself asked for.
    asked = rows("events", path, "--name=SuspendEEStart", "--text=SuspendForGC")
    starts = [row["time_ms"] for row in gc["rows"]]
    assert starts == pytest.approx([row["time_ms"] for row in asked], abs=1e-3)
    assert sum(row["kind"] == "gc" for row in rows("timeline", path)) == 20


@every_runtime
def test_every_throw_is_counted_under_its_thrower(runtime, path):
    record_deed("throws", "exceptions", path, runtime=runtime)
    first, second = rows("exceptions", path)
    assert (first["type"], first["count"]) == ("System.InvalidOperationException", 100)
    assert (second["type"], second["count"]) == ("System.TimeoutException", 30)
    assert "Planted.Refuse" in first["method"] and first["message"] == "secret order 0"
    top = report("top", path)
    assert (top["total"], top["unit"], top["warnings"]) == (130, "exceptions", [])
    assert row_with(top["rows"], "Throw System.TimeoutException")["exclusive"] == 30
    assert row_with(top["rows"], "Planted.Refuse")["inclusive"] == 100


@every_runtime
def test_allocated_bytes_by_type_and_by_stack(runtime, path):
    env = SMALL_BUDGET | {"DOTNET_gcConcurrent": 0}
    measured = record_deed("allocations", "alloc", path, runtime=runtime, env=env)
    small, large = map(int, measured.split())
    between_collections = sum(row["allocated"] or 0 for row in rows("gc", path))
    assert between_collections == pytest.approx(small + large, rel=0.1)
    table = rows("top", path)
    assert row_with(table, "Type Small")["exclusive"] == pytest.approx(small, rel=0.1)
    assert row_with(table, "System.Double[]")["exclusive"] == pytest.approx(large, rel=0.1)
    assert row_with(table, "Planted.MakeSmall")["inclusive"] == pytest.approx(small, rel=0.1)


@every_runtime
def test_lock_waits_are_charged_to_the_waiter(runtime, path):
    waited_ms = int(record_deed("waits", "contention", path, runtime=runtime))
    waiter = row_with(rows("top", path), "Planted.WaitForHolder")
    assert waiter["exclusive"] == pytest.approx(waited_ms, rel=0.1)
    assert row_with(rows("top", path, "--metric=lock-waits"), "WaitForHolder")["exclusive"] == 5


def test_a_wait_that_never_ends_is_a_stall(path):
    record_deed("deadlock", "contention", path)
    stall = rows("timeline", path)[0]
    assert (stall["kind"], stall["unfinished"]) == ("lock", True)
    assert "WaitForHolder" in stall["name"] and stall["duration_ms"] > 100
    assert "went on when the capture ended" in report("top", path)["warnings"][0]


@every_runtime
@pytest.mark.parametrize("engine", ["runtime", "auto"])
def test_work_after_an_await_stands_under_its_caller(runtime, engine, path):
    record_deed("awaits", "timeline", path, f"--engine={engine}", runtime=runtime)
    for leaf, callers in {
        "AfterAwait": ["AwaitChain", "Checkout", "Price"],
        "InTask": ["AwaitChain", "Checkout"],
    }.items():
        for metric, least in {"time": 0.9, "exceptions": 1}.items():
            stacks = stacks_through(path, f"Planted.{leaf}", f"--metric={metric}")
            total = sum(weight for _, weight in stacks)
            joined = [
                weight
                for stack, weight in stacks
                if all(any(f"Planted.{name}" in frame for frame in stack) for name in callers)
            ]
            assert sum(joined) >= least * total > 0, (leaf, metric)
    assert not any("AwaitChain" in ";".join(s) for s, _ in stacks_through(path, "InTask", "--raw"))

    stall = rows("timeline", path)[0]
    assert stall["kind"] == "task-wait" and "AwaitChain" in stall["name"]
    assert stall["duration_ms"] > 800
    # The other costs add nothing to the samples.
    assert report("top", path, "--metric=samples")["total"] == report("info", path)["samples"]
    assert not any(row["name"].startswith(("Type ", "Throw ")) for row in rows("top", path))


@contextlib.contextmanager
def website(runtime, directory):
    """Gives its pid, and a function that asks for a page."""
    command = [web_host(runtime), build_project(ROOT / "tests/apps/website") / "Website.dll"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, cwd=directory, **pipes) as process:
        site = App(process, None)
        address = site.read_line()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        # Closing an unread answer resets the connection, which makes Kestrel throw.
        yield site.pid, lambda page: direct.open(f"{address}/{page}").read()


@pytest.fixture(scope="module", params=[(10, "runtime"), (10, "auto"), (8, "auto")], ids=str)
def site_trace(request, tmp_path_factory):
    """A timeline of 8 requests for orders, half of which yield, and 8 for the health page."""
    runtime, engine = request.param
    scratch = tmp_path_factory.mktemp("site")
    path = scratch / "site.nettrace"
    with website(runtime, scratch) as (pid, visit):
        for page in ("orders/0", "health"):
            visit(page)
        with recording("timeline", pid, path, f"--engine={engine}"):
            for number in range(8):
                visit(f"orders/{number}")
                visit("health")
    return path


@pytest.mark.parametrize("runtime", [8, 10])
def test_meters_are_read_and_their_tags_kept_from_viewers(runtime, fleet, tmp_path, path):
    with (
        website(runtime, tmp_path) as (pid, visit),
        recording("counters", pid, path, "--counters=Website,Wbsite"),
    ):

        def has_histograms():
            visit("sell")
            (file,) = tmp_path.glob("*out.nettrace*")
            return file.read_bytes().count("0.5=6.375".encode("utf-16-le")) > 1

        wait_until(has_histograms, "two readings of a histogram")
    read = report("counters", path, "--name=Website/")
    highest = {row["name"]: row["max"] for row in read["rows"]}
    assert (highest["level"], highest["stock"]) == (2.5, 7.5)
    assert (highest["weight.p50"], highest["weight.p95"]) == pytest.approx((6.3, 11.9), rel=0.02)
    (warning,) = read["warnings"]
    assert "--counters Wbsite gave no readings" in warning
    assert " 0.00025 " in fleetprof("counters", path, "--name=delay.p50").stdout

    capture = "capture:" + fleet.report("import", path)["captures"][0]["id"]
    viewer = fleet.new_token("viewer")
    for words in (
        ["counters", capture],
        ["counters", capture, "--readings", "--limit=0"],
        ["diff", capture, capture, "--limit=0"],
    ):
        assert "customer=secret" in fleet.run(*words, "--json").stdout
        seen = fleet.run(*words, "--json", token=viewer).stdout
        assert "secret" not in seen and "weight.p50" in seen
    assert fleet.report("counters", capture, "--name=secret", token=viewer)["rows"] == []


@every_runtime
def test_rates_leave_out_the_time_that_a_session_takes_to_stop(runtime, path):
    with start_app("idle", runtime=runtime) as app:
        fleetprof("record", "exceptions", "--pid", app.pid, "--duration=1s", "-o", path)
    stop = rows("events", path, "--name=ProcessInfo")[-1]
    rundown = report("events", path, "--provider=Rundown", "--limit=1")["rows"][0]
    length_ms = report("info", path)["duration_ms"]
    assert 1000 <= stop["time_ms"] <= length_ms + 1 and length_ms <= rundown["time_ms"]


def test_a_view_says_when_the_kind_does_not_record_what_it_shows(path):
    record_deed("throws", "gc", path)
    for view in ("exceptions", "jit", "timeline"):
        (warning,) = report(view, path)["warnings"]
        assert "sure to record" in warning


def test_cost_is_grouped_by_request(site_trace):
    thrown = report("top", site_trace, "--by=request", "--metric=exceptions")["rows"]
    assert row_with(thrown, "TimeoutException")["by"] == {"/orders/{id}": 8, "/health": 8}
    table = rows("top", site_trace, "--by=request")
    for method, page in {"Pages.Order": "/orders/{id}", "Pages.Health": "/health"}.items():
        row = row_with(table, method)
        assert row["by"][page] >= 0.9 * row["inclusive"] > 0
    slowest = report("timeline", site_trace)["requests"][0]
    assert slowest["name"].startswith("GET /") and slowest["duration_ms"] >= 70


def test_the_chromium_export_has_states_and_intervals(site_trace):
    exported = fleetprof("export", site_trace, "--format=chromium", "-o", "-").stdout
    events = json.loads(exported)["traceEvents"]
    counts = collections.Counter((event.get("cat"), event["ph"]) for event in events)
    assert counts["request", "b"] == counts["request", "e"] == counts["exception", "i"] == 16
    assert counts["sample", "B"] == counts["sample", "E"] > 0
    assert "order 7 is late" in [e["args"]["detail"] for e in events if e.get("cat") == "log"]
    states = [event for event in events if event.get("cat") == "state"]
    assert {event["name"] for event in states} == {"running", "waiting"}
    for before, after in itertools.pairwise(states):
        assert before["tid"] != after["tid"] or before["ts"] + before["dur"] <= after["ts"] + 0.01


@every_runtime
def test_a_programs_own_events_are_decoded(runtime, path):
    providers = "--provider=Planted-Orders,Planted-Nested,Planted-Typo"
    record_deed("events", "events", path, providers, runtime=runtime)
    listed = report("events", path, "--provider=planted")
    assert {row["name"]: row["fields"] for row in listed["rows"]} == {
        "Placed": {
            "customer": '=Zoë "Z"\n\x1b[31m😀',
            "cents": -1250,
            "gift": True,
            "weight": 0.25,
            "id": "00112233-4455-6677-8899-aabbccddeeff",
            "at": "2026-03-01T14:00:00.000Z",
        },
        "Shipped": {
            "Id": 7,
            "To": {"City": "Oslo", "Where": {"North": 59.9}},
            "Fragile": True,
            "Boxes": 3,
        },
        "Weighed": {"grams": [10, 20, 30], "unit": "g"},
        # For an array in Write the runtime describes no field at all.
        "Listed": {"(undecoded)": "01000a000000"},
    }
    (warning,) = listed["warnings"]
    assert "Planted-Typo produced no events" in warning

    (row,) = rows("events", path, "--text=to.city=OSLO", "--columns=To.Where.North", "--stacks")
    assert row["fields"] == {"To.Where.North": 59.9}
    assert any("Planted.WriteEvents" in frame for frame in row["stack"])
    assert rows("events", path, f"--thread={row['tid'] + 10**6}") == []
    assert rows("events", path, "--name=Shipped", f"--to-offset={int(row['time_ms']) - 1}ms") == []
    assert "\x1b" not in fleetprof("events", path).stdout
    sheet = fleetprof("events", path, "--name=Placed", "--columns=customer,cents", "--csv").stdout
    (cells,) = csv.DictReader(io.StringIO(sheet))
    assert cells["customer"].startswith("'=Zoë") and cells["cents"] == "-1250"


@every_runtime
def test_received_and_lost_add_up_to_written_and_every_view_warns(runtime, path):
    options = ["--provider=Planted-Orders", "--buffer=16M"]
    with (
        start_app("planted-flood", runtime=runtime) as app,
        recording("events", app.pid, path, *options) as agent,
    ):
        # The spare rundown and the stop each cause an event, which must not meet the full buffer.
        (file,) = path.parent.iterdir()
        wait_until(lambda: "ProcessInfo".encode("utf-16-le") in file.read_bytes(), "the rundown")
        # A runtime that is still writing a rundown would wait for the stopped agent.
        wait_until(lambda: app.count_sockets() == app.idle_sockets + 1, "the rundown's end")
        os.kill(agent.pid, signal.SIGSTOP)
        written = int(do_deed(app))
        os.kill(agent.pid, signal.SIGCONT)
        wait_until(lambda: file.stat().st_size > 500_000, "the buffer to drain")
    lost = report("info", path)["lost_events"]
    received = report("events", path, "--name=Numbered")["row_count"]
    assert lost > 0 and received + lost == written
    for view in ("events", "gc", "jit", "exceptions", "counters", "timeline", "top"):
        assert f"{lost:,} lost events" in fleetprof(view, path).stderr


@every_runtime
def test_counters_of_all_three_sorts(runtime, path):
    with start_app("planted-events", runtime=runtime) as app:
        words = ["--pid", app.pid, "--duration=3s", "--counters=Planted.Till", "-o", path]
        fleetprof("record", "counters", *words)
        threads = len(os.listdir(f"/proc/{app.pid}/task"))
    table = {f"{row['provider']}/{row['name']}": row for row in rows("counters", path)}
    assert (table["Planted.Till/drawer"]["mean"], table["Planted.Till/drawer"]["unit"]) == (
        42.5,
        "coins",
    )
    assert abs(table["proc/threads"]["last"] - threads) <= 4
    resident_mb = table["proc/resident"]["last"] / 1e6
    assert table["System.Runtime/working-set"]["last"] == pytest.approx(resident_mb, rel=0.2)
    assert table["System.Runtime/alloc-rate"]["unit"] == "B/s"
    if runtime >= 9:
        assert table["System.Runtime/dotnet.thread_pool.thread.count"]["unit"] == "{thread}"
    readings = rows("counters", path, "--name=drawer", "--readings")
    assert [row["value"] for row in readings] == [42.5] * table["Planted.Till/drawer"]["readings"]


def test_stored_captures_answer_as_files_do_and_keep_payloads_from_viewers(fleet, path):
    record_deed("throws", "timeline", path, "--engine=runtime")
    capture = "capture:" + fleet.report("import", path, "--label=service=till")["captures"][0]["id"]
    for view, member in {"exceptions": "rows", "jit": "methods", "events": "types"}.items():
        assert fleet.report(view, capture)[member] == report(view, path)[member]
    assert fleet.report("timeline", "service=till")["source"]["kind"] == "timeline"
    for metric in ("exceptions", "time", "samples"):
        stored = fleet.report("tree", "service=till,kind=timeline", f"--metric={metric}")
        local = report("tree", path, f"--metric={metric}")
        assert (stored["total"], stored["samples"]) == (local["total"], local["samples"])

    viewer = fleet.new_token("viewer")
    for words in (
        ["exceptions", capture, "--json"],
        ["events", capture, "--name=Exception/Start", "--json"],
        ["export", capture, "--format=chromium", "-o", "-"],
    ):
        assert "secret order" in fleet.run(*words).stdout
        assert "secret order" not in fleet.run(*words, token=viewer).stdout
    assert fleet.report("events", capture, "--text=secret", token=viewer)["row_count"] == 0


def test_figures_feed_trend_and_diff(fleet, tmp_path):
    quiet, busy = tmp_path / "quiet.nettrace", tmp_path / "busy.nettrace"
    record_deed("throws", "gc", quiet)
    record_deed("collections", "gc", busy)
    for file, time in {quiet: "3h", busy: "1h"}.items():
        fleet.run("import", file, "--label=service=till", f"--time={time}")
    trend = fleet.report("trend", "service=till", "--metric=gc-count", "--step=1h")
    assert [point["value"] for point in trend["points"]] == [0, 20]
    assert fleet.report("trend", "service=till,kind=gc")["metric"] == "gc-paused-percent"
    assert fleet.report("gc", "service=till")["induced"] == 20

    longest = row_with(report("diff", quiet, busy)["figures"], "gc-pause-max")
    assert longest["test"] == pytest.approx(report("gc", busy)["pause_ms_max"])
    gate = ["--metric=gc-count", "--gate"]
    (row,) = report("diff", quiet, busy, *gate, "--thresholds-only", status=3)["rows"]
    assert (row["base"], row["test"], row["verdict"]) == (0, 20, "regressed")
    fleetprof("diff", busy, quiet, *gate, "--thresholds-only")
    fleetprof("diff", quiet, busy, *gate, status=4)
    for name, file in {"before": quiet, "after": busy}.items():
        (tmp_path / name).mkdir()
        for run in range(3):
            shutil.copy(file, tmp_path / name / f"{run}.nettrace")
    fleetprof("diff", tmp_path / "before", tmp_path / "after", *gate, status=3)
    fleetprof("diff", tmp_path / "after", tmp_path / "after", *gate)
    assert "no figure 'gc-cont'" in fleetprof("trend", busy, "--metric=gc-cont", status=2).stderr


def test_a_file_without_events_is_refused():
    folded = ROOT / "tests/fixtures/formats/shop.folded"
    assert "only a nettrace has events" in fleetprof("gc", folded, status=1).stderr
    assert "requests" in fleetprof("top", folded, "--by=request", status=1).stderr
    assert "no figure" in fleetprof("trend", folded, "--metric=gc-count", status=1).stderr
