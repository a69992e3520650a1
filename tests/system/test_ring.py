"""The ring of both engines: what its cuts hold, and what they must not."""

import contextlib
import re
import signal
import subprocess
import time

import pytest
from dotnet import (
    app_command,
    dotnet_trace,
    every_runtime,
    start_app,
)
from kernel import cost, top, warns
from oracles import agent_events, ask_traceevent, run_tool
from product import AGENT, CLI, environment, fleetprof, report, started, wait_until
from wraps import require_perf_event, require_root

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
        require_perf_event()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with started(CLI, "record", kind, "-o", path, *words, end=signal.SIGTERM, **pipes) as process:
        ring = Ring(process, path)
        ring.read_until(first)
        yield ring


def eras_in(table):
    return set(re.findall(r"Eras\.(Dawn|Early|Late)", str(table)))


def await_era(ring, era):
    wait_until(lambda: era in eras_in(top(ring.cut())), f"the era {era} in a cut", timeout=300)


def cut_late_era(rings):
    """A cut of each ring that shows the late era without loss; on a starved machine not all do."""
    files = {}

    def shows_it(name, path):
        info = report("info", path)
        assert info["complete"] and not warns(info, "too small"), name
        if info["lost_events"]:
            return False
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
    agent_events(path)
    if engine == "runtime":
        words = ("topN", "--number", "99", "--inclusive", "--verbose")
        return eras_in(run_tool(dotnet_trace(), "report", path, *words))
    return eras_in(ask_traceevent("TraceStacks", path))


@every_runtime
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
        await_era(rings["cpu-kernel"], "Early")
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


@every_runtime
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
        for ring in rings.values():  # what a runtime has not sent yet dies with it
            await_era(ring, "Late")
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
    command = app_command("eras")
    words = (f"--engine={engine}", "--ring=16M", "--", *command)
    with start_ring(tmp_path / "run.nettrace", "cpu", *words) as ring:
        ring.process.stdin.write("report\nreport\n")
        ring.process.stdin.close()
        path = ring.last_file()
    assert report("info", path)["complete"]
    assert eras_in(top(path)) >= {"Early", "Late"}


def test_a_directory_of_overlapping_cuts_says_so(tmp_path):
    with (
        start_app("eras") as app,
        start_ring(tmp_path / "t.nettrace", "exceptions", f"--pid={app.pid}", "--ring=64M") as ring,
    ):
        app.report()
        ring.cut()
        assert not warns(top(tmp_path), "overlap")
        ring.stop()
    assert warns(top(tmp_path), "counts twice")


# The command's parent is the recorder's child.
ASK_FOR_A_CUT = 'read _ _ _ recorder _ </proc/$PPID/stat; kill -USR2 "$recorder"; sleep 1'


@pytest.mark.parametrize(
    "words", (("--children", "-o", "t"), ("-o", "-"), ("-o", "-", "--stop-on=exit!=0")), ids=str
)
def test_a_tree_or_a_pipe_gets_one_cut(tmp_path, words):
    require_perf_event()
    command = ("--", "sh", "-c", f"{ASK_FOR_A_CUT}; exit 3")
    options = {"status": 3, "cwd": tmp_path, "text": False}
    done = fleetprof("record", "cpu", "--engine=kernel", "--ring=4M", *words, *command, **options)
    assert b"USR2" not in done.stderr and done.stderr.count(b"wrote") == 1
    if "--children" not in words:
        (tmp_path / "t").write_bytes(done.stdout)
    assert [path.name for path in tmp_path.iterdir()] == ["t"]
    assert (tmp_path / "t").read_bytes().startswith(b"Nettrace")  # and is no archive of cuts


# Each program spins until the shell has seen it in a cut. Then the window moves past the first.
HOST = """
cp "$(command -v yes)" early && cp early late || exit 1
: >log
"$1" record cpu --host-wide --before 1s -o t.nettrace 2>log & recorder=$!
cuts=0
await() {
    until [ "$(grep -c "$1" log)" -ge "$2" ]; do kill -0 $recorder || exit 1; sleep 0.1; done
}
await keeping 1
for program in early late; do
    ./$program >/dev/null & spinner=$!
    while :; do
        kill -USR2 $recorder; await wrote $((cuts += 1))
        mv t*.nettrace $program.cut
        "$2" top $program.cut --process $program 2>/dev/null | grep -q '[0-9]%' && break
    done
    kill $spinner; wait $spinner; sleep 1.5
done
kill $recorder; wait $recorder
"""


def test_a_host_wide_cut_holds_only_the_processes_of_its_window(tmp_path):
    unshare = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")
    require_root("pid namespaces", *unshare)
    command = [*unshare, "sh", "-c", HOST, "sh", AGENT, CLI]
    subprocess.run(command, cwd=tmp_path, env=environment(), check=True, timeout=600)
    assert top(tmp_path / "late.cut", "--process", "late")["total"] > 0
    assert top(tmp_path / "late.cut", "--process", "early")["total"] == 0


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


@pytest.mark.parametrize("words", (("exceptions",), ("cpu", "--engine=kernel")), ids=ENGINES[::-1])
def test_an_agent_that_is_killed_during_a_cut_uploads_its_first_part(fleet, words):
    if "--engine=kernel" in words:
        require_perf_event()
    agent = fleet.add_agent("web-1")
    app = fleet.add_app("eras")
    fleet.wait_for_processes(app.selector, 1)
    condition = "exception:TimeoutException"
    options = (f"--stop-on={condition}", "--before=1h", "--after=10m", "--detach")
    job = fleet.report("capture", *words, app.selector, *options)["job"]
    app.report()
    app.report()

    def spooled(text):
        parts = agent.spool.glob("*.part")
        return any(text.encode("utf-16-le") in part.read_bytes() for part in parts)

    # The second is a key of the trigger's event; the condition itself is among the settings too.
    wait_until(lambda: spooled("Early") and spooled('"condition"'), "the cut", timeout=180)
    agent.kill()
    assert app.responds()
    agent.start()
    wait_until(lambda: fleet.report("captures", app.selector)["captures"], "the upload")
    table = wait_until(lambda: fleet.report("top", f"job:{job}", "--limit=0"), "the profile")
    assert "Early" in eras_in(table)
    assert warns(table, "the agent was killed")
    assert table["trigger"]["condition"] == condition
    wait_until(lambda: not app.is_traced(), "the sessions to end")
