"""The sample service, with a counter on every line, answers as it did before."""

import contextlib
import os
import signal
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from counting import counting
from dotnet import every_runtime
from procfs import innermost
from product import report, wait_until
from sample import SAMPLE, start_sample

PATHS = [
    *(f"/orders/{number}" for number in range(0, 400, 57)),
    "/search/coper%20ketle",
    "/search/x",
]
CLIENTS = 4
HOT_LINE = "cents += (bundle >> line & 1)"
HOT_LINE_HITS_IN_ORDER = 15 * (2**15 - 1)


def answers(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return [direct.open(url + path, timeout=120).read() for path in PATHS]


@contextlib.contextmanager
def load(url, expected):
    """Clients that check each answer. Gives a function that waits for them to do a round each."""
    stop, rounds = threading.Event(), [0] * CLIENTS

    def client(index):
        while not stop.is_set():
            assert answers(url) == expected
            rounds[index] += 1

    def await_round():
        wanted = [done + 1 for done in rounds]
        wait_until(
            lambda: any(each.done() for each in clients) or all(map(int.__ge__, rounds, wanted)),
            "a round of requests",
        )

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client, index) for index in range(CLIENTS)]
        try:
            yield await_round
        finally:
            stop.set()
        for each in clients:
            each.result()


def is_counting(pid):
    return "memfd:fleetprof-counts" in Path(f"/proc/{pid}/maps").read_text()


class AgentKilledError(Exception):
    """Leaves a capture without asking it to end well."""


@every_runtime
def test_responses_stay_the_same_and_outlive_a_killed_agent(runtime, tmp_path):
    path = tmp_path / "orders.counts"
    with start_sample(runtime) as (pid, url):
        expected = answers(url)
        with load(url, expected) as await_round:
            with (
                contextlib.suppress(AgentKilledError),
                counting("lines", pid, path, "--methods=Orders!*") as recorder,
            ):
                await_round()
                assert is_counting(pid)
                os.kill(innermost(recorder.pid), signal.SIGKILL)
                raise AgentKilledError
            wait_until(lambda: not is_counting(pid), "the tracer to end the capture")
            await_round()

        with (
            counting("lines", pid, path, "--methods=Orders!*"),
            ThreadPoolExecutor(CLIENTS) as pool,
        ):
            assert list(pool.map(answers, [url] * CLIENTS)) == [expected] * CLIENTS
        assert answers(url) == expected

    lines = report("lines", path, "--limit", 0)
    assert not [warning for warning in lines["warnings"] if "skipped" in warning]
    assert {Path(row["file"]).name for row in lines["rows"]} == {"Load.cs", "Program.cs", "Shop.cs"}
    source = (SAMPLE / "Shop.cs").read_text().splitlines()
    (hits,) = (
        row["value"]
        for row in lines["rows"]
        if row["file"].endswith("Shop.cs") and HOT_LINE in source[row["line"] - 1]
    )
    orders = CLIENTS * sum(each.startswith("/orders") for each in PATHS)
    assert hits == orders * HOT_LINE_HITS_IN_ORDER
