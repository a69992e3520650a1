"""The heaps, threads and exceptions in dumps of real processes."""

import functools
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from cores import createdump, dumpheap, installed, made_up_core, runtime_directory, sum_by_type
from dotnet import RUNTIMES, dotnet_tool, every_runtime, sdk_environment, start_app
from heaps import EVENT, SUBSCRIBER, by_type, counted_by_microsoft, leak, snapshot
from pausing import MARKER, leftovers, temporary_directory
from product import CLI, COLLECTOR, ROOT, environment, fleetprof, report, wait_until
from wraps import as_user, in_container

COLLECTORS = {
    "workstation": {},
    "server": {"DOTNET_gcServer": 1},
    "segments": {"DOTNET_GCName": "libclrgc.so"},
}
UNREACHABLE = "[not reachable from roots]"


def root_paths(core, env):
    """Type to the paths of its objects, without modules."""
    paths = {}
    folded = fleetprof("export", core, "--format=folded", "-o", "-", env=env).stdout
    for line in folded.splitlines():
        *path, name = (frame.rpartition("!")[2] for frame in line.rpartition(" ")[0].split(";"))
        paths.setdefault(name, []).append(path)
    return paths


@pytest.mark.parametrize(
    ("runtime", "collector"),
    [(runtime, collector) for runtime in RUNTIMES for collector in ("workstation", "server")]
    + [(8, "segments")],
)
def test_objects_equal_dumpheaps_and_each_has_its_root(tmp_path, runtime, collector):
    core, env = tmp_path / "core", installed(runtime)
    with start_app("dumped", runtime=runtime, env=COLLECTORS[collector]) as app:
        createdump(app, runtime, core)
    heap = report("heap", core, "--limit", 0, "--raw", env=env)
    expected = dumpheap(core)
    paths = root_paths(core, env)
    core.unlink()

    _, free_bytes = expected.pop("Free")
    assert sum_by_type((r["type"], r["count"], r["bytes"]) for r in heap["rows"]) == expected
    assert heap["complete"] and heap["warnings"] == []
    generations = {row["generation"]: row for row in heap["generations"]}
    assert sum(row["free_bytes"] for row in generations.values()) == free_bytes
    assert generations["loh"]["free_bytes"] >= 800_000
    assert generations["loh"]["largest_free_bytes"] >= 100_000

    rows = by_type(heap)
    garbage = {name for name, row in rows.items() if "TestApp" in name and row["unreachable_count"]}
    assert garbage == {"TestApp.Garbage", "TestApp.Garbage[]"}
    assert rows["TestApp.Garbage"]["unreachable_count"] == 300
    assert rows["System.Reflection.LoaderAllocator"]["unreachable_count"] == 0
    for name, start in {
        SUBSCRIBER: ["[static vars]", EVENT],
        "TestApp.InStruct": ["[static vars]", "[static var s_wrapper]"],
        "TestApp.InPair": ["[static vars]", "[static var s_pairs]"],
        "TestApp.Badge": ["[static vars]", "[static var s_wearer]", "TestApp.Wearer"],
        "TestApp.PinnedForGood[]": ["[static vars]", "[static var s_kept]"],
        "Plugin.Part": ["[static vars]", "[static var s_ofCollectibleType]"],
        "TestApp.OfThread": ["[thread static vars]", "[static var t_ofThread]"],
        "TestApp.OnlyLocal": ["[local vars]"],
        "TestApp.ByInterior": ["[local vars]"],
        "TestApp.PinnedByHandle[]": ["[other roots]", "[pinning Handles]"],
        "TestApp.Garbage": [UNREACHABLE],
    }.items():
        assert [path[: len(start)] for path in paths[name]] == [start], name
    assert ["[other roots]", "[finalizer Handles]"] in paths["TestApp.Unfinalized"]


@every_runtime
def test_what_running_threads_and_native_code_hold_is_no_garbage(tmp_path, runtime):
    def is_in_helper():
        states = Path(f"/proc/{app.pid}/task").glob("*/stat")
        return subprocess.run(["grep", "-qsF", "(in-helper) S", *states]).returncode == 0

    core, env = tmp_path / "core", installed(runtime)
    with start_app("dumped-busy", runtime=runtime, env={"DOTNET_TieredCompilation": 0}) as app:
        wait_until(is_in_helper, "a thread in native code")
        createdump(app, runtime, core)
    heap = report("heap", core, "--limit", 0, "--live", env=env)
    stacks = [thread["stack"] for thread in report("info", core, env=env)["threads"]]
    core.unlink()

    live = {name: row["count"] for name, row in by_type(heap).items() if "TestApp.Of" in name}
    assert heap["warnings"] == [] and live == {
        "TestApp.OfRunningMethod": 4,
        "TestApp.OfNativeCode": 1,
        "TestApp.OfGenericThread": 1,
    }
    assert ["[native code, whose callers may be missing]"] in [stack[:1] for stack in stacks]


