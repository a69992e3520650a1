"""Retention: rules, previews, expiry by an injected clock, and sweeps that are disturbed."""

import concurrent.futures
import contextlib
import datetime
import gzip
import os
import subprocess

from product import wait_until
from protobuf import varint
from test_history import STACKS, ids, total


def explain(fleet, capture):
    fate = fleet.report("retention", "explain", capture)
    return fate["artefact"]["why"], fate["profile"]["why"]


def count(fleet, rows):
    return int(fleet.sql(f"SELECT count(*) FROM {rows}"))


@contextlib.contextmanager
def held_up(fleet, event):
    """Stalls whoever causes a trigger's `event`. Gives a function that waits until one has."""
    fleet.sql(
        "CREATE OR REPLACE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql"
        " AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END';"
        f"CREATE TRIGGER stall AFTER {event} FOR EACH ROW EXECUTE FUNCTION stall()"
    )
    command = [fleet.database.programs / "psql", "-XAtq", fleet.dsn]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as psql:
        psql.stdin.write(b"SELECT pg_advisory_lock(1);\n")
        psql.stdin.flush()
        psql.stdout.readline()
        waiters = "pg_locks WHERE NOT granted AND objid = 1"
        yield lambda: wait_until(lambda: count(fleet, waiters), event)
    fleet.sql(f"DROP TRIGGER stall ON {event.split()[-1]}")


def test_shorter_retention_frees_rows_and_files_but_not_pins_or_baselines(fleet):
    fleet.run("retention", "set", "default", "--artefacts", "60d")
    gone = fleet.import_stacks("main;Forgotten 1\n", "--time", "40d", service="orders")
    pinned = fleet.import_stacks(STACKS, "--time", "40d", service="orders")
    frozen = fleet.import_stacks(STACKS, "--time", "40d", service="orders")
    bare = fleet.import_stacks(STACKS, "--time", "5d", service="orders")
    fresh = fleet.import_stacks(STACKS, service="orders")
    fleet.run("pin", pinned)
    fleet.run("baseline", "set", "v1", f"capture:{frozen}")

    shorten = ["retention", "set", "default", "--artefacts", "2d", "--profiles", "30d"]
    deletes = fleet.report(*shorten, "--dry-run")["deletes"]
    assert (deletes["captures"], deletes["artefacts"]) == (2, 3)
    refused = fleet.run(*shorten, status=2, stdin=subprocess.DEVNULL)
    assert "would delete 2 captures, 3 artefacts" in refused.stderr
    assert fleet.http("PUT", "/api/v1/retention/rules/default", {"profiles": "1d"})[0] == 409
    assert len(ids(fleet)) == len(fleet.stored_files()) == 5

    assert fleet.report(*shorten, "--yes")["deletes"] == deletes
    assert ids(fleet) == [fresh, bare, pinned]
    wait_until(lambda: fleet.stored_files() == sorted([pinned, fresh]), "the background sweep")
    assert count(fleet, "capture") == count(fleet, "profile") == 3
    assert total(fleet, "baseline:v1") == total(fleet, f"capture:{bare}") == 40
    assert "(rule default)" in fleet.run("top", f"capture:{gone}", status=1).stderr

    listed = fleet.report("retention", "list")
    usage = {row["name"]: row["usage"] for row in listed["rules"] + listed["overrides"]}
    assert (usage["default"]["captures"], usage["default"]["artefact_bytes"]) == (2, len(STACKS))
    assert usage["(pin)"]["captures"] == usage["(baseline)"]["captures"] == 1
    assert "kind=dump" in fleet.run("retention", "list").stdout
    assert "baseline" not in fleet.run("retention", "explain", bare).stdout
    actions = [entry["action"] for entry in fleet.report("audit")["entries"]]
    assert (actions.count("retention.set"), actions.count("retention.sweep")) == (2, 1)
    assert fleet.report("unpin", pinned, "--dry-run")["deletes"]["captures"] == 1


def test_expired_data_is_refused_before_it_is_erased(timed_fleet, clock, tmp_path):
    fleet = timed_fleet
    clock.set("2026-03-25T12:00:00+01:00")  # summer time begins on the 29th
    capture = fleet.import_stacks(STACKS, service="orders")
    link = fleet.report("link", capture)["url"]
    with held_up(fleet, "INSERT ON doomed_artefact"):
        clock.set("2026-04-01T12:59:59+02:00")
        assert fleet.http("GET", link, token=None)[0] == 200
        clock.advance(seconds=1)
        assert fleet.http("GET", link, token=None)[0] == 404
        for words in ["get", capture, "-o", tmp_path / "out"], ["link", capture]:
            assert "expired" in fleet.run(*words, status=1).stderr
        fleet.run("top", f"capture:{capture}", "--raw", status=1)
        assert total(fleet, f"capture:{capture}") == 40
        clock.advance(days=83)
        fleet.run("top", "service=orders", "--since", "100d", status=1)
        assert ids(fleet) == fleet.report("labels")["labels"] == []
        assert fleet.stored_files() == [capture]
    fleet.run("pin", capture, status=1)


