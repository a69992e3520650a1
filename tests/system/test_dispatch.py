"""Dispatch beside a collector that hangs with its locks, and under a flood of polls."""

import select
import time

from impostor import UNKNOWN_CHANNEL, Impostor, pids, process, run_status
from product import wait_until

AGENTS_PATIENCE_S = 10


def test_a_locked_host_waits_alone_and_loses_nothing(fleet):
    stuck, other = Impostor(fleet, "web-1"), Impostor(fleet, "web-2")
    with fleet.holding("UPDATE host SET labels = labels WHERE name = 'web-1'"):
        frame = stuck.seal(process(1))
        stuck.send(frame)
        for pid in (2, 3):
            other.poll(process(pid))
        assert pids(fleet) == "3" and not select.select([stuck.socket], [], [], 0)[0]
    assert stuck.answer()[1] != UNKNOWN_CHANNEL
    assert pids(fleet) == "1,3"


def test_a_locked_run_and_the_lock_of_pauses_hold_up_no_other_host(fleet):
    stuck, other = Impostor(fleet, "web-1"), Impostor(fleet, "web-2")
    stuck.poll(process(1, service="a"))
    fleet.http("POST", "/api/v1/jobs", {"kind": "cpu", "selector": "service=a"})
    run = fleet.sql("SELECT id FROM run")
    with fleet.holding(
        "UPDATE run SET bytes = 1; SELECT FROM pg_advisory_xact_lock(hashtext('fleetprof pauses'))"
    ):
        assert (
            fleet.http("POST", "/api/v1/jobs", {"kind": "heap", "selector": "service=a"})[0] == 201
        )
        assert stuck.exchange(stuck.seal(run_status(run, "recording")))[1] == UNKNOWN_CHANNEL
        other.poll(process(2))
    assert pids(fleet) == "1,2"


def test_a_collector_that_is_behind_takes_no_agent_no_flood_and_no_stale_poll(fleet):
    late, flooder, newcomer = (Impostor(fleet, f"web-{n}") for n in (1, 2, 3))

    def open_channel():
        return newcomer.http("POST", "/channels", newcomer.hello)

    with fleet.holding("LOCK run"):
        ticks = """SELECT pid FROM pg_stat_activity WHERE datname = current_database()
                      AND wait_event_type = 'Lock' AND query LIKE 'UPDATE run%'"""
        wait_until(lambda: fleet.sql(ticks), "dispatch to stand still")
        late.send(late.seal(process(1)))
        for _ in range(17):
            flooder.send(flooder.seal())
        assert flooder.answer()[1] == UNKNOWN_CHANNEL

        wait_until(lambda: open_channel()[0] == 503, "a refusal")
        assert "behind with its agents" in open_channel()[1]["detail"]
        time.sleep(AGENTS_PATIENCE_S - 1)  # the poll has waited two seconds already
    assert late.answer()[1] == UNKNOWN_CHANNEL and pids(fleet) == ""
    wait_until(lambda: open_channel()[0] == 201, "room")


def test_a_run_whose_start_no_collector_heard_of_does_not_start_again(fleet):
    app, agent = fleet.add_app("idle"), fleet.add_agent("web-1")
    fleet.wait_for_processes(app.selector)
    job = fleet.report("capture", "cpu", app.selector, "--duration=1s", "--detach")["job"]
    fleet.wait_for_states(job, "done")
    agent.stop()
    agent.start()
    fleet.sql("UPDATE run SET state = 'pending', files = 0, updated_at = now()")
    wait_until(lambda: fleet.sql("SELECT active FROM run") == "f", "the run to end")
    assert "starts no run twice" in fleet.sql("SELECT error FROM run")
    assert fleet.sql("SELECT count(*) FROM capture") == "1"
