"""Captures that record on command: from `job`, from signals, and from the program's own code."""

import os
import re
import signal
import subprocess

import pytest
from dotnet import app_command, every_runtime, start_app
from product import CLI, environment, fleetprof, report, wait_until

RUNTIME = "Microsoft-Windows-DotNETRuntime"


def attach(fleet, selector, *options, count=1, kind="cpu", **run_options):
    fleet.wait_for_processes(selector, count)
    return fleet.run("capture", kind, selector, "--manual", *options, **run_options).stdout.strip()


def steps_in(top):
    """Which of the methods of tests/apps/Cues.cs a report has."""
    return set(re.findall(r"Cues\.(Unrecorded|First|Second)", str(top["rows"])))


def test_each_snapshot_is_a_capture_of_each_target(fleet):
    fleet.add_agent("web-1")
    first = fleet.add_app("light")
    second = fleet.add_app("light", service=first.selector.partition("=")[2], runtime=8)
    job = attach(fleet, first.selector, count=2)
    assert [target["state"] for target in fleet.targets(job)] == ["waiting"] * 2
    assert fleet.report("captures")["captures"] == []
    assert "is not recording" in fleet.run("job", "snapshot", job, status=1).stderr

    taken = []
    for _ in range(2):
        assert "recording 2 processes" in fleet.run("job", "start", job).stdout
        fleet.run("job", "start", job)  # changes nothing
        news = fleet.report("job", "snapshot", job)["captures"]
        assert {(row["pid"], row["state"]) for row in news} == {
            (first.pid, "done"),
            (second.pid, "done"),
        }
        taken += [row["id"] for row in news]
    assert len(set(taken)) == 4

    fleet.run("job", "start", job)
    wait_until(
        lambda: min(row["elapsed_ms"] for row in fleet.targets(job) if not row["id"]) > 500,
        "samples",
    )
    ended = fleet.report("job", "stop", job)
    assert (ended["state"], ended["targets"], ended["done"]) == ("stopped", 2, 6)
    assert "Work.Burn" in fleet.run("top", f"job:{job}").stdout
    wait_until(lambda: not first.is_traced() and not second.is_traced(), "the sessions to end")
    assert "has ended" in fleet.run("job", "start", job, status=1).stderr
    assert "job.snapshot" in fleet.run("audit").stdout


def test_a_forgotten_job_ends_without_a_collector_and_keeps_what_it_recorded(fleet):
    agent = fleet.add_agent("web-1")
    app = fleet.add_app("light")
    never_started = attach(fleet, app.selector, "--duration", "1s", "--detach")
    fleet.wait_for_states(never_started, "cancelled")

    job = attach(fleet, app.selector, "--duration", "8s")
    fleet.run("job", "start", job)
    fleet.collector.kill()
    wait_until(lambda: list(agent.spool.glob("*.nettrace")), "the deadline")
    wait_until(lambda: not app.is_traced(), "the sessions to end")
    fleet.collector.start()
    assert 0 < fleet.wait_for_states(job, "done")[0]["elapsed_ms"] <= 9000


def test_an_abort_or_an_exit_keeps_earlier_snapshots(fleet):
    fleet.add_agent("web-1", "--max-captures", "1")
    app = fleet.add_app("light")
    job = attach(fleet, app.selector, kind="gc")
    fleet.run("capture", "gc", app.selector, "--duration", "1s")  # is not held up
    for command in ("start", "snapshot", "start", "abort"):
        fleet.run("job", command, job)
    fleet.wait_for_states(job, "done", "aborted")
    wait_until(lambda: not app.is_traced(), "the sessions to end")

    job = attach(fleet, app.selector, kind="gc")
    for command in ("start", "snapshot"):
        fleet.run("job", command, job)
    app.process.kill()
    fleet.wait_for_states(job, "done")
    assert fleet.report("job", "show", job)["state"] == "done"


