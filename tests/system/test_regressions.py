"""The views that compare: diff and its gate, outliers, trend, report, the differential flame."""

import os
import random
import re
import subprocess
from xml.etree import ElementTree

import pytest
from product import CLI, environment, fleetprof, report
from stacks import write

SLOW = "app!Price<'a|b'>(`$(x)` [c](http://d) <img src=x>&)"


def stacks(seed, slow=1, name=SLOW, traffic=1):
    noise = random.Random(seed)
    costs = {"app!Parse": 2000, "app!Store": 1500, "app!Log": 700, f"app!Quote;{name}": 600 * slow}
    return "".join(
        f"app!Main;{frames} {round(cost * traffic * noise.gauss(1, 0.02))}\n"
        for frames, cost in costs.items()
    )


def runs(directory, count=6, **how):
    directory.mkdir()
    for number in range(count):
        write(directory / f"{number}.folded", stacks(f"{directory.name}{number}", **how))
    return directory


@pytest.fixture
def sides(tmp_path):
    return runs(tmp_path / "the base"), runs(tmp_path / "slow", slow=2)


def test_the_gate_sets_the_exit_status(sides, tmp_path):
    base, slow = sides
    found = report("diff", base, slow, "--gate", status=3)
    assert (found["gate"], found["regressions"]) == ("regressed", 1)
    assert found["rows"][0]["stack"] == ["app!Main", "app!Quote", SLOW]
    assert {row["name"]: row.get("explained_by") for row in found["rows"]}["app!Quote"] == SLOW
    assert "Result: 1 method regressed" in fleetprof("diff", base, slow).stdout
    assert fleetprof("diff", base, slow, "--csv").stdout.splitlines()[1].startswith("regressed,")
    fleetprof("diff", slow, base, "--gate")
    fleetprof("diff", base, runs(tmp_path / "busy", traffic=2, name="app!Renamed"), "--gate")

    one = base / "0.folded", slow / "0.folded"
    assert "too few" in fleetprof("diff", *one, "--gate", status=4).stderr
    fleetprof("diff", *one, "--gate", "--thresholds-only", status=3)
    empty = runs(tmp_path / "empty", count=0)
    assert "the test side is empty" in fleetprof("diff", base, empty, "--gate", status=4).stdout
    other = write(tmp_path / "other.folded", "x!Run;x!Work 4800\n")
    assert "no method in common" in fleetprof("diff", base, other, "--gate", status=4).stderr
    fleetprof("diff", base, tmp_path / "mistyped", "--gate", status=1)


def test_names_stay_text_in_markdown_and_junit(sides, tmp_path):
    markdown = fleetprof("diff", *sides, "--gate", "--format=markdown", status=3).stdout
    table = [line for line in markdown.splitlines() if line.startswith("|")]
    assert len({len(re.findall(r"(?<!\\)\|", line)) for line in table}) == 1
    assert table[2].startswith("| regressed |")
    assert "<img" not in markdown
    assert not re.search(r"(?<!\\)[`\[]", markdown)

    suite = ElementTree.fromstring(fleetprof("diff", *sides, "--format=junit").stdout)[0]
    assert (suite.get("failures"), suite.get("errors")) == ("1", "0")
    assert [case.get("name") for case in suite.iterfind("testcase[failure]")] == [SLOW]
    first = fleetprof("diff", *sides, "--format=junit", "--limit=1", "--sort=name").stdout
    assert ElementTree.fromstring(first)[0].get("failures") == "1"
    empty = runs(tmp_path / "empty", count=0)
    junit = fleetprof("diff", empty, sides[1], "--gate", "--format=junit", status=4).stdout
    assert "base side is empty" in ElementTree.fromstring(junit).find(".//error").get("message")


def test_a_differential_flame_graph_colours_what_changed(tmp_path):
    base = write(tmp_path / "base.folded", "Main;Held 50\nMain;Gone 50\n")
    test = write(tmp_path / "test.folded", "Main;Held 100\nMain;New 100\n")
    drawn = fleetprof("flame", test, "--baseline", base, "--format=svg", "-o", "-").stdout
    boxes = re.findall(r'width="([\d.]+)"[^>]*hsl\((\d+),(\d+)%[^>]*><text[^>]*>(\w+)', drawn)
    seen = {name: (round(float(width) / 11.8), hue, int(fill)) for width, hue, fill, name in boxes}
    assert seen["New"] == (25, "28", 95)
    assert seen["Gone"] == (25, "212", 95)
    assert (seen["Held"][0], seen["Held"][2]) == (50, 0)


