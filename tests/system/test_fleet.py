"""The main job: capture across hosts, store, query; and what happens when parts fail."""

import fcntl
import hashlib
import os
import pty
import signal
import subprocess

import pytest
from dotnet import STEADY, dotnet_trace, sdk_environment
from fleet import unique_service
from product import CLI, environment, wait_until
from wraps import as_user, in_container, namespaces

BUSY = "TestApp!TestApp.Work.Burn(int)"


@pytest.fixture
def app(fleet):
    """A busy app on the fleet's one host, whose agent is `fleet.agent`."""
    started = fleet.add_app("spin", env=STEADY)
    fleet.agent = fleet.add_agent("web-1")
    fleet.wait_for_processes(started.selector)
    return started


def spool_files(agent):
    return sorted(path.name for path in agent.spool.iterdir())


def test_two_hosts_are_captured_at_once_and_history_survives_a_restart(fleet, cleanup, tmp_path):
    service, agents, apps = unique_service(), [], []
    for host, runtime in (("web-8", 8), ("web-10", 10)):
        inside, _ = cleanup.enter_context(namespaces("pid", "mount"))
        apps.append(fleet.add_app("blocked", service=service, runtime=runtime, wrap=inside))
        agents.append(fleet.add_agent(host, "--label", "zone=a", wrap=inside))
    selector = f"service={service}"
    listed = fleet.wait_for_processes(selector, 2)
    assert {p["labels"]["runtime"] for p in listed} == {app.version for app in apps}
    assert [h["labels"]["host"] for h in fleet.report("hosts")["hosts"]] == ["web-10", "web-8"]

    job = fleet.report("capture", "cpu", selector, "--duration", "3s", "--label", "why=test")
    assert [(c["host"], c["state"], c["error"]) for c in job["captures"]] == [
        ("web-10", "done", None),
        ("web-8", "done", None),
    ]
    assert job["report"]["rows"][0]["name"] == BUSY
    stored = fleet.report("captures", f"{selector},why=test,zone=a,kind=cpu,engine=kernel")
    assert {c["id"] for c in stored["captures"]} == {c["id"] for c in job["captures"]}
    before = fleet.report("top", selector, "--limit", 0)
    assert before["captures"] == 2
    assert (before["total"], before["rows"][0]["name"]) == (job["report"]["total"], BUSY)
    assert all(app.responds() for app in apps)
    wait_until(lambda: not any(app.is_traced() for app in apps), "the sessions to end")
    assert [spool_files(agent) for agent in agents] == [[], []]
    for app in apps:
        os.kill(app.pid, signal.SIGKILL)

    for part in (*agents, fleet.collector, fleet.database):
        part.stop()
    for part in (fleet.database, fleet.collector, *agents):
        part.start()
    after = fleet.report("top", selector, "--limit", 0)
    assert (after["total"], after["rows"]) == (before["total"], before["rows"])
    assert {host["state"] for host in fleet.report("hosts")["hosts"]} == {"online"}

    # The downloads say the same, and so do the compact profiles alone.
    (tmp_path / "runs").mkdir()
    for capture in stored["captures"]:
        path = tmp_path / "runs" / capture["id"]
        fleet.run("get", capture["id"], "-o", path)
        assert hashlib.sha256(path.read_bytes()).hexdigest() == capture["sha256"]
        next(fleet.artefacts.rglob(capture["id"])).unlink()

    def costs(source):
        rows = fleet.report("top", source, "--limit", 0, "--blocked")["rows"]
        return [(row["name"], row["exclusive"], row["inclusive"]) for row in rows]

    assert costs(selector) == costs(tmp_path / "runs")
    assert "no longer in the store" in fleet.run("top", selector, "--raw", status=1).stderr


def test_dotnet_trace_opens_a_download_with_its_waiting_threads(fleet, tmp_path):
    app = fleet.add_app("blocked", 4)
    fleet.add_agent("web-1")
    fleet.wait_for_processes(app.selector)
    job = fleet.report("capture", "cpu", app.selector, "--duration=1s", "--engine=runtime")
    app.process.kill()
    capture = job["captures"][0]
    fleet.run("get", capture["id"], "-o", tmp_path / "got.nettrace")
    command = [dotnet_trace(), "report", tmp_path / "got.nettrace", "topN", "-n30", "--inclusive"]
    theirs = subprocess.check_output(command, env=sdk_environment(), text=True)
    assert "Work.Spin" in theirs and "Blocked.InSleep" in theirs