@pytest.fixture(scope="module")
def dumps(tmp_path_factory):
    """One process before and after a leak, dumped by each tool."""
    directory = tmp_path_factory.mktemp("dumps")
    made = SimpleNamespace(before=directory / "a.dmp.zst", after=directory / "b.dmp")
    with start_app("dumped", runtime=8) as app:
        made.pid = app.pid
        fleetprof("record", "dump", "--pid", app.pid, "-o", made.before)
        leak(app)
        subprocess.run(
            [
                dotnet_tool("dotnet-dump"),
                "collect",
                f"-p={app.pid}",
                "--type=Heap",
                "-o",
                made.after,
            ],
            env=sdk_environment() | {"TMPDIR": str(temporary_directory(app))},
            check=True,
            capture_output=True,
        )
        made.snapshot = snapshot(app, directory / "c.gcdump")
        made.mini = createdump(app, 8, directory / "mini", "--normal")
    made.run = functools.partial(fleetprof, env=installed(8))
    made.report = functools.partial(report, env=installed(8))
    yield made
    shutil.rmtree(directory)


def test_diff_roots_and_export_find_a_leak(dumps, tmp_path):
    diff = dumps.report("diff", dumps.before, dumps.after, "--live")
    first = diff["rows"][0]
    assert (first["name"], first["count_delta"]) == (SUBSCRIBER, 2000) and EVENT in first["path"]
    assert not any("garbage" in warning for warning in diff["warnings"])
    (held,) = dumps.report("roots", dumps.after, "--type", SUBSCRIBER)["paths"]
    assert held["count"] == 2010 and EVENT in held["path"]

    graph = tmp_path / "after.gcdump"
    dumps.run("export", dumps.after, "--format", "gcdump", "-o", graph)
    assert counted_by_microsoft(graph)[SUBSCRIBER] == 2010
    assert b"out of stock" not in graph.read_bytes().replace(b"\0", b"")
    text = fleetprof("heap", graph).stdout
    assert "Unreachable: " in text and "Largest hole" in text
    warnings = fleetprof("diff", dumps.snapshot, graph).stderr
    assert "--live" in warnings and "mixes dumps and heap snapshots" in warnings
    assert "TestApp.Garbage" not in by_type(report("heap", graph, "--live", "--limit", 0))
    assert "TestApp.Bulky[]" in by_type(report("heap", graph, "--generation", "loh"))


def test_info_shows_modules_stacks_and_exceptions_even_of_a_mini_dump(dumps):
    info = dumps.report("info", dumps.mini)
    assert info["runtime"].startswith(".NET 8.0.") and info["processes"][0]["pid"] == dumps.pid
    modules = {module["path"].rpartition("/")[2]: module for module in info["modules"]}
    assert modules["TestApp.dll"]["kind"] == "managed"
    assert modules["libcoreclr.so"]["build_id"] in info["runtime"]
    failing, *others = info["threads"]
    assert failing["exception"] == {
        "type": "System.InvalidOperationException",
        "message": "out of stock",
        "inner": {"type": "System.TimeoutException", "message": "no answer"},
    }
    assert any("Dumped.FailAndPark" in frame for frame in failing["stack"])
    (main,) = (thread for thread in others if thread["tid"] == dumps.pid)
    assert main["stack"][-1] == "TestApp.Program.Main(System.String[])"
    assert not any("exception" in thread for thread in others)


def test_a_crash_shows_its_exception_and_signal(tmp_path):
    core = tmp_path / "crash"
    on_crash = {"DbgEnableMiniDump": 1, "DbgMiniDumpType": 1, "DbgMiniDumpName": core}
    env = {f"DOTNET_{name}": value for name, value in on_crash.items()}
    with start_app("dumped-crash", env=env, wrap=("prlimit", "--core=0")) as app:
        app.process.stdin.write(b"report\n")
        app.process.wait(120)
    text = fleetprof("info", core, env=installed(10)).stdout
    assert "Exception System.InvalidOperationException: the cart is gone" in text
    assert "<CrashOnReport>" in text and "6 (Aborted)" in text


def test_what_has_no_readable_heap_says_why(dumps, tmp_path):
    def refusal(content):
        (tmp_path / "core").write_bytes(content)
        return dumps.run("heap", tmp_path / "core", status=1).stderr

    assert "mini or triage dump, which has no heap" in refusal(dumps.mini.read_bytes())
    assert "cut off after 1000000 of" in refusal(dumps.mini.read_bytes()[:1_000_000])
    assert "cut off" in refusal(dumps.before.read_bytes()[:100_000])
    assert "core of a native process" in refusal(made_up_core("/usr/lib/libc.so.6"))
    assert "a Windows process dump" in refusal(b"MDMP\x93\xa7" + bytes(100))


def test_a_dump_of_a_collection_is_refused_or_right(tmp_path):
    """While it only marks, a collection leaves the heap readable."""
    core = tmp_path / "core"

    def is_refused():
        createdump(app, 10, core)
        words = [CLI, "heap", core, "--type", "TestApp.Link"]
        done = subprocess.run(
            words, env=environment(**installed(10)), capture_output=True, text=True
        )
        core.unlink()
        if done.returncode == 0:
            assert "100,000" in done.stdout
            return False
        assert done.returncode == 1 and "in the middle of a garbage collection" in done.stderr
        return True

    with start_app("dumped-collecting") as app:
        app.process.stdin.write(b"report\n")
        wait_until(is_refused, "a dump of objects on the move", timeout=300)