def test_only_a_manual_job_takes_commands_and_only_from_its_owner(fleet):
    fleet.add_agent("web-1")
    app = fleet.add_app("idle")
    owner, other = (fleet.new_token("viewer", "--allow-capture", app.selector) for _ in range(2))
    job = attach(fleet, app.selector, token=owner)
    assert "only an admin" in fleet.run("job", "start", job, token=other, status=1).stderr
    assert (
        "may not capture"
        in fleet.run("job", "start", job, token=fleet.new_token("ci"), status=1).stderr
    )
    fleet.run("job", "start", job, token=owner)

    timed = fleet.report("capture", "gc", app.selector, "--detach")["job"]
    assert "is not manual" in fleet.run("job", "start", timed, status=1).stderr
    assert "there is no job 99" in fleet.run("job", "snapshot", "99", status=1).stderr
    for words, complaint in [
        (("capture", "heap", app.selector), "takes no --manual"),
        (("capture", "gc", app.selector, "--provider", f"{RUNTIME}:0x800000"), "walk the heap"),
        (("capture", "cpu", app.selector, "--duration", "25h"), "1s to 1d"),
        (("capture", "cpu", app.selector, "--parallel", "1"), "takes no --parallel"),
        (("schedule", "set", "x", "cpu", app.selector, "--every", "1h"), "--manual"),
    ]:
        assert complaint in fleet.run(*words, "--manual", status=2).stderr


@pytest.mark.parametrize("declared", [0, 1], ids=["by-name", "declared"])
@every_runtime
def test_a_program_takes_snapshots_of_itself(tmp_path, runtime, declared):
    with start_app("cues", declared, runtime=runtime) as app:
        fleetprof("record", "cpu", "--manual", "--pid", app.pid, "-o", tmp_path / "own.nettrace")
        assert app.read_line() == "detached"
    files = ["own.nettrace", "own.1.nettrace"]
    assert sorted(os.listdir(tmp_path)) == sorted(files)
    steps = [steps_in(report("top", tmp_path / name, "--limit", "0")) for name in files]
    assert steps == [{"First"}, {"Second"}]


def test_a_program_drives_a_job(fleet):
    fleet.add_agent("web-1")
    app = fleet.add_app("cues")
    job = attach(fleet, app.selector, "--detach")
    captures = fleet.wait_for_states(job, "done", "done")
    steps = [
        steps_in(fleet.report("top", f"capture:{row['id']}", "--limit", "0")) for row in captures
    ]
    assert steps == [{"First"}, {"Second"}]


def test_signals_drive_record(tmp_path):
    path = tmp_path / "out.nettrace"
    with start_app("light") as app:
        words = ["record", "cpu", "--manual", "--pid", str(app.pid)]
        assert "stdout" in fleetprof(*words, "-o", "-", status=2).stderr
        said = fleetprof(*words, "-o", path, "--duration", "1s", status=1).stderr
        assert "nothing was recorded" in said
        assert not path.exists()

        with subprocess.Popen(
            [CLI, *words, "-o", path], env=environment(), stderr=subprocess.PIPE, text=True
        ) as recorder:
            pid = int(re.search(r"kill -USR1 (\d+)", recorder.stderr.readline()).group(1))
            for name in ("out.nettrace", "out.1.nettrace"):
                os.kill(pid, signal.SIGUSR1)
                assert recorder.stderr.readline().startswith("recording")
                recorder.send_signal(signal.SIGUSR2)  # which passes it on
                assert recorder.stderr.readline().strip().endswith(name)
                assert report("info", tmp_path / name)["complete"]
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait() == 0


def test_a_launched_program_takes_snapshots_of_itself(tmp_path):
    command = app_command("cues")
    words = ["record", "cpu", "--manual", "-o", tmp_path / "own.nettrace", "--", *command]
    with subprocess.Popen(
        [CLI, *words],
        env=environment(DOTNET_ROLL_FORWARD="Major"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as recorder:
        assert [recorder.stdout.readline() for _ in range(2)] == ["ready\n", "detached\n"]
        recorder.communicate()
    assert recorder.returncode == 0
    files = ["own.nettrace", "own.1.nettrace"]
    steps = [steps_in(report("top", tmp_path / name, "--limit", "0")) for name in files]
    assert steps == [{"First"}, {"Second"}]
    assert "--children" in fleetprof("record", "--children", *words[1:], status=2).stderr
