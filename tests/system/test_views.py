"""The stack views through the CLI, on files."""

import csv
import io
import os

import pytest
from product import ROOT, fleetprof, report
from stacks import APP, HOSTILE_NAMES, write, write_hostile, write_speedscope


@pytest.fixture
def app(tmp_path):
    return write(tmp_path / "app.folded", APP)


@pytest.fixture
def timed(tmp_path):
    threads = {
        "busy": [(["Main", "Parse"], 800), (["Main", "Render"], 2400)],
        "helper": [(["Pool", "Parse"], 400)],
    }
    return write_speedscope(tmp_path / "timed.json", threads)


def costs(*words):
    return {row["name"]: row["exclusive"] for row in report(*words)["rows"] if row["exclusive"]}


def csv_rows(*words):
    return list(csv.DictReader(io.StringIO(fleetprof(*words, "--csv").stdout)))


def test_top_as_text_json_and_csv(app):
    done = fleetprof("top", app, "--limit", 2)
    assert done.stdout == (
        "Total: 10 samples\n\n"
        "Exc %  Exclusive  Inc %  Inclusive  Name\n"
        "40.0%          4  40.0%          4  lib!Cmp\n"
        "30.0%          3  30.0%          3  lib!Hash\n"
        "2 of 7 names; --limit 0 shows all\n"
    )
    assert "only 10 samples" in done.stderr

    top = report("top", app, "--sort", "inclusive")
    assert (top["unit"], top["total"], top["captures"]) == ("samples", 10, 1)
    assert [row["inclusive"] for row in top["rows"]] == [10, 7, 4, 3, 3, 2, 2]
    assert csv_rows("top", app)[0] == {
        **{"exclusive_percent": "40", "exclusive": "4"},
        **{"inclusive_percent": "40", "inclusive": "4", "name": "lib!Cmp"},
    }


def test_top_shows_25_rows_and_reads_stdin():
    lines = "".join(f"Method{i} {i}\n" for i in range(1, 41))
    assert len(report("top", "-", input=lines)["rows"]) == 25
    assert len(report("top", "-", "--limit", 0, input=lines)["rows"]) == 40


def test_tree_draws_branches_and_says_what_it_left_out(app):
    lines = fleetprof("tree", app, "--limit", 6).stdout.splitlines()
    assert [line[36:].strip(" ") for line in lines[3:-1]] == [
        "ROOT",
        "app!Main",
        "├─ lib!Sort",
        "│  ├─ lib!Cmp",
        "│  └─ app!Key",
        "│     lib!Hash",
        "└─ app!Log  [+1 more, 20.0%]",
    ]
    assert lines[-1].startswith("1 lighter branch left out, with 20.0% of the total")
    inverted = csv_rows("tree", app, "--invert")
    assert [(row["depth"], row["name"]) for row in inverted[1:3]] == [
        ("1", "lib!Cmp"),
        ("2", "lib!Sort"),
    ]


def test_callers_in_text_and_csv(app):
    text = fleetprof("callers", app, "--focus", "sort").stdout
    assert "lib!Sort\ninclusive 7 samples (70.0%), exclusive 0 samples (0.0%)" in text
    rows = csv_rows("callers", app, "--focus", "sort")
    assert [(row["relation"], row["name"], row["value"]) for row in rows] == [
        ("caller", "app!Main", "7"),
        ("callee", "lib!Cmp", "4"),
        ("callee", "app!Key", "3"),
    ]
    ambiguous = fleetprof("callers", app, "--focus", "lib", status=2)
    assert "'lib!Sort', 'lib!Cmp', 'lib!Hash'" in ambiguous.stderr


def test_diff_of_two_files(app, tmp_path):
    after = write(tmp_path / "after.folded", APP + "app!Main;app!Log;io!Write 5\n")
    assert "Change: +5 samples" in fleetprof("diff", app, after).stdout
    first = report("diff", app, after)["rows"][0]
    assert [first[key] for key in ("name", "base", "test", "overweight")] == ["io!Write", 2, 7, 500]


def test_times_threads_and_windows(timed):
    top = report("top", timed)
    rows = {row["name"]: row for row in top["rows"]}
    assert (top["unit"], top["total"]) == ("ms", 3600)
    assert rows["Parse"]["when"] == "KKKKAAAA" + "_" * 24
    assert rows["Render"]["first_ms"] == 800
    assert costs("top", timed, "--from-offset", "800ms") == {"Render": 2400}
    assert costs("top", timed, "--to-offset", "500ms") == {"Parse": 900}
    assert costs("top", timed, "--thread", "help") == {"Parse": 400}
    assert report("top", timed, "--by", "thread")["rows"][1]["by"] == {"busy": 800, "helper": 400}