def test_keep_last_max_bytes_ttl_and_ceilings(timed_fleet, clock):
    fleet = timed_fleet
    fleet.run("retention", "set", "few", "service=a", "--keep-last", "1")
    fleet.run("retention", "set", "small", "service=b", "--max-bytes", 2 * len(STACKS))
    a = [fleet.import_stacks(STACKS, "--time", age, service="a") for age in ("3h", "1h", "2h")]
    b = [fleet.import_stacks(STACKS, "--time", age, service="b") for age in ("3h", "2h", "1h")]
    lasting = fleet.import_stacks(STACKS, "--time", "200d", "--ttl", "forever", service="b")
    fleet.run("retention", "run")
    assert fleet.stored_files() == sorted([*a, *b[1:], lasting])
    assert explain(fleet, b[0]) == ("max-bytes small", "rule small")
    assert [explain(fleet, one)[1] for one in a] == ["rule few", "keep-last few", "rule few"]
    fleet.run("rm", a[1], "--yes")
    fleet.run("baseline", "set", "v1", "service=b", "--since", "300d")

    clock.advance(days=100)
    assert ids(fleet) == [a[2], lasting]
    assert fleet.report("retention", "rm", "few", "--dry-run")["deletes"]["captures"] == 1
    fleet.run("pin", lasting)
    fleet.run("retention", "set", "law", "{}", "--profiles", "101d", "--ceiling", "--yes")
    assert "expired 1 of the 4" in fleet.run("top", "baseline:v1").stderr
    assert "beats the pin" in fleet.run("pin", a[2]).stderr
    clock.advance(days=1)
    assert "expired" in fleet.run("top", "baseline:v1", status=1).stderr
    fleet.run("retention", "run")
    assert count(fleet, "capture") == count(fleet, "baseline_part") == 0
    assert fleet.stored_files() == []


def test_bad_rules_and_late_imports_are_explained(fleet):
    for words, message in [
        (["x", "{}", "--profiles", "0"], "forever"),
        (["x", "{}", "--max-bytes", "0"], "every artefact"),
        (["x", "{}", "--artefacts", "7 days"], "position"),
        (["x", "{}"], "no limit"),
        (["x", "--profiles", "1d"], "needs a selector"),
        (["default", "{}", "--profiles", "1d"], "no selector"),
        (["x", "{}", "--artefacts", "9d", "--profiles", "1d"], "longer"),
    ]:
        assert message in fleet.run("retention", "set", *words, status=2).stderr
    for body in {"profiles": "0"}, {"max_bytes": 0}:
        assert fleet.http("PUT", "/api/v1/retention/rules/default?yes=true", body)[0] == 400
    fleet.run("retention", "rm", "default", status=2)
    fleet.run("retention", "run", token=fleet.new_token("ci"), status=1)

    assert "only its profile" in fleet.run("import", "-", "--time", "8d", input=STACKS).stderr
    assert "is not kept" in fleet.run("import", "-", "--time", "91d", input=STACKS).stderr
    assert len(ids(fleet)) == 1


def test_a_sweep_that_is_killed_leaves_every_capture_readable(timed_fleet, clock):
    fleet = timed_fleet
    kept = fleet.import_stacks(STACKS, "--ttl", "forever")
    for step in "INSERT ON erased_capture", "DELETE ON doomed_artefact", "DELETE ON frame":
        fleet.import_stacks("main;Orders.Tax;Doomed 1\n")
        with held_up(fleet, step) as wait_for_writer:
            fleet.collector.stop()
            clock.advance(days=100)
            fleet.collector.start()  # it sweeps at once
            wait_for_writer()
            fleet.collector.kill()
        fleet.collector.start()
        fleet.run("retention", "run")
        assert ids(fleet) == fleet.stored_files() == [kept]
        assert total(fleet, f"capture:{kept}") == 40
        assert count(fleet, "frame") == 3


