"""Flame graphs: as files, and in a browser."""

import json
import os
import subprocess
from xml.etree import ElementTree

from console import BROWSER_TESTS, find_chromium
from product import fleetprof, report
from stacks import APP, HOSTILE_NAMES, write, write_hostile

SVG = "{http://www.w3.org/2000/svg}"


def test_the_format_comes_from_the_option_or_the_name(tmp_path):
    source = write(tmp_path / "app.folded", APP)
    for name, options, media_type, start in [
        ("a.SVG", [], "image/svg+xml", "<?xml"),
        ("a", [], "text/html; charset=utf-8", "<!DOCTYPE html>"),
        ("b.html", ["--format", "svg"], "image/svg+xml", "<?xml"),
    ]:
        assert report("flame", source, "-o", tmp_path / name, *options)["media_type"] == media_type
        text = (tmp_path / name).read_text()
        assert text.startswith(start)
        assert "only 10 samples" in text
        assert str(tmp_path) not in text


def test_the_svg_has_a_picture_without_its_script(tmp_path):
    drawn = fleetprof("flame", write(tmp_path / "app.folded", APP), "--format=svg", "-o", "-")
    still = ElementTree.fromstring(drawn.stdout).find(f"{SVG}g")
    widths = [round(float(box.get("width")) / 118) for box in still.findall(f"{SVG}rect")[1:]]
    labels = [label.text for label in still.findall(f"{SVG}text")[-len(widths) :]]
    assert dict(zip(labels, widths, strict=True)) == {
        **{"ROOT": 10, "Main": 10, "Sort": 7, "Cmp": 4},
        **{"Key": 3, "Hash": 3, "Log": 2, "Write": 2},
    }


def test_hostile_names_leave_the_svg_well_formed(tmp_path):
    source = write_hostile(tmp_path / "<b>&.json")
    root = ElementTree.fromstring(fleetprof("flame", source, "--format=svg", "-o", "-").stdout)
    labels = [label.text for label in root.iter(f"{SVG}text")]
    assert {"<b>&.json", *HOSTILE_NAMES[:3]} <= set(labels)
    assert len(list(root.iter(f"{SVG}script"))) == 2


def test_a_limit_is_never_silent(tmp_path):
    source = write(tmp_path / "app.folded", APP)
    drawn = fleetprof("flame", source, "--limit", 3, "-o", "-")
    for text in (drawn.stdout, drawn.stderr):
        assert "only the 3 heaviest nodes are drawn" in text


def test_in_a_browser(tmp_path):
    chromium = find_chromium()
    app = write(tmp_path / "app.folded", APP)
    hostile = write_hostile(tmp_path / "hostile.speedscope")
    lines = (f"Main;Branch{i // 500};Leaf{i % 500} 1\n" for i in range(200_000))
    large = write(tmp_path / "large.folded", "".join(lines))
    for source, name, *options in [
        (app, "app.html"),
        (app, "app.svg"),
        (app, "empty.html", "--exclude=Main"),
        (app, "change.html", "--baseline", write(tmp_path / "old.folded", "app!Main;Gone 1\n")),
        (hostile, "hostile.html"),
        (hostile, "hostile.svg"),
        (large, "large.html"),
    ]:
        fleetprof("flame", source, "-o", tmp_path / name, *options)
    shown = [line.split("ms  ")[-1] for line in fleetprof("tree", hostile).stdout.splitlines()]
    write(tmp_path / "hostile.json", json.dumps(shown[-len(HOSTILE_NAMES) :]))

    subprocess.run(
        ["node", BROWSER_TESTS / "flame.test.js"],
        env={**os.environ, "CHROMIUM": chromium, "FLAME_FOLDER": str(tmp_path)},
        check=True,
        timeout=600,
    )


def test_a_picture_format_that_it_cannot_write_is_misuse(tmp_path):
    done = fleetprof("flame", "-", "-o", tmp_path / "f.PNG", input="a 1\n", status=2)
    assert ".html or .svg" in done.stderr and not list(tmp_path.iterdir())