def test_a_directory_merges_its_profiles_and_names_the_rest(tmp_path):
    runs = tmp_path / "runs"
    write(runs / "one.folded", "Main;A 10\n")
    write(runs / 'two, "b".folded', "Main;A 2\nMain;B 3\n")
    (runs / "notes.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0")
    os.mkfifo(runs / "pipe")

    done = fleetprof("top", runs, "--by", "file")
    assert "Total: 15 samples, 2 captures" in done.stdout
    assert "  A2  A\n" in done.stdout
    assert "1  66.7%     10  one.folded" in done.stdout
    assert "notes.png" in done.stderr
    assert "pipe is not a regular file" in done.stderr
    rows = csv_rows("top", runs, "--by", "file")
    assert [(row["file=one.folded"], row['file=two, "b".folded']) for row in rows[:2]] == [
        ("10", "2"),
        ("0", "3"),
    ]
    assert report("info", runs)["samples"] == 15


def test_sources_that_cannot_be_read_or_added_up_name_the_cause(app, timed, tmp_path):
    assert "do not add up" in fleetprof("top", tmp_path, status=1).stderr
    assert "do not add up" in fleetprof("diff", app, timed, status=1).stderr
    (tmp_path / "none").mkdir()
    assert "holds no profile" in fleetprof("top", tmp_path / "none", status=1).stderr


@pytest.mark.parametrize("view", [["top"], ["tree"], ["callers", "--focus", "Main"]])
def test_nothing_left_is_a_plain_no_samples(app, view):
    done = fleetprof(*view, app, "--exclude", "Main")
    assert done.stdout == "no samples\n"
    assert "the filters left no sample" in done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--fold", "ok;a{b"], "--fold: '{' without '}' at position 2 of the pattern 'a{b'"),
        (["--fold-percent", "nan"], "from 0 to 100"),
        (["--from-offset", "2s", "--to-offset", "1s"], "later than"),
        (["--group-by", "colour"], "module"),
        (["--by", "a b"], "name of a label"),
    ],
)
def test_a_bad_option_is_misuse(app, options, message):
    assert message in fleetprof("top", app, *options, status=2).stderr


def test_export_keeps_stacks_unless_told_to_reshape_them(tmp_path):
    source = write(tmp_path / "in.folded", "Main;A;A;lib!B 6\nMain;C 4\n")

    def exported(*options):
        done = fleetprof("export", source, "--format", "folded", "-o", "-", *options)
        return sorted(done.stdout.splitlines())

    assert exported() == ["Main;A;A;lib!B 6", "Main;C 4"]
    assert exported("--fold", "lib!", "--exclude", "C") == ["Main;A 6"]
    assert exported("--by", "file", "--include", "C") == ["file=in.folded;Main;C 4"]
    unknown = fleetprof("export", source, "--format", "gif", "-o", tmp_path / "out", status=2)
    assert "speedscope" in unknown.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["speedscope", "chromium"])
def test_an_exported_timeline_has_the_filtered_threads(timed, tmp_path, name):
    out = tmp_path / "out"
    assert report("export", timed, "--format", name, "-o", out, "--include=Parse")["total"] == 1200
    text = out.read_text()
    assert "helper" in text
    assert "Render" not in text


@pytest.mark.parametrize("view", [["top"], ["tree"], ["callers", "--focus", "calc"]])
def test_hostile_names_stay_text(tmp_path, view):
    source = write_hostile(tmp_path / "\x1b[31m.json")
    for rendering in ([], ["--csv"]):
        done = fleetprof(*view, source, "--by", "file", *rendering)
        assert not {"\x1b", "\x07", "\u202e"} & set(done.stdout + done.stderr)
        assert "\nbreak" not in done.stdout
    rows = csv_rows(*view, source)
    assert all(row["name"][0] not in "=+-@" and None not in row for row in rows)


def test_json_keeps_hostile_names_exactly(tmp_path):
    rows = report("tree", write_hostile(tmp_path / "hostile.json"), "--raw")["rows"]
    assert [row["name"] for row in rows[1:]] == HOSTILE_NAMES


def test_a_folded_export_of_time_says_that_its_unit_is_lost():
    sample = ROOT / "deploy/sample/orders.nettrace.zst"
    words = ("export", sample, "--format", "folded", "-o", "-")
    assert "these weights are nanoseconds" in fleetprof(*words).stderr
    assert "no unit" not in fleetprof(*words, "--metric", "samples").stderr


def test_a_process_filter_on_stacks_without_processes_is_an_error():
    done = fleetprof("top", "-", "--process", "dotnet", input="main;work 1\n", status=1)
    assert "does not tell processes apart" in done.stderr
