"""Helpers for tests of one schedule, which is named nightly."""

from product import wait_until

# Where the scenario `orders` spends its extra cost.
SLOWER = "TestApp!TestApp.Orders.Price(int)"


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


def judged(fleet):
    """The one verdict on the latest run."""
    latest = "SELECT watched FROM schedule_run ORDER BY id DESC LIMIT 1"
    wait_until(lambda: fleet.sql(latest) == show(fleet)["watch"], "the watch")
    (verdict,) = show(fleet)["verdicts"]
    return verdict


def run_again(fleet, clock):
    count = len(show(fleet)["runs"])
    clock.advance(minutes=1)
    finished_runs(fleet, count + 1)
    return judged(fleet)


def run_until(fleet, clock, gate):
    """On a busy machine, enough evidence takes several runs."""
    for _ in range(10):
        if (verdict := run_again(fleet, clock))["gate"] == gate:
            break
    assert verdict["gate"] == gate, verdict["reason"]
    return verdict
