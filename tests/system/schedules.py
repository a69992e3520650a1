"""Helpers for tests of one schedule, which is named nightly."""

from product import wait_until


def set_schedule(fleet, selector, *options):
    quick = ("--duration", "1s", "--jitter", "0")
    return fleet.report("schedule", "set", "nightly", "cpu", selector, *quick, *options)


def show(fleet):
    return fleet.http("GET", "/api/v1/schedules/nightly")[1]


def finished_runs(fleet, count):
    """Waits for that many runs, checks that there are no more, and gives them newest first."""

    def finished():
        runs = show(fleet)["runs"]
        return len(runs) >= count and runs[0]["state"] != "running" and runs

    runs = wait_until(finished, f"run {count} to end")
    assert len(runs) == count, runs
    return runs
