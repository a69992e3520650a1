"""Exports open in the programs that they are for, with the same totals."""

import json
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from itertools import accumulate

import dotnet
import jsonschema
import pytest
from product import ROOT, fleetprof, report, skip_without

AWKWARD_NAMES = ['say "hi" \\ there', "two\nlines", "a;b <c> & 7", "größe 日本語 😀", "=1+1"]
MS = 1_000_000


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Awkward names, equal times, two threads and an empty stack; and the nanoseconds by leaf."""
    samples = [
        {"Time": 5, "Metric": weight, "Stack": [name, "Main", f"Thread ({1 + weight % 2})"]}
        for weight, name in enumerate(AWKWARD_NAMES * 2, start=1)
    ]
    expected = Counter()
    for sample in samples:
        expected[sample["Stack"][0]] += sample["Metric"] * MS
    samples.append({"Time": 900, "Metric": 0.5, "Stack": []})
    path = tmp_path_factory.mktemp("exports") / "awkward.json"
    path.write_text(json.dumps({"StackSource": {"Samples": samples}}))
    return path, {**expected, "[no stack]": MS / 2}


def export(source, format, *options, into=None):
    target = (into or source.parent) / f"exported.{format}"
    fleetprof("export", source, "--format", format, "-o", target, *options)
    return target


def output_of(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout


def weights(text, scale=1):
    return {name: weight * scale for name, weight in json.loads(text).items() if weight}


def speedscope_release():
    if not shutil.which("npm"):
        skip_without("Node.js", "install the package npm")

    def install(directory):
        for name in ("package.json", "package-lock.json"):
            shutil.copy(ROOT / "tests/apps/speedscope" / name, directory)
        output_of("npm", "ci", "--ignore-scripts", "--no-audit", cwd=directory)

    return dotnet.cached("speedscope", install) / "node_modules/speedscope/dist/release"


def open_in_speedscope(path, scale=1):
    script = ROOT / "tests/apps/speedscope/totals.cjs"
    return weights(output_of("node", script, speedscope_release(), path), scale)


def open_in_trace_event(format, path):
    oracle = dotnet.build_project(ROOT / "tests/apps/oracle") / "Oracle.dll"
    host = dotnet.dotnet_root() / "dotnet"
    return weights(output_of(host, oracle, format, path, env=dotnet.sdk_environment()), MS)


def go_pprof(path, *options):
    if not shutil.which("go"):
        skip_without("Go", "install the package golang-go")
    return output_of("go", "tool", "pprof", "-symbolize=none", *options, path)


def test_speedscope_opens_its_format(awkward):
    source, expected = awkward
    exported = export(source, "speedscope")
    schema = json.loads((speedscope_release() / "file-format-schema.json").read_text())
    jsonschema.validate(json.loads(exported.read_text()), schema)
    assert open_in_speedscope(exported) == expected


def test_speedscope_opens_a_chromium_trace(awkward):
    source, expected = awkward
    assert open_in_speedscope(export(source, "chromium"), scale=1000) == expected


def test_chromium_slices_nest_and_keep_their_time(awkward):
    events = json.loads(export(awkward[0], "chromium").read_text())["traceEvents"]
    for tid in (1, 2):
        edges = [event for event in events if event["tid"] == tid and event["ph"] in "BE"]
        times = [edge["ts"] for edge in edges]
        depths = list(accumulate(1 if edge["ph"] == "B" else -1 for edge in edges))
        assert times == sorted(times) and times[0] == 5000
        assert min(depths) == depths[-1] == 0


def test_speedscope_opens_folded_stacks(awkward):
    source, expected = awkward
    opened = open_in_speedscope(export(source, "folded"))
    assert sum(opened.values()) == sum(expected.values())
    assert opened["two_lines"] == expected["two\nlines"]


def test_pprof_opens_its_format(awkward):
    source, expected = awkward
    exported = export(source, "pprof")
    top = go_pprof(exported, "-top", "-unit=ns", "-nodefraction=0")
    assert f"of {sum(expected.values()):.0f}ns total" in top
    for name, weight in expected.items():
        assert re.search(rf"^ *{weight:.0f}ns .*% +{re.escape(name)}$", top, re.MULTILINE), top
    assert "of 11 total" in go_pprof(exported, "-top", "-sample_index=samples")
    assert "tid: Total" in go_pprof(exported, "-tags")


@pytest.mark.parametrize("format", ["perfview-xml", "perfview-json"])
def test_trace_event_sums_perfview_files(awkward, format):
    source, expected = awkward
    assert open_in_trace_event(format, export(source, format)) == expected


@pytest.mark.parametrize(
    "format", ["speedscope", "pprof", "folded", "perfview-xml", "perfview-json"]
)
def test_what_was_filtered_out_does_not_reach_the_file(tmp_path, format):
    source = tmp_path / "in.folded"
    source.write_text("main;public 3\nmain;confidential 4\n")
    exported = export(source, format, "--exclude", "confidential")
    assert b"confidential" not in exported.read_bytes()
    assert report("top", exported)["total"] == 3


@pytest.fixture(scope="module")
def real_trace(tmp_path_factory):
    """A trace by dotnet-trace, which also converts it to speedscope's format."""
    path = tmp_path_factory.mktemp("real") / "real.nettrace"
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as sockets,
        dotnet.start_app("blocked", 3, env={"TMPDIR": sockets}) as app,
    ):
        output_of(
            *(dotnet.dotnet_trace(), "collect", "--process-id", app.pid, "--output", path),
            *("--duration", "00:00:02", "--format", "Speedscope"),
            env={**dotnet.sdk_environment(), "TMPDIR": sockets},
            stdin=subprocess.DEVNULL,
        )
    return path


def test_a_real_trace_keeps_its_total_in_every_consumer(real_trace):
    total = report("top", real_trace, "--raw")["total"]
    assert total > 0

    def exported(format):
        return export(real_trace, format, "--raw")

    assert f"of {total} total" in go_pprof(exported("pprof"), "-top")
    assert sum(open_in_speedscope(exported("speedscope")).values()) == total
    assert round(sum(open_in_speedscope(exported("chromium")).values()), 3) == total * 1000
    for format in ("perfview-xml", "perfview-json"):
        assert sum(open_in_trace_event(format, exported(format)).values()) == total * MS


def test_we_read_dotnet_traces_speedscope_file_as_speedscope_does(real_trace):
    converted = real_trace.with_suffix(".speedscope.json")
    rows = report("top", converted, "--raw", "--limit", 0)["rows"]
    ours = {row["name"]: row["exclusive"] for row in rows if row["exclusive"]}
    assert ours == pytest.approx(open_in_speedscope(converted))

    names = [row["name"] for row in report("top", converted, "--blocked", "--limit", 0)["rows"]]
    assert any(name.startswith("TestApp!") for name in names)
    assert all("!" in name for name in names), "a pseudo-frame is left"
