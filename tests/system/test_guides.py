"""Runs the commands of docs/guides, as the Markdown has them, against tests/apps/ailing."""

import contextlib
import json
import os
import pty
import re
import subprocess
import termios
from xml.etree import ElementTree

import pytest
from dotnet import STEADY
from fleet import Fleet, unique_service
from product import CLI, ROOT, environment, fleetprof, wait_until
from troubled import ailing_command, ailing_site

GUIDES = ROOT / "docs/guides"


class Guide:
    """Its `sh` blocks, to be run in order. Only names and durations are changed."""

    def __init__(self, name, fleet, directory):
        self.blocks = re.findall(r"```sh\n(.*?)```", (GUIDES / f"{name}.md").read_text(), re.S)
        self.fleet, self.directory, self.service = fleet, directory, unique_service()

    def change(self, changes):
        for old, new in changes.items():
            assert any(old in block for block in self.blocks), f"the guide no longer has {old!r}"
            self.blocks = [block.replace(old, new) for block in self.blocks]

    def start_site(self, cleanup):
        site = cleanup.enter_context(ailing_site(self.service))
        self.fleet.wait_for_processes(f"service={self.service}")
        return site

    def start_next(self, token=None):
        script = re.sub(r"(?<=service=)orders|(?<=--name )orders", self.service, self.blocks.pop(0))
        path = f"{CLI.parent}:{os.environ['PATH']}"
        return subprocess.Popen(
            ["bash", "-euc", script],
            cwd=self.directory,
            env=environment(**self.fleet.env(token), **STEADY, PATH=path),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, shell, status=0):
        shown, said = shell.communicate(timeout=300)
        print(shell.args[-1], shown, said, sep="\n")
        assert shell.returncode == status, f"exit status {shell.returncode}: {said}"
        return shown

    def next(self, status=0, token=None):
        """Runs the next block, and gives its output."""
        return self.finish(self.start_next(token), status)

    def read(self, name):
        return (self.directory / name).read_text()


@pytest.fixture(scope="module")
def shared_fleet(database, tmp_path_factory):
    with contextlib.ExitStack() as stack:
        fleet = Fleet(database, tmp_path_factory.mktemp("guides"), stack)
        fleet.add_agent("web-1")
        yield fleet


@pytest.fixture
def guide(request, shared_fleet, tmp_path):
    """The guide that the test is named after."""
    return Guide(request.node.name.removeprefix("test_").replace("_", "-"), shared_fleet, tmp_path)


def first_row(shown, heading):
    """The line below the first one that starts with `heading`."""
    return re.search(rf"^ *{heading}.*\n(.*)", shown, re.M)[1]


def hottest(shown):
    """The method in the first row of `top`, without its module or source line."""
    return re.search(r"!(\S+)", first_row(shown, "Exc %"))[1]


def test_each_guide_has_a_test():
    for path in GUIDES.iterdir():
        assert "test_" + path.stem.replace("-", "_") in globals()


def test_pinned_core(guide, cleanup):
    guide.change({"core-pinned": "core-pinned --duration 2s"})
    site = guide.start_site(cleanup)
    site.do("spin")
    hot = "Orders.Outbox.FindUnsent()"

    shown = guide.next()
    assert str(site.pid) in first_row(shown, "HOST") and hottest(shown) == hot
    shown = guide.next()
    assert re.search(r" outbox \(\d+\)$", shown, re.M)
    assert first_row(shown, r"% +Cost +Caller").endswith("Orders.Outbox.Poll()")
    assert "FindUnsent" in guide.read("orders.html")
    guide.next()
    assert "FindUnsent" in guide.read("orders.md")
    assert hottest(guide.next().rpartition("Total:")[2]) == hot
    assert not guide.blocks


def test_growing_memory(guide, cleanup):
    native = "native service=orders --duration"
    guide.change({f"{native} 5m": f"{native} 1s", "--duration 5m": "--duration 3s"})
    site = guide.start_site(cleanup)
    site.do("leak")

    shown = guide.next()
    assert "gc-heap-size" in shown and "resident" in shown
    assert "EST. PAUSE" in guide.next()
    site.do("leak")
    shown = guide.next()
    assert re.fullmatch(r"regressed .* 5,000 +10,000 +Orders.Session", first_row(shown, "Verdict"))
    assert "[static var s_open]" in shown
    shown = guide.next()
    assert "in 10,000 objects, held by" in shown
    assert first_row(shown, "Growth").endswith("Orders.Session")

    checks = guide.fleet.report("doctor", "{}")["checks"]
    if any((row["check"], row["state"]) == ("native", "ok") for row in checks):
        site.do("seep")
        shown = guide.next()
        assert hottest(shown) == "Orders.Codec.Open()" and "When" not in shown
    else:
        guide.blocks.pop(0)  # as the guide says, it needs root

    guide.next()
    site.do("leak")
    shown = guide.next()
    assert re.fullmatch(r"regressed .* 5,000 +15,000 +Orders.Session", first_row(shown, "Verdict"))
    assert not guide.blocks


def test_slow_requests(guide, cleanup):
    guide.change({"slow-requests": "slow-requests --duration 2s"})
    guide.start_site(cleanup).do("queue")
    stall = r"ms +lock +\d+ +Orders!Orders.Stock.Reserve\(int\)"

    shown = guide.next()
    assert re.search(stall, shown) and "GET /orders/" in shown
    shown = guide.next()
    assert hottest(shown) == "Orders.Stock.Reserve(int)"
    assert "Thread.Sleep(int)" in shown.partition("Callee")[2]
    assert re.search(r"ms +/orders/{id}$", guide.next(), re.M)
    (capture,) = guide.fleet.report("captures", f"service={guide.service}")["captures"]
    guide.change({"capture:ID": f"capture:{capture['id']}"})
    assert capture["id"] in guide.next()
    events = json.loads(guide.read("timeline.json"))["traceEvents"]
    assert any("GET /orders/" in event.get("name", "") for event in events)
    assert re.search(stall, guide.next())
    assert not guide.blocks