def test_containers_and_other_users_are_listed_by_host_pid_and_captured(fleet):
    service = unique_service()
    wraps = (in_container(), in_container(), as_user())
    apps = [fleet.add_app("light", service=service, wrap=wrap) for wrap in wraps]
    fleet.add_agent("web-1")
    listed = fleet.wait_for_processes(f"service={service}", 3)
    assert sorted(process["pid"] for process in listed) == sorted(app.pid for app in apps)
    job = fleet.report("capture", "cpu", f"service={service}", "--duration", "1s")
    assert [capture["state"] for capture in job["captures"]] == ["done"] * 3


def test_a_process_that_ends_leaves_the_list(fleet, app):
    os.kill(app.pid, signal.SIGKILL)
    wait_until(lambda: not fleet.report("ps", app.selector)["processes"], "no ghost")


def test_a_frozen_target_times_out_while_the_others_finish(fleet):
    service = unique_service()
    apps = [fleet.add_app("light", service=service) for _ in range(3)]
    fleet.add_agent("web-1")
    fleet.wait_for_processes(f"service={service}", 3)
    os.kill(apps[0].pid, signal.SIGSTOP)
    options = ("--duration=1s", "--engine=runtime")
    job = fleet.report("capture", "cpu", f"service={service}", *options, status=1)
    by_pid = {capture["pid"]: capture for capture in job["captures"]}
    assert [by_pid[app.pid]["state"] for app in apps] == ["failed", "done", "done"]
    assert "stopped" in by_pid[apps[0].pid]["error"]
    assert "only 2 of the job's 3 targets" in " ".join(job["warnings"])


def test_a_target_with_diagnostics_off_fails_with_the_cause(fleet):
    app = fleet.add_app("idle", env={"DOTNET_EnableDiagnostics": 0})
    fleet.add_agent("web-1")
    assert "DOTNET_EnableDiagnostics" in fleet.wait_for_processes(app.selector)[0]["problem"]
    refusal = fleet.run("capture", "cpu", app.selector, "--engine=runtime", status=1).stderr
    assert "DOTNET_EnableDiagnostics" in refusal


def test_a_target_that_dies_leaves_a_named_incomplete_capture(fleet, app):
    job = fleet.start_job(app.selector, "--duration", "2m")
    os.kill(app.pid, signal.SIGKILL)
    (capture,) = fleet.wait_for_states(job, "incomplete")
    assert "process" in capture["error"]
    assert not fleet.report("info", f"job:{job}")["complete"]
    top = fleet.report("top", f"job:{job}")
    assert top["rows"][0]["name"] == BUSY
    assert "incomplete" in " ".join(top["warnings"])


def test_a_capture_ends_on_time_without_its_collector_and_uploads_later(fleet, app):
    job = fleet.start_job(app.selector, "--duration", "4s")
    fleet.collector.kill()
    wait_until(lambda: list(fleet.agent.spool.glob("*.nettrace")), "the capture to end")
    wait_until(lambda: not app.is_traced(), "the session to end")
    assert app.responds()
    fleet.agent.wait_for_log("upload failed, will retry")

    fleet.agent.stop()  # the spool outlasts the agent too
    fleet.collector.start()
    fleet.agent.start()
    (capture,) = fleet.wait_for_states(job, "done")
    assert capture["elapsed_ms"] >= 3900
    wait_until(lambda: not spool_files(fleet.agent), "the spool to empty")
    assert fleet.stored_files() == [capture["id"]]


def test_an_agent_returns_by_itself_after_a_collector_and_a_database_restart(fleet, app):
    fleet.collector.kill()
    fleet.collector.start()
    fleet.database.stop()
    assert fleet.http("GET", "/readyz")[0] == 503
    assert "database" in fleet.run("hosts", status=1).stderr
    fleet.database.start()
    fleet.run("capture", "cpu", app.selector, "--duration", "1s")