def test_sweeps_during_ingest_keep_the_frames_in_use(timed_fleet, clock):
    fleet = timed_fleet
    fleet.import_stacks(STACKS)  # the collector now has these frames' ids in its cache
    orphans = [fleet.artefacts / "ab" / ("ab" * 10), fleet.artefacts / "partial" / ("cd" * 10)]
    for path in orphans:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    fleet.run("retention", "run")
    assert all(path.exists() for path in orphans)
    clock.advance(days=100)
    fleet.run("retention", "run")
    assert (count(fleet, "frame"), fleet.stored_files()) == (0, [])

    # An ingest has its frames' ids, and is then overtaken by a sweep that removes them.
    with concurrent.futures.ThreadPoolExecutor() as pool:
        with held_up(fleet, "INSERT ON profile") as wait_for_writer:
            importing = pool.submit(fleet.import_stacks, STACKS, "--ttl", "forever")
            wait_for_writer()
            assert count(fleet, "frame") == 3
            clock.advance(days=10)
            fleet.run("retention", "run")
            assert count(fleet, "frame") == 0
        capture = importing.result()
    assert fleet.stored_files() == [capture]
    clock.advance(days=100)
    fleet.run("retention", "run")
    assert fleet.stored_files() == [capture]
    assert ids(fleet, "--contains", "Orders.Tax") == [capture]
    assert total(fleet, f"capture:{capture}") == 40


def test_a_ttl_reaches_captures_jobs_and_spools(timed_fleet, clock):
    fleet = timed_fleet
    app = fleet.add_app("light")
    agent = fleet.add_agent("web-1")
    fleet.wait_for_processes(app.selector)
    job = fleet.report("capture", "cpu", app.selector, "--duration", "1s", "--ttl", "1h")
    assert explain(fleet, job["captures"][0]["id"]) == ("ttl", "ttl")

    # This one waits in the spool, while the collector is away, until it is too old.
    late = fleet.start_job(app.selector, "--duration", "5s", "--ttl", "1h")
    fleet.collector.stop()
    for path in wait_until(lambda: list(agent.spool.glob("*.nettrace")), "the recording to end"):
        agent.stop()
        os.utime(path, (0, path.stat().st_mtime - 7200))
        note = path.with_suffix(".json")  # as if the limit had come after the order
        note.write_text(note.read_text().replace('"keep_ms":3600000', '"keep_ms":0'))
    fleet.collector.start()
    agent.start()
    (target,) = fleet.wait_for_states(late, "failed")
    assert "expired before it arrived (ttl)" in target["error"]
    wait_until(lambda: not list(agent.spool.iterdir()), "an empty spool")

    clock.advance(days=31)
    fleet.run("retention", "run")
    assert fleet.report("job", "list")["jobs"] == fleet.stored_files() == []


def test_a_time_in_the_future_does_not_outlast_a_ceiling(timed_fleet, clock, tmp_path):
    fleet = timed_fleet
    fleet.run("retention", "set", "eu", "service=eu", "--profiles", "1h", "--ceiling")
    fleet.run("export", "-", "--format=pprof", "-o", tmp_path / "plain", input=STACKS)
    plain = gzip.decompress((tmp_path / "plain").read_bytes())
    time_nanos, duration_nanos, year = b"\x48", b"\x50", 365 * 86400 * 10**9
    (tmp_path / "late").write_bytes(plain + time_nanos + varint(125 * year))
    (tmp_path / "long").write_bytes(plain + duration_nanos + varint(8 * year))
    fleet.run("import", tmp_path / "late", tmp_path / "long", "--label", "service=eu")
    assert len(ids(fleet)) == 2
    for view in (["trend"], ["top"], ["top", "--raw"], ["info"]):
        said = fleet.run(*view, "service=eu").stderr
        assert "ended in the future" in said, view

    tomorrow = ("--time", (clock.now + datetime.timedelta(hours=23)).isoformat())
    said = fleet.run("import", "-", *tomorrow, "--label", "service=eu", input=STACKS).stderr
    assert "dated to end at its import" in said
    fleet.run("import", "-", *tomorrow, "--label", "service=eu", input="\0unreadable", status=1)
    assert len(ids(fleet)) == 4
    clock.advance(hours=1)
    assert ids(fleet) == []


def test_an_agent_without_a_collector_erases_what_has_expired(fleet):
    app = fleet.add_app("light")
    agent = fleet.add_agent("web-1")
    fleet.wait_for_processes(app.selector)
    fleet.run("retention", "set", "law", app.selector, "--artefacts", "1s", "--ceiling")
    fleet.start_job(app.selector, "--duration", "4s")
    fleet.collector.kill()
    agent.wait_for_log("expired before it could be uploaded")
    assert not list(agent.spool.iterdir())
