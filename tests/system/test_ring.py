"""The ring of both engines: what its cuts hold, and what they must not."""

import contextlib
import json
import re
import signal
import subprocess
import time

import pytest
from dotnet import RUNTIMES, build_project, dotnet_root, dotnet_trace, require_root, start_app
from kernel import cost, top, warns
from product import CLI, ROOT, environment, fleetprof, report, wait_until
from recorder import run_tool

ENGINES = ("kernel", "runtime")
BEFORE_S = 2


class Ring:
    """A running `fleetprof record` with a ring."""

    def __init__(self, process, path):
        self.process = process
        self.path = path
        self.cuts = 0

    def read_until(self, start):
        said = ""
        while not (line := self.process.stderr.readline()).startswith(start):
            assert line, said
            said += line
        return line

    def next_file(self):
        self.read_until("wrote")
        self.cuts += 1
        return self.path.with_suffix(f".{self.cuts - 1}.nettrace") if self.cuts > 1 else self.path

    def cut(self):
        self.process.send_signal(signal.SIGUSR2)
        return self.next_file()

    def last_file(self, status=0):
        path = self.next_file()
        assert self.process.wait() == status, self.process.stderr.read()
        return path

    def stop(self):
        self.process.terminate()
        return self.last_file()


@contextlib.contextmanager
def start_ring(path, kind, *words, first="keeping the last"):
    if "--engine=kernel" in words or kind == "native":
        require_root("perf_event on whole CPUs")
    with subprocess.Popen(
        list(map(str, [CLI, "record", kind, "-o", path, *words])),
        env=environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            ring = Ring(process, path)
            ring.read_until(first)
            yield ring
        finally:
            process.terminate()


def eras_in(table):
    return set(re.findall(r"Eras\.(Dawn|Early|Late)", str(table)))


def cut_late_era(rings):
    """A cut of each ring that shows the late era; on a starved machine not every one does."""
    files = {}

    def shows_it(name, path):
        info = report("info", path)
        assert (info["complete"], info["lost_events"]) == (True, 0), name
        assert not warns(info, "too small"), name
        if name == "gc":
            return sum(report("gc", path)["collections"]) > 0
        eras = eras_in(top(path))
        assert eras <= {"Late"}, name
        return eras or name == "native"

    def cut_the_rest():
        rest = {name: ring for name, ring in rings.items() if name not in files}
        for ring in rest.values():
            ring.process.send_signal(signal.SIGUSR2)
        paths = {name: ring.next_file() for name, ring in rest.items()}
        files.update({name: path for name, path in paths.items() if shows_it(name, path)})
        return len(files) == len(rings)

    wait_until(cut_the_rest, "the late era in every ring", timeout=300)
    return files


def traceevent_eras(path, engine):
    """The eras that Microsoft's readers find in the samples. They must see no losses."""
    checker = build_project(ROOT / "tests/apps/traceorder") / "TraceOrder.dll"
    seen = json.loads(run_tool(dotnet_root() / "dotnet", checker, path))
    assert (seen["lost"], seen["backwards"]) == (0, 0)
    if engine == "runtime":
        words = ("topN", "--number", "99", "--inclusive", "--verbose")
        return eras_in(run_tool(dotnet_trace(), "report", path, *words))
    stacks = build_project(ROOT / "tests/apps/tracestacks") / "TraceStacks.dll"
    return eras_in(run_tool(dotnet_root() / "dotnet", stacks, path))


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_cut_holds_its_window_and_nothing_older(tmp_path, runtime):
    kinds = {
        "cpu-kernel": ("cpu", "--engine=kernel"),
        "cpu-runtime": ("cpu", "--engine=runtime"),
        "timeline-kernel": ("timeline", "--engine=kernel"),
        "exceptions": ("exceptions",),
        "alloc": ("alloc",),
        "gc": ("gc", "--interval=100ms"),
        "native": ("native",),
    }
    with start_app("eras", runtime=runtime) as app, contextlib.ExitStack() as stack:
        app.report()
        rings = {
            name: stack.enter_context(
                start_ring(
                    tmp_path / f"{name}.nettrace",
                    *words,
                    f"--pid={app.pid}",
                    f"--before={BEFORE_S}s",
                )
            )
            for name, words in kinds.items()
        }
        wait_until(lambda: "Early" in eras_in(top(rings["cpu-kernel"].cut())), "a first cut")
        rings["timeline-kernel"].cut()  # after which the sleeper's wait must go on
        app.report()
        time.sleep(BEFORE_S)  # the least that must pass
        files = cut_late_era(rings)
        for ring in rings.values():
            ring.process.terminate()
        for ring in rings.values():
            ring.last_file()
        wait_until(lambda: not app.is_traced(), "the sessions to end")

    assert report("info", files["cpu-kernel"])["duration_ms"] >= BEFORE_S * 1000
    for name in ("exceptions", "alloc"):
        assert cost(top(files[name]), "?") == 0, name
    rows = report("exceptions", files["exceptions"])["rows"]
    assert [row["type"] for row in rows] == ["System.TimeoutException"]
    assert "FormatException" not in str(report("exceptions", files["timeline-kernel"]))
    for engine in ENGINES:
        assert traceevent_eras(files[f"cpu-{engine}"], engine) == {"Late"}

    # No thread has more time than the window is long, however long it has lived or slept.
    length_ms = report("info", files["cpu-runtime"])["duration_ms"]
    threads = top(files["cpu-runtime"], "--by", "thread")["by"]["values"]
    (worker,) = (thread for thread in threads if thread["name"].startswith("worker"))
    assert 0 < worker["total"] <= length_ms * 1.05
    length_ms = report("info", files["timeline-kernel"])["duration_ms"]
    waits = top(files["timeline-kernel"], "--blocked")
    assert cost(waits, "Eras.Slumber") == pytest.approx(length_ms, rel=0.05)


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("death", ("kill", "crash"))
def test_a_dead_process_leaves_a_named_trace(tmp_path, runtime, death):
    with start_app("eras", runtime=runtime) as app, contextlib.ExitStack() as stack:
        rings = {
            engine: stack.enter_context(
                start_ring(
                    tmp_path / f"{engine}.nettrace",
                    "cpu",
                    f"--engine={engine}",
                    f"--pid={app.pid}",
                    "--ring=32M",
                )
            )
            for engine in ENGINES
        }
        app.report()
        app.report()
        if death == "kill":
            app.process.kill()
        else:
            app.process.stdin.write(b"report\n")
        app.process.wait()
        files = {engine: ring.last_file() for engine, ring in rings.items()}

    for engine, path in files.items():
        table = top(path)
        assert warns(table, "the process exited"), engine
        assert eras_in(table) >= {"Early", "Late"}, engine
        assert report("info", path)["lost_events"] == 0
        if death == "kill":
            assert traceevent_eras(path, engine) >= {"Early", "Late"}


@pytest.mark.parametrize(
    "words", (("exceptions",), ("timeline", "--engine=kernel")), ids=ENGINES[::-1]
)
def test_a_storm_overruns_a_small_ring_and_the_cut_says_so(tmp_path, words):
    path = tmp_path / "storm.nettrace"
    with (
        start_app("eras-storm") as app,
        start_ring(path, *words, f"--pid={app.pid}", "--ring=1M", "--before=1h") as ring,
    ):
        first = app.report()
        wait_until(lambda: app.report() > first + 12000, "more exceptions than fit", timeout=180)
        ring.stop()
    thrown = report("exceptions", path)
    assert warns(thrown, "too small for --before 1h")
    assert thrown["rows"][0]["count"] > 0
    assert report("info", path)["lost_events"] == 0
    assert cost(top(path, "--blocked") if "timeline" in words else top(path), "Eras.ThrowOften") > 0


@pytest.mark.parametrize("engine", ENGINES)
def test_a_launched_command_leaves_its_last_part_when_it_exits(tmp_path, engine):
    command = (dotnet_root() / "dotnet", build_project(ROOT / "tests/apps") / "TestApp.dll", "eras")
    words = (f"--engine={engine}", "--ring=16M", "--", *command)
    with start_ring(tmp_path / "run.nettrace", "cpu", *words) as ring:
        ring.process.stdin.write("report\nreport\n")
        ring.process.stdin.close()
        path = ring.last_file()
    assert report("info", path)["complete"]
    assert eras_in(top(path)) >= {"Early", "Late"}


@pytest.mark.parametrize("manual", ((), ("--manual",)), ids=("plain", "manual"))
def test_job_snapshot_cuts_a_ring_any_number_of_times(fleet, manual):
    fleet.add_agent("web-1")
    app = fleet.add_app("eras")
    fleet.wait_for_processes(app.selector, 1)
    words = ("capture", "exceptions", app.selector, "--ring=8M", "--duration=30d", "--detach")
    job = fleet.run(*words, *manual).stdout.strip()

    def holds(era):
        (row,) = fleet.report("job", "snapshot", job)["captures"]
        assert row["state"] == "done"
        return era in eras_in(fleet.report("top", f"capture:{row['id']}"))

    app.report()
    assert holds("Early")
    app.report()
    assert holds("Early")
    assert holds("Late")
    assert fleet.report("job", "stop", job)["done"] == (3 if manual else 4)
    assert warns(fleet.report("top", f"job:{job}"), "overlapped")
    assert "has ended" in fleet.run("job", "snapshot", job, status=1).stderr
    wait_until(lambda: not app.is_traced(), "the sessions to end")


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (("cpu", "--ring=512K"), "--ring must be from 1M to 4096M"),
        (("cpu", "--before=0"), "--before must be from 1s to 30d"),
        (("cpu", "--ring=8M", "--duration=31d"), "--duration must be from 1s to 30d"),
        (("heap", "--ring=8M"), "takes no --ring"),
    ],
)
def test_a_bad_ring_is_refused(tmp_path, words, complaint):
    assert (
        complaint in fleetprof("record", *words, "--pid=1", "-o", tmp_path / "x", status=2).stderr
    )