@pytest.mark.parametrize("engine", ["kernel", "runtime"])
def test_killing_the_agent_leaves_no_session_and_loses_no_samples(fleet, app, engine):
    job = fleet.start_job(app.selector, "--duration", "2m", "--engine", engine)
    wait_until(lambda: fleet.targets(job)[0]["elapsed_ms"] > 3000, "samples to reach the spool")
    assert app.is_traced()
    fleet.agent.kill()
    if engine == "kernel":
        app.report()  # its session is silent, and the runtime notices at the next compilation
    wait_until(lambda: not app.is_traced(), "the session to end")
    assert app.responds()

    fleet.agent.start()
    fleet.wait_for_states(job, "incomplete")
    assert fleet.report("top", f"job:{job}")["rows"][0]["name"] == BUSY
    assert len(fleet.report("captures")["captures"]) == 1


def test_an_agent_that_is_stopped_delivers_what_it_has_and_goes_offline(fleet, app):
    job = fleet.start_job(app.selector, "--duration", "2m")
    fleet.agent.stop()
    assert fleet.report("hosts")["hosts"][0]["state"] == "offline"
    assert "offline: web-1" in fleet.run("capture", "cpu", app.selector, status=1).stderr
    fleet.agent.start()
    fleet.wait_for_states(job, "done")


def test_jobs_run_side_by_side_and_stop_keeps_what_abort_drops(fleet, app):
    stopped, aborted, all_aborted = [
        fleet.start_job(app.selector, "--duration", "5m") for _ in range(3)
    ]
    fleet.run("job", "stop", stopped)
    fleet.run("job", "abort", aborted)
    (kept,) = fleet.wait_for_states(stopped, "done")
    assert fleet.targets(all_aborted)[0]["state"] == "recording"
    assert fleet.report("job", "abort", "--all")["aborted"] == [all_aborted]

    wait_until(lambda: not app.is_traced() and not spool_files(fleet.agent), "every run to end")
    jobs = {job["id"]: job["state"] for job in fleet.report("job", "list")["jobs"]}
    assert jobs == {stopped: "stopped", aborted: "aborted", all_aborted: "aborted"}
    assert fleet.stored_files() == [kept["id"]]
    assert kept["id"] in fleet.run("job", "show", stopped).stdout
    assert "had ended already" in fleet.run("job", "stop", stopped).stderr
    assert "there is no job 99" in fleet.run("job", "show", 99, status=1).stderr


def test_overlapping_captures_of_one_process_count_once(fleet, app):
    longer = fleet.start_job(app.selector, "--duration", "5m")
    fleet.run("capture", "cpu", app.selector, "--duration", "1s")
    fleet.run("job", "stop", longer)
    fleet.wait_for_states(longer, "done")
    top = fleet.report("top", app.selector)
    assert (top["captures"], top["total"]) == (1, fleet.report("top", f"job:{longer}")["total"])
    assert "overlapped" in " ".join(top["warnings"])


def test_parallel_max_targets_and_dry_run_limit_a_job(fleet):
    service = unique_service()
    for _ in range(2):
        fleet.add_app("light", service=service)
    fleet.add_agent("web-1")
    selector = f"service={service}"
    fleet.wait_for_processes(selector, 2)
    assert len(fleet.report("capture", "cpu", selector, "--dry-run")["captures"]) == 2
    planned = fleet.report("capture", "cpu", selector, "--dry-run", "--max-targets", 1)
    assert len(planned["captures"]) == 1
    assert fleet.report("job", "list")["jobs"] == []

    fleet.run("capture", "cpu", selector, "--duration", "1s", "--parallel", 1)
    overlap = (
        "SELECT min(started_at + duration_ms * interval '1 ms') > max(started_at) FROM capture"
    )
    assert fleet.sql(overlap) == "f"


def test_a_run_whose_agent_is_gone_is_given_up(fleet, app):
    lost = fleet.start_job(app.selector, "--duration", "2m")
    wait_until(lambda: fleet.targets(lost)[0]["elapsed_ms"] > 3000, "samples to reach the spool")
    fleet.agent.kill()
    never_taken = fleet.report("capture", "cpu", app.selector, "--detach")["job"]
    fleet.sql("UPDATE run SET updated_at = now() - interval '1 minute'")
    assert "did not take the job" in fleet.wait_for_states(never_taken, "expired")[0]["error"]
    fleet.wait_for_states(lost, "lost")

    fleet.agent.start()
    fleet.wait_for_states(lost, "incomplete")
    assert fleet.targets(never_taken)[0]["state"] == "expired"