def test_the_library_is_never_the_one_that_the_dump_names(dumps, tmp_path):
    """That runtime is where the process had it, but is not installed."""
    planted = tmp_path / "8.0.99"
    planted.mkdir()
    (planted / "libmscordaccore.so").symlink_to(runtime_directory(8) / "libmscordaccore.so")
    core = tmp_path / "core"
    core.write_bytes(made_up_core(planted / "libcoreclr.so"))
    (planted / "libcoreclr.so").write_bytes(core.read_bytes()[-1024:])
    needed = f"libmscordaccore.so of .NET 8.0.99 (build id {'ab' * 20})"
    assert needed in fleetprof("heap", core, status=1).stderr
    info = report("info", core)
    assert needed in info["warnings"][0] and info["modules"][0]["build_id"] == "ab" * 20

    assert report("info", dumps.mini, "--dac", runtime_directory(8))["threads"]
    wrong = fleetprof("heap", dumps.after, "--dac", runtime_directory(10), status=1).stderr
    assert "the dump needs .NET 8.0." in wrong
    assert b"CLRDataCreateInstance" in CLI.read_bytes()
    assert b"CLRDataCreateInstance" not in COLLECTOR.read_bytes()


def test_a_crash_in_the_confined_library_is_an_error(dumps, tmp_path):
    library = tmp_path / "false.so"
    source = ROOT / "tests/apps/native/false_dac.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    refusal = fleetprof("heap", dumps.mini, "--dac", library, status=1).stderr
    assert "the data access library crashed" in refusal and "signal 11" in refusal


def test_a_stored_heap_graph_outlives_its_dump(timed_fleet, clock, tmp_path):
    fleet = timed_fleet
    fleet.add_agent("web-1")
    app = fleet.add_app("dumped")
    fleet.wait_for_processes(app.selector)
    words = ["capture", "dump", app.selector, "--heap-graph"]
    assert "has no heap" in fleet.run(*words, "--dump-type", "mini", status=2).stderr
    job = fleet.report(*words)
    dump, graph = job["captures"]
    assert [(c["labels"]["kind"], c["state"]) for c in (dump, graph)] == [
        ("dump", "done"),
        ("heap", "done"),
    ]
    assert leftovers(app) == [] and app.responds()
    assert "fleetprof get" in fleet.run("heap", f"capture:{dump['id']}", status=1).stderr
    packed = tmp_path / "packed"
    fleet.run("get", dump["id"], "-o", packed)
    assert subprocess.check_output(["zstd", "-dc", packed]).startswith(b"\x7fELF")
    whole = fleet.report("heap", f"job:{job['job']}")
    assert report("heap", packed, "--dac", "/none")["rows"] == whole["rows"]
    assert whole["warnings"] == []

    clock.advance(hours=25)
    assert "expired" in fleet.run("get", dump["id"], "-o", packed, status=1).stderr
    heap = fleet.report("heap", app.selector, "--since", "2d")
    assert heap["generations"] == whole["generations"] and heap["unreachable_objects"] >= 300
    (held,) = fleet.report("roots", f"capture:{graph['id']}", "--type", SUBSCRIBER)["paths"]
    assert EVENT in held["path"]
    fleet.run("get", graph["id"], "-o", tmp_path / "kept.gcdump")
    assert report("heap", tmp_path / "kept.gcdump")["objects"] == heap["objects"]


def test_a_dump_is_kept_when_its_graph_fails(tmp_path):
    """An upgrade has replaced the runtime, so the library beside it may be of another build."""
    path, original = tmp_path / "app.dmp.zst", runtime_directory(10)
    copy = tmp_path / original.relative_to(original.parents[2])
    shutil.copytree(original, copy)
    shutil.copytree(original.parents[2] / "host", tmp_path / "host")
    host = shutil.copy(original.parents[2] / "dotnet", tmp_path)
    with start_app("idle", wrap=("sh", "-c", 'shift; exec "$0" "$@"', host)) as app:
        words = ["record", "dump", "--pid", app.pid, "--heap-graph", "-o"]
        (copy / "libcoreclr.so").unlink()
        shutil.copy(original / "libcoreclr.so", copy)
        assert "ends in .zst" in fleetprof(*words, tmp_path / "app.dmp", status=2).stderr
        assert (
            "no heap graph: its runtime has been replaced"
            in fleetprof(*words, path, status=1).stderr
        )
    shutil.rmtree(tmp_path / "shared")
    assert report("heap", path, env=installed(10))["complete"]


def test_the_agent_takes_the_library_from_another_users_container(tmp_path):
    path = tmp_path / "app.dmp.zst"
    with start_app("held", 321, runtime=8, wrap=(*in_container(), *as_user())) as app:
        fleetprof("record", "dump", "--pid", app.pid, "--heap-graph", "-o", path)
    heap = report("heap", path, "--type", MARKER)
    assert heap["rows"][0]["count"] == 321 and heap["warnings"] == []
