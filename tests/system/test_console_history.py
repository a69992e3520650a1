"""The web console's pages Explore and Compare."""

import datetime

from console import run_in_browser
from fleet import unique_service
from schedules import SLOWER, finished_runs, run_until

HOSTILE = "<img src=x onerror=alert(1)><b>bold</b> a/b \\ [x"
HOSTS = 6


def orders(price, log):
    """Of 1,000 samples with a price of 100 and a log of 100."""
    return (
        "app!Main;app!Sort;System.Linq!System.Linq.Cmp 400\n"
        "app!Main;app!Sort;app!Key;app!Sort 200\n"
        "app!Main;app!Render;app!Sort 150\n"
        f"app!Main;app!Render;{HOSTILE} 50\n"
        f"app!Main;app!Price {price}\n"
        f"app!Main;app!Log {log}\n"
    )


def test_exploring_and_comparing_history(fleet):
    """Eight hours: version 1.9 in the second, and 1.10 in the seventh, where web-5 logs more."""
    start = datetime.datetime.now(datetime.UTC).replace(minute=0, second=0, microsecond=0)
    start -= datetime.timedelta(hours=9)
    for hour, version, price in (1, "1.9", 100), (6, "1.10", 350):
        for host in range(HOSTS):
            time = start + datetime.timedelta(hours=hour, minutes=5 * host + 1)
            stacks = orders(price, 600 if (version, host) == ("1.10", 5) else 100)
            labels = {"service": "orders", "version": version, "host": f"web-{host}"}
            fleet.import_stacks(stacks, "--time", time.isoformat(), **labels)
    fleet.run("baseline", "set", "good", "service=orders,version=1.9")

    # More nodes than the console asks for, so that the rare branch is pruned.
    wide = "".join(f"Main;Branch{i // 150};Leaf{i % 150} 2\n" for i in range(22_500))
    fleet.import_stacks(wide + "Main;Branch0;Rare;Rarer 1\n", service="wide")
    run_in_browser(fleet, "history.test.js", start=start.isoformat(), hostile=HOSTILE)


def test_from_a_schedule_to_history_to_a_regression(timed_fleet, clock):
    fleet, service = timed_fleet, unique_service()
    run_in_browser(fleet, "watching-schedule.test.js", service=service)
    finished_runs(fleet, 1)

    # They would starve the browser, so they run only in between.
    fleet.add_agent("web-1")
    apps = []
    for version, cost in [("1.9", 1), ("1.10", 20)] * 3:
        env = {"OTEL_RESOURCE_ATTRIBUTES": f"service.version={version}"}
        apps.append(fleet.add_app("orders", cost, service=service, env=env))
    fleet.wait_for_processes(f"service={service}", 6)
    run_until(fleet, clock, "regressed")
    fleet.run("schedule", "pause", "nightly")
    for app in apps:
        app.process.kill()
    run_in_browser(fleet, "regression.test.js", service=service, slower=SLOWER)