def check_commands(document, **env):
    """Runs each command of a Markdown report in a shell."""
    commands = {line for line in document.splitlines() if line.startswith("fleetprof ")}
    path = f"{CLI.parent}:{os.environ['PATH']}"
    for command in commands:
        done = subprocess.run(
            ["bash", "-c", command], env=environment(PATH=path, **env), capture_output=True
        )
        assert (done.returncode, b"error" in done.stderr) == (0, False), command
    return commands


def test_a_report_has_frames_and_commands_that_run(sides, tmp_path):
    base, slow = sides
    write(slow / "odd.folded", stacks("odd", slow=2) + "app!Main;odd\x1b'name 900\n")
    words = ("report", slow, "--baseline", base, "--exclude", "No such thing")
    document = fleetprof(*words, "-o", "-").stdout
    for part in ("Duration: ", "## Settings", "Lost events: 0", "### Regressed: app!Price"):
        assert part in document
    assert f"app!Main\napp!Quote\n{SLOW}\n" in document
    assert "\x1b" not in document
    assert all("'No such thing'" in command for command in check_commands(document))

    fleetprof(*words, "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "&lt;img src=x&gt;" in page
    assert "<img" not in page


def test_outliers_do_not_hide_each_other(tmp_path):
    fleet = runs(tmp_path / "fleet", count=8)
    write(fleet / "busy.folded", stacks("busy", traffic=3))
    assert report("outliers", fleet)["rows"] == []
    write(fleet / "bad.folded", stacks("bad", slow=2))
    write(fleet / "worse.folded", stacks("worse", slow=3))
    rows = report("outliers", fleet)["rows"]
    assert [(row["host"], row["name"]) for row in rows] == [
        ("worse.folded", SLOW),
        ("bad.folded", SLOW),
    ]
    assert "too few peers" in fleetprof("outliers", fleet / "bad.folded").stdout


def test_stored_captures(fleet, tmp_path):
    for number in range(5):
        host = f"web-{number}"
        text = stacks(host, name="app!Price")
        fleet.import_stacks(text, "--time=5h", service="shop", version="1", host=host)
    text = stacks("canary", name="app!Price", slow=3, traffic=2)
    fleet.import_stacks(text, "--time=1h", service="shop", version="2", host="canary")

    old, new = "service=shop,version=1", "service=shop,version=2"
    found = fleet.report("diff", old, new, "--gate", status=3)
    assert (found["base"]["units"], found["base"]["unit_of_evidence"]) == (5, "host")
    assert found["rows"][0]["name"] == "app!Price"
    local = write(tmp_path / "build.folded", text)
    fleet.run("diff", old, local, "--gate", status=3)
    for base in (old, local):
        said = fleet.run("diff", base, "service=shop,version=3", "--gate", status=4).stdout
        assert "the test side is empty: no cpu capture matches" in said
        assert '"changes"' in fleet.run("flame", new, "--baseline", base, "-o", "-").stdout

    (outlier,) = fleet.report("outliers", "service=shop")["rows"]
    assert (outlier["host"], outlier["name"]) == ("canary", "app!Price")

    trend = ("trend", "service=shop", "--focus", "price", "--step", "1h")
    first, last = fleet.report(*trend)["points"]
    assert (first["value"], first["captures"]) == (pytest.approx(12.5, abs=0.5), 5)
    assert (last["value"], last["gap_before"] > 0) == (pytest.approx(30, abs=1.5), True)
    assert "no data for" in fleet.run(*trend).stdout

    document = fleet.run("report", "service=shop", "-o", "-").stdout
    assert "### Outlier canary: app!Price" in document
    assert all("service=shop@20" in line for line in check_commands(document, **fleet.env()))
    assert "### Regressed" in fleet.run("report", new, "--baseline", old, "-o", "-").stdout


def test_captures_of_the_base_do_not_water_down_the_test_side(fleet, tmp_path):
    fleet.run("import", *runs(tmp_path / "old").iterdir(), "--label", "service=orders")
    fleet.run("baseline", "set", "good", "service=orders")
    gate = ["diff", "baseline:good", "service=orders", "--gate"]
    assert "every capture is in the base too" in fleet.run(*gate).stderr

    slow = runs(tmp_path / "new", count=3, slow=1.3)
    fleet.run("import", *slow.iterdir(), "--label", "service=orders")
    found = fleet.report(*gate, status=3)
    assert (found["test"]["captures"], found["rows"][0]["name"]) == (3, SLOW)
    assert "test: left out 6 captures that the base has too" in found["warnings"]
