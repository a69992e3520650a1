"""The rules that keep heaps and dumps from hurting a service."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from dotnet import start_app
from fleet import unique_service
from pausing import MARKER, MIB, leftovers, logged, logging_hooks, run_wrapped
from procfs import children_of, is_running, peak_bytes
from product import AGENT, CLI, environment, fleetprof, report, wait_until
from wraps import require_root, with_mock_cgroup

MINI = ("--dump-type", "mini")


@pytest.fixture
def log(tmp_path):
    return tmp_path / "hooks.log"


def start_service(fleet, count, *agent_options):
    """That many processes of one service on one host, by rising pid."""
    agent = fleet.add_agent("web-1", *agent_options)
    service = unique_service()
    apps = [fleet.add_app("idle", service=service) for _ in range(count)]
    fleet.wait_for_processes(apps[0].selector, count)
    return agent, apps[0].selector, sorted(apps, key=lambda app: app.pid)


def in_turn(apps):
    return [f"{hook} {app.pid}" for app in apps for hook in ("drain", "resume")]


def await_file(path):
    return f"while [ ! -e {path} ]; do sleep 0.05; done"


def test_several_processes_need_consent_and_take_turns_across_jobs(fleet, log):
    _, selector, apps = start_service(fleet, 3, *logging_hooks(log, drain="sleep 0.3"))
    said = fleet.run("capture", "heap", selector, status=2, stdin=subprocess.DEVNULL).stderr
    assert "would pause 3 processes, one of a service at a time" in said and "--yes" in said
    assert logged(log) == []

    first = fleet.report("capture", "heap", selector, "--yes", "--detach")["job"]
    second = fleet.report("capture", "dump", selector, *MINI, "--yes")
    targets = fleet.wait_for_states(first, *["done"] * 3) + second["captures"]
    lines = logged(log)
    assert sorted(lines) == sorted(in_turn(apps) * 2)
    assert [line.replace("drain", "resume") for line in lines[::2]] == lines[1::2]
    assert all(target["pause_ms"] > 0 for target in targets)


def test_one_service_takes_turns_across_hosts(fleet, log):
    _, selector, (app,) = start_service(fleet, 1, *logging_hooks(log, drain="sleep 0.7"))
    fleet.add_agent("web-2", *logging_hooks(log, drain="sleep 0.7"))  # it sees the same process
    fleet.wait_for_processes(selector, 2)
    fleet.run("capture", "dump", selector, *MINI, "--yes")
    assert logged(log) == in_turn([app, app])


def test_parallel_lets_that_many_pause_at_once(fleet, log, tmp_path):
    gate = tmp_path / "gate"
    _, selector, _ = start_service(fleet, 3, *logging_hooks(log, drain=await_file(gate)))
    job = fleet.report("capture", "dump", selector, *MINI, "-y", "--parallel=2", "--detach")["job"]
    fleet.wait_for_states(job, "starting", "starting", "queued")
    gate.touch()
    fleet.wait_for_states(job, *["done"] * 3)


def test_the_first_failure_leaves_the_rest_alone_in_a_schedule_too(fleet, log):
    second_fails = f"[ $(grep -c drain {log}) != 2 ]"
    _, selector, apps = start_service(fleet, 3, *logging_hooks(log, drain=second_fails))
    job = fleet.report("capture", "dump", selector, *MINI, "--yes", status=1)
    done, failed, spared = job["captures"]
    assert (done["state"], failed["state"], spared["state"]) == ("done", "failed", "cancelled")
    assert "the drain hook failed: it ended with exit status 1" in failed["error"]
    assert f"the capture of pid {apps[1].pid} on web-1 failed" in spared["error"]
    assert logged(log) == in_turn(apps[:2])

    log.unlink()
    schedule = ("schedule", "set", "nightly", "dump", selector, *MINI, "--every=1d", "--jitter=0")
    said = fleet.run(*schedule, status=2, stdin=subprocess.DEVNULL).stderr
    assert "would pause 3 processes in every run" in said
    fleet.run(*schedule, "--yes")

    def outcome():
        runs = fleet.http("GET", "/api/v1/schedules/nightly")[1]["runs"]
        return runs and runs[0]["state"] != "running" and runs[0]

    assert wait_until(outcome, "the run")["state"] == "partial"
    assert logged(log) == in_turn(apps[:2])


def test_a_snapshot_that_lost_events_stops_the_job(fleet):
    fleet.add_agent("web-1")
    service = unique_service()
    first, _ = (fleet.add_app("held", 1_000_000, service=service) for _ in range(2))
    fleet.wait_for_processes(first.selector, 2)
    job = fleet.report("capture", "heap", first.selector, "--buffer=16M", "--yes", status=1)
    cut, spared = job["captures"]
    assert (cut["state"], spared["state"]) == ("failed", "cancelled") and "--buffer" in cut["error"]


def test_the_agent_holds_no_snapshot_in_memory(fleet):
    reusing_memory = f"ASAN_OPTIONS={environment()['ASAN_OPTIONS']}:quarantine_size_mb=0"
    agent = fleet.add_agent("web-1", wrap=("env", reusing_memory))
    app = fleet.add_app("held", 3_000_000)  # a stream of 126 MiB
    fleet.wait_for_processes(app.selector)
    before = peak_bytes(agent.pid)
    heap = fleet.report("capture", "heap", app.selector)["report"]
    assert [row["count"] for row in heap["rows"] if row["type"] == MARKER] == [3_000_000]
    assert peak_bytes(agent.pid) - before < 64 * MIB


def test_a_failed_resume_keeps_the_dump_and_stops_the_job(fleet, log):
    _, selector, apps = start_service(fleet, 2, *logging_hooks(log, resume="exit 3"))
    kept, spared = fleet.report("capture", "dump", selector, *MINI, "-y", status=1)["captures"]
    assert (kept["state"], spared["state"]) == ("incomplete", "cancelled")
    assert "may still be drained: the resume hook failed" in kept["error"]
    assert logged(log) == in_turn(apps[:1])


@pytest.mark.parametrize(("kind", "start"), [("heap", b"!FastSerialization"), ("dump", b"ELF")])
def test_a_failed_resume_fails_record_and_keeps_its_file(tmp_path, kind, start):
    path = tmp_path / "capture"
    with start_app("idle") as app:
        words = ("record", kind, "--pid", app.pid, "-o", path, "--resume-hook=false")
        assert "may still be drained" in fleetprof(*words, status=1).stderr
    assert list(tmp_path.iterdir()) == [path]
    with path.open("rb") as file:
        assert start in file.read(32)
    path.unlink()


@pytest.mark.parametrize(("command", "state"), [("stop", "cancelled"), ("abort", "aborted")])
def test_ending_a_job_while_it_drains_resumes_and_pauses_nothing(
    fleet, log, tmp_path, command, state
):
    gate = tmp_path / "gate"
    _, selector, apps = start_service(fleet, 2, *logging_hooks(log, drain=await_file(gate)))
    job = fleet.report("capture", "dump", selector, "--yes", "--detach")["job"]
    wait_until(lambda: logged(log), "the drain hook")
    fleet.run("job", command, job)
    fleet.run("capture", "gc", selector, "--duration=1s")  # so the agent has heard of the end
    gate.touch()
    fleet.wait_for_states(job, state, state)
    wait_until(lambda: logged(log) == in_turn(apps[:1]), "the resume hook")
    assert fleet.report("captures", "kind=dump")["captures"] == []


def test_an_aborted_job_keeps_its_turn_until_its_process_is_resumed(fleet, log, tmp_path):
    gate = tmp_path / "gate"
    _, selector, apps = start_service(fleet, 2, *logging_hooks(log, drain=await_file(gate)))
    first, second = (
        fleet.report("capture", "dump", f"{selector},pid={app.pid}", *MINI, "--detach")["job"]
        for app in apps
    )
    fleet.wait_for_states(first, "starting")
    fleet.run("job", "abort", first)
    fleet.run("capture", "gc", selector, "--duration=1s")  # time for the second to start
    assert logged(log) == in_turn(apps)[:1]
    gate.touch()
    fleet.wait_for_states(first, "aborted")
    fleet.wait_for_states(second, "done")
    assert logged(log) == in_turn(apps)


def test_a_dry_run_estimates_and_touches_nothing(fleet, log):
    agent, selector, (app,) = start_service(fleet, 1, *logging_hooks(log), "--spool-size=16M")
    (fits,) = fleet.report("capture", "dump", selector, *MINI, "--dry-run")["captures"]
    assert fits["error"] is None and fits["estimate"]["pause_ms"] > 0
    assert "EST. PAUSE" in fleet.run("capture", "heap", selector, "--dry-run").stdout
    (large,) = fleet.report("capture", "dump", selector, "--dry-run")["captures"]
    assert large["estimate"]["bytes"] > 5 * fits["estimate"]["bytes"]
    assert re.search(r"spool: up to [\d.]+ MiB is needed, and only 16.0 MiB", large["error"])
    assert fleet.sql("SELECT count(*) FROM job") == "0"
    assert logged(log) == leftovers(app) == list(agent.spool.iterdir()) == []

    (real,) = fleet.report("capture", "dump", selector, status=1)["captures"]
    assert "not enough room in the agent's spool" in real["error"]
    assert re.search(r"--spool-size that is \d+M larger, or use 'fleetprof record'", real["error"])
    assert logged(log) == []


@pytest.mark.parametrize("dump_type", ["mini", "with-heap", "full"])
def test_the_estimated_size_of_a_dump_is_a_near_upper_bound(tmp_path, dump_type):
    path = tmp_path / "app.dmp"
    with start_app("held", 1_000_000) as app:
        words = ("record", "dump", "--pid", app.pid, "--dump-type", dump_type)
        estimate = report(*words, "--dry-run")["captures"][0]["estimate"]
        size = report(*words, "-o", path)["bytes"]
    path.unlink()
    assert size <= estimate["bytes"] <= 4 * size


def test_the_estimates_of_a_heap_cover_tiny_objects_in_a_large_array(tmp_path):
    """The runtime copies an array's references outside the buffer, at 8 bytes each."""
    path = tmp_path / "stream"
    tight = with_mock_cgroup(tmp_path / "cgroup", limit=512 * MIB, used=512 * MIB)
    with start_app("held", 8_000_000) as app:
        before = peak_bytes(app.pid)
        for buffer in "64M", "1G":
            words = ["record", "heap", f"--pid={app.pid}", f"--buffer={buffer}", "-o", path]
            (plan,) = run_wrapped(tight, *words, "--dry-run", "--json")["captures"]
            needed = float(re.search(r"needs about ([\d.]+) MiB", plan["error"])[1]) * MIB
            subprocess.run([AGENT, *words], env=environment(), check=True)
            assert peak_bytes(app.pid) - before <= needed
            assert path.stat().st_size <= plan["estimate"]["stored_bytes"]
    path.unlink()


