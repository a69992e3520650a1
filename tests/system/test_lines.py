"""The kind lines: exact counts for each source line."""

import re
import shutil

import dotnet
from counting import counting
from dotnet import app_command, app_output, every_runtime, run_app, start_app
from product import ROOT, fleetprof, report, wait_until

SOURCE = (ROOT / "tests/apps/Lines.cs").read_text().splitlines()
EXPECTED = {
    number: int(found[1])
    for number, text in enumerate(SOURCE, 1)
    if (found := re.search(r"// (\d+)$", text))
}
FIRST_COUNTED = SOURCE.index("    static long Loops(int n)") + 1


def line_of(text):
    (number,) = (number for number, line in enumerate(SOURCE, 1) if text in line)
    return number


def counts_in(lines):
    """By line. One that a method shares with a lambda has a row for each, and gives the larger."""
    rows = sorted(lines["rows"], key=lambda row: row["value"])
    assert {row["file"] for row in rows} == {"/src/Lines.cs"}
    return {row["line"]: row["value"] for row in rows if row["line"] >= FIRST_COUNTED}


def counts(source):
    return counts_in(report("lines", source, "--limit", 0))


def expected_between(first, last):
    return {line: hits for line, hits in EXPECTED.items() if line_of(first) < line < line_of(last)}


@every_runtime
def test_every_line_is_counted_exactly_in_a_running_process(runtime, tmp_path):
    path = tmp_path / "lines.counts"
    # Here all code is optimised, and has inlined what it can; the other tests have it tiered.
    with dotnet.start_app("lines", runtime=runtime, env=dotnet.STEADY) as app:
        result = app.report()
        with counting("lines", app.pid, path, "--methods", "TestApp.Lines."):
            assert app.report() == result
        assert counts(path) == EXPECTED

        shown = report("source", path, "--focus", "Lines.Loops")
        assert counts_in(shown) == expected_between("long Loops(", "int JumpsToItsStart(")
        text = fleetprof("source", path, "--focus=Evens", f"--source-root={ROOT}/tests/apps").stdout
        assert re.search(r" 8 +\d+ +yield return i;", text), text

        # Whole names, as `top` shows them, bring their state machines, lambdas and local functions.
        names = "Lines.Evens(int);Lines.Awaits(int);Lines.Lambdas(int)"
        with counting("lines", app.pid, path, "--methods", names):
            assert [app.report(), app.report()] == [result, result]
        once = expected_between("> Evens(", "T Larger<T>")
        assert counts(path) == {line: 2 * hits for line, hits in once.items()}
        assert app.report() == result


@every_runtime
def test_every_line_of_a_launched_command_is_counted_exactly(runtime, tmp_path):
    path = tmp_path / "lines.counts"
    words = ["record", "lines", "-o", path, "--methods", "TestApp.Lines."]
    done = fleetprof(*words, "--", *app_command("lines", runtime=runtime), input="report\n")
    assert counts(path) == EXPECTED
    assert re.search(rf"1,000,004 +Lines.cs:{line_of('// 1000004')} ", done.stdout + done.stderr)


def test_lines_that_precompiled_code_has_inlined_are_counted(tmp_path):
    path = tmp_path / "lines.counts"
    assembly = dotnet.build_project(ROOT / "tests/apps/precompiled", "publish") / "Precompiled.dll"
    command = [dotnet.dotnet_root() / "dotnet", assembly]
    for kind in "lines", "calls":
        fleetprof("record", kind, "-o", path, "--methods=Tiny", "--", *command, input="report\n")
        assert report("top", path)["total"] == 5000

    with run_app(command) as app:
        assert app.report() == 5000
        with counting("lines", app.pid, path, "--methods=Tiny"):
            assert app.report() == 5000
    assert report("top", path)["total"] == 5000


def test_only_the_pdb_of_the_loaded_build_is_used(tmp_path):
    with start_app("lines", directory=shutil.copytree(app_output(), tmp_path / "app")) as app:

        def refusal():
            words = ["--pid", app.pid, "--methods=Lines.Loops", "-o", tmp_path / "lines.counts"]
            return fleetprof("record", "lines", *words, status=1).stderr

        other = dotnet.build_project(ROOT / "tests/apps/website")
        pdb, assembly = tmp_path / "app/TestApp.pdb", tmp_path / "app/TestApp.dll"
        shutil.copy(other / "Website.pdb", pdb)
        assert "another build" in refusal()
        pdb.unlink()
        assert f"there is no TestApp.pdb beside {assembly}" in refusal()
        assembly.unlink()
        shutil.copy(other / "Website.dll", assembly)
        assert "has been replaced since the process loaded it" in refusal()
        assert app.responds()


def test_a_fleet_capture_keeps_its_lines(fleet):
    app = fleet.add_app("lines")
    fleet.add_agent("willing", "--allow-kinds", "default,lines")
    fleet.wait_for_processes(app.selector, 1)
    options = ("--methods", "TestApp.Lines.", "--duration", "10m", "--detach")
    job = fleet.report("capture", "lines", app.selector, *options)["job"]
    wait_until(lambda: fleet.targets(job)[0]["elapsed_ms"], "counting to begin")
    app.report()
    fleet.run("job", "stop", job)
    wait_until(lambda: fleet.targets(job)[0]["state"] == "done", "the capture")
    assert counts_in(fleet.report("lines", app.selector, "--limit", 0)) == EXPECTED
    shown = fleet.report("source", f"job:{job}", "--focus", "Lines.Handlers")
    assert counts_in(shown) == expected_between("int Handlers(", "int Iterate(")
