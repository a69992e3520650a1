"""The kernel engine when a target execs or forks, a ring runs full, or the agent is killed."""

import signal
import subprocess

import pytest
from fleet import unique_service
from kernel import cost, recording, top, warns
from native import build, start_native
from product import fleetprof, report, wait_until
from wraps import as_user, require_perf_event

MIB = 1 << 20


@pytest.fixture
def app():
    require_perf_event()
    service = unique_service()
    with start_native(build("errands.c"), env={"OTEL_SERVICE_NAME": service}) as started:
        started.selector = f"service={service}"
        yield started


def probes_of(pid):
    """The uprobes that the agent with this pid has made."""
    script = "mount -t tracefs nodev /mnt && cat /mnt/uprobe_events"
    lines = subprocess.check_output(["unshare", "--mount", "sh", "-c", script], text=True)
    return [line for line in lines.splitlines() if f":fleetprof/p{pid}_" in line]


def test_an_exec_frees_all_memory_and_moves_the_heap(path, app):
    with recording(path, app.pid, kind="native"):
        for _ in range(6):
            app.ask("keep")
            app.ask("exec")
        app.ask("keep")
    assert cost(top(path), "!keep") == 7 * 8 * MIB
    assert top(path)["total"] < 8 * 8 * MIB
    assert cost(top(path, "--metric=net"), "!keep") == 8 * MIB


@pytest.mark.parametrize("kind", ["cpu", "wall"])
def test_code_is_named_before_and_after_an_exec(path, app, kind):
    with recording(path, app.pid, "--rate=999", kind=kind):
        for line in ("burn", "exec", "burn"):
            app.ask(line)
    table = top(path, "--metric=running" if kind == "wall" else "--metric=time")
    assert cost(table, "errands!burn") > 0.8 * table["total"]
    assert cost(top(path), "?!?") < 0.05 * top(path)["total"]


def test_a_child_does_not_inherit_the_probes(path, app):
    with recording(path, app.pid, kind="native") as recorder:
        recorder.process.send_signal(signal.SIGSTOP)
        app.ask("child")
        app.ask("keep")
        recorder.process.send_signal(signal.SIGCONT)
    assert report("info", path)["lost_events"] == 0
    assert cost(top(path), "!keep") == 8 * MIB


def test_a_loss_that_no_later_event_reports_is_warned_of(path, app):
    with recording(path, app.pid, kind="native") as recorder:
        recorder.process.send_signal(signal.SIGSTOP)
        app.ask("churn")
        recorder.process.send_signal(signal.SIGCONT)
    assert cost(top(path), "!churn") < 20000 * 4096
    assert report("info", path)["lost_events"] > 0
    assert warns(top(path), "more were lost than are counted")
    assert warns(top(path), "looks like a leak")


def test_a_tracepoint_gives_one_event_a_hit_and_a_silent_one_a_warning(path, app):
    events = "--kernel-events=sched:sched_stat_runtime,syscalls:sys_enter_reboot"
    with recording(path, app.pid, events, kind="events"):
        app.ask("burn")
    view = report("events", path, "--provider=Linux-Kernel", "--limit=0")
    counted = sum(row["fields"]["runtime"] for row in view["rows"])
    assert 0 < counted <= app.cpu_seconds() * 1e9
    assert [w for w in view["warnings"] if "tracepoint" in w] == [
        "no thread of the process passed the tracepoint syscalls:sys_enter_reboot"
    ]


def test_a_blocked_thread_counts_even_if_its_stack_may_not_be_read(path):
    wrap = ("setpriv", "--bounding-set=-dac_override,-dac_read_search")
    with (
        start_native(build("errands.c"), wrap=as_user()) as app,
        recording(path, app.pid, kind="wall", duration="3s", wrap=wrap) as recorder,
    ):
        recorder.finish()
    table = top(path)
    assert table["total"] == pytest.approx(2 * report("info", path)["duration_ms"], rel=0.25)
    assert warns(table, "CAP_SYS_PTRACE")


def test_malloc_follows_a_launched_command_and_admits_unknown_addresses(path, app):
    command = ("record", "native", "--malloc", "-o", path, "--", build("errands.c"))
    fleetprof(*command, input="align\n")
    assert cost(top(path), "!align") == 5000
    assert warns(top(path), "posix_memalign")
    assert not warns(top(path), "saw no call")

    fleetprof(*command[:-1], build("errands.c", "-static"), input="align\n")
    assert warns(top(path), "saw no call")


def test_wall_checks_its_samples_against_the_kernels_count(path):
    """At one sample a second, a quarter of a second is too much or too little."""
    with (
        start_native(build("errands.c")) as app,
        recording(path, app.pid, "--rate=1", kind="wall"),
    ):
        wait_until(lambda: app.ask("burn") and app.cpu_seconds() > 0.25, "the app to use CPU")
    assert warns(top(path), "but the kernel counted")


def test_a_killed_agent_uploads_what_it_had_and_removes_its_probes(fleet, app):
    agent = fleet.add_agent("web-1")
    wait_until(lambda: fleet.report("ps", "--all", app.selector)["processes"], "the app")
    words = ("capture", "native", app.selector, "--malloc", "--duration=60s", "--detach")
    job = fleet.report(*words)["job"]
    wait_until(lambda: fleet.targets(job)[0]["elapsed_ms"], "the job to record")
    app.ask("keep")
    wait_until(lambda: any(b"map_memory" in f.read_bytes() for f in agent.spool.iterdir()), "data")
    pid = agent.pid
    assert probes_of(pid)
    agent.kill()
    assert app.ask("align") == "done"
    agent.start()
    wait_until(lambda: fleet.report("captures", app.selector)["captures"], "the upload")
    assert probes_of(pid) == []
    table = wait_until(lambda: fleet.report("top", f"job:{job}", "--metric=net"), "the profile")
    assert cost(table, "!keep") == 8 * MIB
    assert warns(table, "incomplete")