def test_a_file_on_a_tmpfs_counts_as_memory(tmp_path):
    limit = with_mock_cgroup(tmp_path / "cgroup", limit=512 * MIB, used=448 * MIB)
    memory = tmp_path / "memory"
    memory.mkdir()
    wrap = (*limit, "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', memory)
    with start_app("held", 1_000_000) as app:
        words = ("record", "dump", "--pid", app.pid, "-o", memory / "app.dmp")
        said = run_wrapped(wrap, *words, status=1)
    assert "not enough memory" in said and "tmpfs" in said


def test_building_the_graph_is_killed_before_the_process_is():
    with start_app("held", 100_000) as app:
        words = [CLI, "record", "heap", f"--pid={app.pid}", "-o", "-"]
        with subprocess.Popen(words, env=environment(), stdout=subprocess.PIPE) as recorder:
            recorder.stdout.read(1)
            assert Path(f"/proc/{recorder.pid}/oom_score_adj").read_text() == "1000\n"
            recorder.communicate()


WALK = ("--provider=clr:GCHeapSnapshot", "--duration=1s")


def test_providers_that_walk_the_heap_take_turns_between_hooks(fleet, log):
    _, selector, apps = start_service(fleet, 2, *logging_hooks(log))
    plans = fleet.report("capture", "events", selector, *WALK, "--dry-run")["captures"]
    assert [plan["estimate"]["pause_ms"] > 0 for plan in plans] == [True, True]
    said = fleet.run("capture", "events", selector, *WALK, "--manual", "-y", status=2).stderr
    assert "takes no providers that walk the heap" in said
    fleet.run("capture", "events", selector, *WALK, "--yes", "--force")
    assert logged(log) == in_turn(apps)


@pytest.mark.parametrize("kind", ["events", "cpu"])
def test_providers_that_walk_the_heap_need_headroom(tmp_path, log, kind):
    tight = with_mock_cgroup(tmp_path / "cgroup", limit=512 * MIB, used=480 * MIB)
    with start_app("idle") as app:
        words = ("record", kind, *WALK, "--pid", app.pid, "-o", tmp_path / "app.nettrace")
        said = run_wrapped(tight, *words, *logging_hooks(log), status=1)
        assert "only 32.0 MiB of the cgroup's limit" in said and logged(log) == []
        said = run_wrapped(tight, *words, *logging_hooks(log, resume="false"), "--force", status=1)
        assert "may still be drained" in said and logged(log) == in_turn([app])


def test_a_host_can_forbid_kinds(fleet):
    _, selector, _ = start_service(fleet, 1, "--allow-kinds=cpu,events")
    assert "does not allow captures of kind dump" in (
        fleet.run("capture", "dump", selector, status=1).stderr
    )
    walk = "--provider=Microsoft-Windows-DotNETRuntime:0x1980001:5"
    assert "walk the heap" in fleet.run("capture", "events", selector, walk, status=1).stderr


def test_a_target_near_its_cgroup_limit_is_refused_with_the_figures(tmp_path):
    path = tmp_path / "app.gcdump"
    with start_app("held", 1_000_000) as app:
        words = ("record", "heap", "--pid", app.pid, "-o", path)
        tight = with_mock_cgroup(tmp_path / "cgroup", limit=512 * MIB, used=480 * MIB)
        said = run_wrapped(tight, *words, status=1)
        figures = r"needs about [\d.]+ MiB, and only 32.0 MiB of the cgroup's limit of 512.0 MiB"
        assert re.search(figures, said) and "--force" in said and not path.exists()
        (plan,) = run_wrapped(tight, *words, "--dry-run", "--json")["captures"]
        assert re.search(figures, plan["error"])
        run_wrapped(tight, *words, "--force")

        cached = with_mock_cgroup(tmp_path / "cgroup", 512 * MIB, 480 * MIB, cache=300 * MIB)
        run_wrapped(cached, *words)


def test_a_small_disk_is_refused_before_the_pause_and_forcing_it_fails_cleanly(tmp_path, log):
    require_root("a mount namespace", "unshare", "--mount")
    small = tmp_path / "small"
    small.mkdir()
    script = 'mount -t tmpfs -o size=20M none "$0" && exec "$@"'
    cramped = ("unshare", "--mount", "sh", "-c", script, small)
    figures = r": about [\d.]+ MiB is needed, and only 20.0 MiB is free"
    with start_app("idle", wrap=cramped) as app:
        words = ("record", "dump", "--pid", app.pid, *logging_hooks(log))
        said = run_wrapped(cramped, *words, "-o", small / "app.dmp", status=1)
        assert re.search("for the capture" + figures, said)
        words += ("--dump-directory", small, "-o", tmp_path / "app.dmp")
        assert re.search(f"process's {small}" + figures, fleetprof(*words, status=1).stderr)
        assert logged(log) == []

        said = fleetprof(*words, "--force", status=1).stderr
        assert "no dump was written" in said or "left no valid one" in said
        assert logged(log) == in_turn([app]) and app.responds()
        assert list(Path(f"/proc/{app.pid}/root{small}").iterdir()) == []
    assert not (tmp_path / "app.dmp").exists()


def test_a_hook_that_hangs_is_killed_and_resume_follows(tmp_path, log):
    with start_app("idle") as app:
        words = ("record", "heap", "--pid", app.pid, "-o", tmp_path / "app.gcdump")
        hooks = logging_hooks(log, drain="sleep 600")
        said = fleetprof(*words, *hooks, "--hook-timeout=2s", status=1).stderr
    assert "the drain hook failed: timed out after 2s" in said
    assert logged(log) == in_turn([app])


def test_a_hook_gets_labels_as_text_and_no_token(tmp_path, log):
    service = f"x; touch {tmp_path}/ran $(id)"
    hook = f'--drain-hook=echo "$FLEETPROF_KIND|$FLEETPROF_SERVICE|$FLEETPROF_TOKEN" >{log}'
    with start_app("idle", env={"OTEL_SERVICE_NAME": service}) as app:
        words = ("record", "dump", *MINI, "--pid", app.pid, "-o", tmp_path / "app.dmp", hook)
        said = fleetprof(*words, env={"FLEETPROF_TOKEN": "secret"}).stderr
    assert "no resume-hook to undo the drain-hook" in said
    assert logged(log) == [f"dump|{service}|"]
    assert not (tmp_path / "ran").exists()


def test_resume_runs_and_the_dump_goes_when_the_recorder_is_killed_mid_dump(tmp_path, log):
    with start_app("held", 2_000_000) as app:
        words = ["record", "dump", "--dump-type=full", "--pid", app.pid, "-o", tmp_path / "app.dmp"]
        hooks = logging_hooks(log, resume=f"echo to a closed pipe && echo finished >>{log}")
        with subprocess.Popen(
            list(map(str, [AGENT, *words, *hooks])), env=environment(), stderr=subprocess.PIPE
        ) as agent:
            assert b"pausing" in agent.stderr.readline()
            wait_until(lambda: leftovers(app) or agent.poll() is not None, "the dump")
            agent.kill()
        wait_until(lambda: logged(log) == [*in_turn([app]), "finished"], "the resume hook")
        assert leftovers(app) == [] and app.responds()


@pytest.mark.parametrize("guard_too", [False, True])
def test_resume_runs_once_after_the_agent_was_killed(fleet, log, tmp_path, guard_too):
    gate = tmp_path / "gate"
    agent, selector, apps = start_service(fleet, 2, *logging_hooks(log, drain=await_file(gate)))
    job = fleet.report("capture", "heap", selector, "--yes", "--detach")["job"]
    wait_until(lambda: logged(log), "the drain hook")
    (guard,) = [
        child
        for child in children_of(agent.pid)
        if b"\0guard\0" in Path(f"/proc/{child}/cmdline").read_bytes()
    ]
    os.kill(guard, signal.SIGSTOP)  # so that it does nothing between the two deaths
    agent.kill()
    os.kill(guard, signal.SIGKILL if guard_too else signal.SIGCONT)
    gate.touch()
    if not guard_too:
        wait_until(lambda: logged(log) == in_turn(apps[:1]), "the resume hook")
    wait_until(lambda: not is_running(guard), "the guard to end")
    agent.start()
    fleet.wait_for_states(job, "failed", "cancelled")
    assert logged(log) == in_turn(apps[:1])
    assert list((agent.data / "pauses").iterdir()) == []


def test_a_frozen_process_is_neither_drained_nor_paused_when_it_thaws(tmp_path, log):
    with start_app("idle") as app:
        os.kill(app.pid, signal.SIGSTOP)
        words = ("record", "dump", "--pid", app.pid, "-o", tmp_path / "app.dmp")
        assert "did not answer" in fleetprof(*words, *logging_hooks(log), status=1).stderr
        os.kill(app.pid, signal.SIGCONT)
        assert app.responds() and logged(log) == leftovers(app) == []


def test_a_hook_that_the_shell_cannot_parse_stops_the_agent_from_starting(fleet, tmp_path):
    config = tmp_path / "agent.conf"
    config.write_text('resume-hook = notify "back in # ops"\n')
    words = [AGENT, "--url", fleet.url, "--data", tmp_path, "--config", config]
    done = subprocess.run(words, env=environment(), capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert '--resume-hook: the shell cannot parse: notify "back in\n' in done.stderr


def test_hooks_and_dry_runs_are_only_for_kinds_that_pause(tmp_path):
    words = ("record", "cpu", "--pid", os.getpid(), "-o", tmp_path / "cpu.nettrace")
    for option in "--dry-run", "--drain-hook=true", "--force":
        assert "only for a heap or a dump" in fleetprof(*words, option, status=2).stderr
