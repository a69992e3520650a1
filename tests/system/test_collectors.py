"""Several collectors on one database."""

import contextlib
import hashlib
import os
import signal
import subprocess
import sys
from pathlib import Path

from fleet import Daemon
from heap_traces import heap_trace
from product import COLLECTOR, environment, fleetprof, wait_until
from wraps import require_root


def test_agents_and_clients_fail_over(fleet, tmp_path):
    second = fleet.add_collector()
    second.stop()
    agent = fleet.add_agent("web-1")
    app = fleet.add_app("spin")
    second.start()
    fleet.wait_for_processes(app.selector)
    job = fleet.start_job(app.selector, "--duration", "5m")  # its progress shows on the second

    fleet.collector.kill()
    wait_until(lambda: agent.log().count("info connected") == 2, "the agent to fail over")
    for _ in range(4):  # each begins with either collector
        fleet.import_stacks("main;a 1\n")
    fleet.run("job", "stop", job)
    fleet.wait_for_states(job, "done")
    assert len(fleet.report("captures")["captures"]) == 5

    home = {"XDG_CONFIG_HOME": tmp_path}
    fleetprof("login", fleet.url.replace(",", "/, "), input=fleet.token, env=home)
    assert f"url = {fleet.url}\n" in (tmp_path / "fleetprof/client.conf").read_text()
    assert "mix" in fleet.run("hosts", "--url", f"{fleet.url},https://localhost:1", status=2).stderr


def test_a_lease_moves_and_each_schedule_run_happens_once(timed_fleet, clock):
    fleet = timed_fleet
    fleet.add_collector()
    fleet.run("schedule", "set", "often", "gc", "service=none", "--every=1h", "--jitter=0")
    for count in (1, 2):
        runs = "SELECT count(*) FROM schedule_run"
        wait_until(lambda wanted=count, sql=runs: int(fleet.sql(sql)) >= wanted, "a run")
        clock.advance(hours=1)
    assert fleet.sql("SELECT count(*) = count(DISTINCT due_at) FROM schedule_run") == "t"

    captures = [fleet.import_stacks(f"main;a {n}\n") for n in (1, 2)]
    fleet.collector.kill()
    for capture, lease in zip(captures, ("1 s", "1 day"), strict=True):  # a clock went back
        fleet.sql(
            f"""DELETE FROM profile WHERE capture_id = '{capture}';
                UPDATE capture SET state = 'ingesting', details = '{{}}',
                                   leased_until = now() + '{lease}' WHERE id = '{capture}'"""
        )
    wait_until(lambda: fleet.sql("SELECT count(*) FROM profile") == "2", "the other to take over")


def test_collectors_that_start_together_migrate_once(database, tmp_path, cleanup):
    dsn = database.create()
    command = [COLLECTOR, "--database", dsn, "--artefacts", tmp_path, "--listen", "127.0.0.1:0"]
    collectors = [Daemon(command, tmp_path / f"{n}.log", "is ready") for n in range(3)]
    for collector in collectors:
        cleanup.callback(collector.stop)
        collector.start(wait=False)
    for collector in collectors:
        collector.wait_for_log("is ready")
        assert "warn" not in collector.log()
    assert database.query(dsn, "SELECT count(DISTINCT xmin::text) FROM migration") == "1"

    database.query(dsn, "INSERT INTO migration VALUES (9999)")
    older = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=60)
    assert older.returncode == 1 and "upgrade this collector" in older.stderr


@contextlib.contextmanager
def pgbouncer(database):
    """Gives its port, beside the database's own socket."""
    home = database.directory
    (home / "users").write_text('"tester" ""\n')
    (home / "bouncer.ini").write_text(
        f"[databases]\n* = host={home}\n[pgbouncer]\nunix_socket_dir = {home}\nlisten_port = 6543\n"
        f"auth_type = trust\nauth_file = {home}/users\n"
        "pool_mode = transaction\ndefault_pool_size = 6\n"
    )
    command = ["setpriv", "--pdeathsig", "KILL", "/usr/sbin/pgbouncer", "-q", home / "bouncer.ini"]
    with subprocess.Popen(command, cwd=home, **database.account) as bouncer:
        try:
            wait_until((home / ".s.PGSQL.6543").exists, "PgBouncer")
            yield 6543
        finally:
            bouncer.send_signal(signal.SIGTERM)


def test_it_works_through_pgbouncer(fleet, cleanup):
    port = cleanup.enter_context(pgbouncer(fleet.database))
    fleet.collector.stop()
    fleet.url = ",".join(fleet.add_collector(dsn=f"{fleet.dsn} port={port}").url for _ in range(2))
    fleet.add_agent("web-1")
    app = fleet.add_app("spin")
    fleet.wait_for_processes(app.selector)
    (taken,) = fleet.report("capture", "cpu", app.selector, "--duration=1s")["captures"]
    fleet.run("baseline", "set", "then", app.selector)
    fleet.run("config", "apply", "-", input="retention:\n  all: {selector: '{}', profiles: 1d}\n")
    (row,) = fleet.report("captures")["captures"]
    data = fleet.run("get", taken["id"], "-o", "-", text=False).stdout
    assert hashlib.sha256(data).hexdigest() == row["sha256"]
    fleet.run("rm", taken["id"], "--yes")
    wait_until(lambda: fleet.stored_files() == [], "the sweep")


def test_a_short_fault_run_loses_nothing():
    require_root("network and mount namespaces", "unshare", "--net", "--mount")
    script = Path(__file__).with_name("fault_run.py")
    done = subprocess.run(
        [sys.executable, script, "1", "12"], env=os.environ, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_heap_that_is_given_up_after_its_conversion_still_downloads(fleet):
    trace = heap_trace({"Order": 7})
    (heap,) = fleet.report("import", "-", "--kind=heap", input=trace, text=False)["captures"]
    fleet.sql(
        f"""DELETE FROM profile;
            UPDATE capture SET state = 'ingesting', details = '{{"kind": "heap"}}', attempts = 99,
                               bytes = {len(trace)}, sha256 = 'of the trace'"""
    )
    wait_until(lambda: fleet.sql("SELECT state FROM capture") == "failed", "the last attempt")
    assert b"GCHeapDump" in fleet.run("get", heap["id"], "-o", "-", text=False).stdout