def test_rare_stall(guide, cleanup):
    # On a starved machine, any collection can take that long.
    guide.change({"--after 5s": "--after 0s", "gc-pause>500ms": "gc-pause>5m"})
    site = guide.start_site(cleanup)
    cause, culprit = "Fired by request>2s (GET /reports/daily", "Orders.Reports.Rebuild()"

    def trigger():
        return guide.fleet.report("trigger", "show", "stall")

    guide.next()
    wait_until(lambda: [row["state"] for row in trigger()["targets"]] == ["armed"], "the arming")
    assert " armed " in guide.next()
    site.do("stall")
    wait_until(lambda: [row["state"] for row in trigger()["firings"]] == ["done"], "the capture")
    site.do("recover")
    shown = guide.next()
    assert cause in shown and culprit in shown and "(fired)" in shown
    assert "its captures stay" in guide.next()

    with guide.start_next() as recorder:
        assert any("armed" in line for line in recorder.stderr)
        site.do("stall")
        shown = guide.finish(recorder)
    assert cause in shown and culprit in shown
    assert not guide.blocks


def test_ci_regression(guide):
    host, assembly = ailing_command()
    guide.change({"dotnet $build/LoadTest.dll": f"{host} {assembly} batch $build"})
    regressed = r"regressed .*Orders!Orders.Batch.Price\(int\)"

    guide.next()
    assert re.match(regressed, first_row(guide.next(status=3), "Verdict"))
    guide.next()
    assert "Batch.Price" in guide.read("comment.md") and "Batch.Price" in guide.read("change.html")
    assert ElementTree.fromstring(guide.read("profile.xml")).findall(".//failure")
    shown = guide.next(status=3, token=guide.fleet.new_token("ci"))
    assert re.match(regressed, first_row(shown, "Verdict"))
    assert not guide.blocks


def test_a_wrong_turn_is_told_the_right_one(shared_fleet):
    service = unique_service()
    shared_fleet.import_stacks("main;poll;find 9\nmain;answer;write 1\n", service=service)
    assert "add kind=cpu" in shared_fleet.run("gc", f"service={service}", status=1).stderr
    assert "widen the range" in shared_fleet.run("gc", "service=nonesuch", status=1).stderr
    assert f"write service={service}" in shared_fleet.run("top", service, status=1).stderr

    rows = shared_fleet.report("top", f"service={service}")["rows"]
    assert [row["name"] for row in rows] == ["find", "write", "main", "poll", "answer"]
    chromium = ["export", f"service={service}", "--format=chromium", "-o", "-"]
    assert "no threads or times" in shared_fleet.run(*chromium).stderr


def on_a_terminal(columns, *words):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    screen = b""
    with subprocess.Popen([CLI, *words], env=environment(), stdout=theirs, stderr=theirs) as cli:
        os.close(theirs)
        with contextlib.suppress(OSError):  # EIO is a terminal's end of file
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    assert cli.returncode == 0, screen
    return screen.decode()


@pytest.mark.parametrize("command", [[], ["capture"], ["top"], ["trigger", "set"]])
def test_help_fits_a_terminal_and_loses_no_word(command):
    shown = on_a_terminal(80, *command, "--help")
    assert max(map(len, shown.partition("Examples:")[0].splitlines())) <= 80
    assert shown.split() == fleetprof(*command, "--help").stdout.split()


def test_top_gives_up_times_for_names_on_a_narrow_terminal():
    def times(shown):
        return re.findall("When|First|Last", re.search("Exc %.*", shown)[0])

    words = ["top", ROOT / "tests/fixtures/formats/shop.perf.txt"]
    narrow = on_a_terminal(80, *words)
    assert times(narrow) == [] and "No room for First, Last, When" in narrow
    assert times(on_a_terminal(120, *words)) == ["When"]
    assert times(on_a_terminal(200, *words)) == ["When", "First", "Last"]
    assert times(fleetprof(*words).stdout) == ["When", "First", "Last"]


@pytest.mark.parametrize("columns", [60, 80])
def test_a_wide_table_is_folded_and_loses_no_word(columns, tmp_path):
    name = "Orders.Pricing.Discounts.Apply(int)"
    for side, cost in ("base", 1000), ("test", 3000):
        (tmp_path / side).write_text(f"main;{name} {cost}\nmain;poll 4000\n")
    words = ["diff", tmp_path / "base", tmp_path / "test", "--thresholds-only"]
    piped = fleetprof(*words)
    assert len(first_row(piped.stdout, "Verdict")) > 80

    shown = on_a_terminal(columns, *words)
    assert max(map(len, shown.splitlines())) <= columns
    assert re.search(rf"^    .*{re.escape(name)}", shown, re.M)
    assert shown.split() == (piped.stdout + piped.stderr).split()


def test_a_tree_keeps_its_indentation_on_a_narrow_terminal(tmp_path):
    stacks = tmp_path / "stacks"
    name = "Orders.Pricing." * 4 + "Apply"
    stacks.write_text(f"main;serve;{name} 9000\nmain;serve;log 1\nmain;poll 1\n")
    shown = on_a_terminal(80, "tree", stacks)
    assert shown.splitlines() == fleetprof("tree", stacks).stdout.splitlines()