def test_abort_all_reaches_a_lost_run_and_an_old_order_never_starts(fleet, app):
    lost = fleet.start_job(app.selector, "--duration", "5m")
    os.kill(fleet.agent.pid, signal.SIGSTOP)
    wait_until(
        lambda: fleet.sql("SELECT updated_at < now() - interval '1 s' FROM run") == "t", "silence"
    )
    fleet.sql("UPDATE run SET state = 'lost'")
    assert fleet.report("job", "abort", "--all")["aborted"] == [lost]

    fleet.collector.kill()
    fleet.sql(
        """WITH old AS (INSERT INTO job (kind, selector, settings, created_by)
                        SELECT kind, selector, settings, created_by FROM job RETURNING id)
           INSERT INTO run (job_id, host_id, pid, start_ticks, labels, state, updated_at)
           SELECT old.id, host_id, pid, start_ticks, labels, 'pending', now() - interval '6 hours'
             FROM old, run"""
    )
    fleet.collector.start()
    os.kill(fleet.agent.pid, signal.SIGCONT)
    wait_until(lambda: not app.is_traced(), "the abort to arrive")
    fleet.run("capture", "cpu", app.selector, "--duration", "1s")
    assert fleet.sql("SELECT state FROM run WHERE job_id = 2") in ("pending", "expired")


def test_ctrl_z_a_stalled_log_and_refused_uploads_hold_up_no_capture(fleet, app):
    fleet.agent.stop()
    for digit in "123456":
        (fleet.agent.spool / f"{digit * 20}.json").write_text(f'{{"run": "unknown-{digit}"}}')
        (fleet.agent.spool / f"{digit * 20}.nettrace").write_text("x")
    unread, full = os.pipe()
    os.write(full, bytes(fcntl.fcntl(full, fcntl.F_GETPIPE_SZ)))
    command = list(map(str, fleet.agent.command))
    fleet.agent.process = subprocess.Popen(command, env=environment(), stderr=full, process_group=0)
    wait_until(lambda: fleet.report("hosts")["hosts"][0]["state"] == "online", "the agent")
    fleet.agent.process.send_signal(signal.SIGTSTP)

    fleet.run("capture", "cpu", app.selector, "--duration", "1s")
    fleet.agent.stop()
    assert len(spool_files(fleet.agent)) == 12
    os.close(unread), os.close(full)


def test_a_full_spool_is_named_and_what_fitted_is_kept(fleet):
    app = fleet.add_app("blocked", env=STEADY)
    fleet.add_agent("tiny", "--spool-size", "10K")
    fleet.add_agent("small", "--spool-size", "1M")
    fleet.wait_for_processes(app.selector, 2)
    options = ("--duration=100s", "--engine=runtime")
    job = fleet.report("capture", "cpu", app.selector, *options, status=1)
    small, tiny = job["captures"]
    assert (small["state"], tiny["state"]) == ("incomplete", "failed")
    assert "spool is full" in small["error"] and "spool is full" in tiny["error"]
    assert job["report"]["rows"][0]["name"] == BUSY
    assert fleet.stored_files() == [small["id"]]


def test_no_match_says_what_there_is(fleet):
    assert "no agent is online" in fleet.run("capture", "cpu", "service=x", status=1).stderr
    app = fleet.add_app("idle")
    agent = fleet.add_agent("web-1")
    fleet.wait_for_processes(app.selector)
    refusal = fleet.run("capture", "cpu", "service=nonesuch", status=1).stderr
    assert "no process matches service=nonesuch" in refusal and "services are running" in refusal
    assert "only native" in fleet.run("capture", "gc", f"pid={agent.pid}", status=1).stderr
    assert fleet.report("ps", f"pid={agent.pid}", "--all")["processes"]
    assert "no cpu capture matches" in fleet.run("top", "service=x", status=1).stderr


def test_progress_is_live_on_a_terminal_and_ctrl_c_keeps_the_data(fleet, app):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [CLI, "capture", "cpu", app.selector, "--duration", "5m"],
        env=environment(**fleet.env(), TERM="xterm"),
        stdout=subprocess.PIPE,
        stderr=theirs,
        text=True,
    ) as capture:
        os.close(theirs)
        screen = b""
        while screen.count(b"recording") < 10:
            screen += os.read(ours, 4096)
        capture.send_signal(signal.SIGINT)
        while b"Stored as" not in screen:
            screen += os.read(ours, 4096)
        assert BUSY in capture.stdout.read()
    os.close(ours)
    assert capture.returncode == 0
    assert b"web-1" in screen and b"\033[1A" in screen
