"""Old continuous profiles are merged by the hour."""

import datetime

import pytest
from dotnet import STEADY
from product import wait_until

ALL = ("--since", "30d", "--limit", 0)


@pytest.fixture
def fleet(timed_fleet):
    return timed_fleet


def add_minute(fleet, time, stacks, host="web-1", continuous=True, seconds=60):
    labels = {"service": "orders", "host": host, "pid": "7"}
    capture = fleet.import_stacks(stacks, "--time", time.isoformat(), **labels)
    fleet.sql(f"UPDATE capture SET duration_ms = {seconds * 1000} WHERE id = '{capture}'")
    if continuous:
        fleet.sql(
            f"""UPDATE capture SET has_artefact = false, artefact_why = 'continuous'
                 WHERE id = '{capture}'"""
        )
    return capture


def wait_for_merging(fleet, left=0):
    due = "SELECT count(*) FROM capture WHERE artefact_why = 'continuous' AND merged IS NULL"
    wait_until(lambda: fleet.sql(due) == str(left), "the merging")


def costs(fleet, source, *options):
    top = fleet.report("top", source, *ALL, *options)
    rows = {row["name"]: (row["exclusive"], row["inclusive"]) for row in top["rows"]}
    return top["total"], top["captures"], rows


def test_each_process_gets_one_profile_an_hour_and_totals_stay(fleet, clock):
    second = fleet.add_collector()
    clock.set("2030-01-01T12:30:00Z")

    def at(minutes):
        return clock.now - datetime.timedelta(minutes=150 - minutes)  # from 10:00

    first, *_ = (add_minute(fleet, at(n), f"main;a {n + 1}\nmain;f{n} 2\n") for n in (0, 1, 59))
    for minutes, host in ((60, "web-1"), (61, "web-1"), (0, "web-2"), (9, "web-2")):
        add_minute(fleet, at(minutes), "main;b 100\n", host)
    pinned, under_capture = (add_minute(fleet, at(n), "main;c 1000\n") for n in (2, 20))
    young = [add_minute(fleet, at(n), "main;d 7\n") for n in (120, 121)]
    taken = add_minute(fleet, at(19), "main;e 10000\n", continuous=False, seconds=600)
    fleet.run("pin", pinned)
    before = costs(fleet, "service=orders")
    hours = ("trend", "service=orders", "--since=30d", "--step=1h", "--measure=mean")
    points = fleet.report(*hours)["points"]

    clock.advance(hours=48)
    wait_for_merging(fleet, left=len(young))
    rows = fleet.report("captures", "--limit", 0)["captures"]
    assert {row["id"] for row in rows if not row["merged"]} == {
        pinned,
        under_capture,
        taken,
        *young,
    }
    merged = [(row["labels"]["host"], row["started_at"][11:16], row["merged"]) for row in rows]
    assert sorted(row for row in merged if row[2]) == [
        ("web-1", "10:00", 3),
        ("web-1", "11:00", 2),
        ("web-2", "10:00", 2),
    ]
    assert costs(fleet, "service=orders") == before
    assert fleet.report(*hours)["points"] == points
    assert "merged into" in fleet.run("top", f"capture:{first}", status=1).stderr
    assert "could not merge" not in fleet.collector.log() + second.log()

    def between(start, end, **options):
        source = f"host=web-2@2030-01-01T{start}:00Z..2030-01-01T{end}:00Z"
        return fleet.run("top", source, **options).stderr

    assert "merged" not in between("10:00", "11:00")
    assert "cuts through" in between("09:00", "10:05")
    assert "full hour" in between("10:05", "10:30", status=1)


def test_a_ceiling_counts_from_the_hours_first_profile(fleet, clock):
    clock.set("2030-01-01T12:00:00Z")
    for minutes in (60, 59, 1):
        add_minute(fleet, clock.now - datetime.timedelta(minutes=minutes), "main;a 1\n")
    clock.advance(hours=49)
    wait_for_merging(fleet)
    fleet.run("retention", "set", "law", "{}", "--profiles", "10d", "--ceiling")
    (row,) = fleet.report("captures")["captures"]
    assert "2030-01-11T11:00:00" <= row["expires_at"] <= "2030-01-11T11:01:00.000Z"


@pytest.mark.parametrize("kind", ["cpu", "wall"])
def test_real_profiles_read_the_same_afterwards(fleet, clock, kind):
    agent = fleet.add_agent("web-1")
    app = fleet.add_app("blocked", env=STEADY)
    quick = ("--continuous", "--duration", "1s", "--budget", "100%")
    fleet.run("schedule", "set", "always", kind, app.selector, *quick)
    done = "SELECT count(*) FROM capture WHERE state = 'done'"
    wait_until(lambda: int(fleet.sql(done)) >= 4, "profiles")
    agent.stop()
    app.process.kill()
    wait_until(lambda: fleet.sql(done.replace("done", "ingesting")) == "0", "the last ingest")

    def read():
        source = f"{app.selector},kind={kind}"
        info = fleet.report("info", source, "--since", "30d")
        kept = {name: info[name] for name in ("quality", "providers", "samples", "captures")}
        return kept, costs(fleet, source), costs(fleet, source, "--blocked", "--metric", "samples")

    before, rows = read(), int(fleet.sql(done))
    clock.advance(hours=50)
    wait_for_merging(fleet)
    assert int(fleet.sql(done)) < rows
    assert read() == before
