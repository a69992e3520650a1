"""The manual's links lead somewhere, and the commands that it shows exist."""

import functools
import re

from product import ROOT, fleetprof

MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "collector/web/README.md", *MANUAL]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)


def prose(page):
    return BLOCK.sub("", page.read_text())


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [target for target in targets if "://" not in target]


@functools.cache
def anchors(page):
    """As GitHub makes them."""
    found = set()
    for heading in re.findall(r"^#+ (.*)", prose(page), re.M):
        slug = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        found.add(next(s for n in range(99) if (s := f"{slug}-{n}" if n else slug) not in found))
    return found


def is_broken(page, link):
    path, _, anchor = link.partition("#")
    target = (page.parent / path).resolve() if path else page
    return not target.exists() or (anchor and anchor not in anchors(target))


def test_links_and_anchors_lead_somewhere():
    broken = [
        f"{page.relative_to(ROOT)}: {link}"
        for page in PAGES
        for link in links(page)
        if is_broken(page, link)
    ]
    assert not broken, "\n".join(broken)
    assert is_broken(PAGES[0], "docs/views.md#nowhere") and is_broken(PAGES[0], "docs/nowhere.md")


def test_the_source_names_only_pages_that_exist():
    for folder in ("agent", "cli", "collector", "lib"):
        for path in (ROOT / folder).rglob("*.[ch]"):
            for page in re.findall(r"\bdocs/[a-z/-]+\.md", path.read_text()):
                assert (ROOT / page).exists(), path


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links(PAGES[0])}
    assert not set(MANUAL) - listed


def test_every_benchmark_has_its_section():
    names = {path.stem.removeprefix("bench_") for path in ROOT.glob("tests/bench/bench_*.py")}
    missing = sorted(names - anchors(ROOT / "docs/benchmarks.md"))
    assert not missing, f"docs/benchmarks.md has no heading for {missing}"


@functools.cache
def options_of(command):
    return set(re.findall(r"--[a-z][\w-]*", fleetprof(*command.split(), "--help").stdout))


def snippets(page):
    """Command lines from blocks, and all inline code."""
    for language, block in BLOCK.findall(page.read_text()):
        if language == "sh":
            yield from re.findall(r"(?:^ *|\$\()(fleetprof .*)", block.replace("\\\n", ""), re.M)
    yield from re.findall(r"`([^`\n]+)`", prose(page))


def test_commands_have_the_options_that_the_manual_gives_them():
    commands = re.findall(r"^  (\w+(?: \w+)?)  ", fleetprof("--help").stdout, re.M)
    commands.sort(key=len, reverse=True)
    families = {command.split()[0] for command in commands}
    faults, checked = [], 0
    for page in PAGES:
        for snippet in snippets(page):
            words = re.split(r" -- | # | \| |; | && ", snippet.removeprefix("fleetprof "))[0] + " "
            command = next((each for each in commands if words.startswith(each + " ")), None)
            if command:
                given = set(re.findall(r"(?<= )--[a-z][\w-]*", words))
                checked += len(given)
                if given and given - options_of(command):
                    faults.append(f"{page.name}: {snippet}: no {given - options_of(command)}")
            elif re.match(r"fleetprof [a-z]", snippet) and words.split()[0] not in families:
                faults.append(f"{page.name}: {snippet}: no such command")
    assert not faults, "\n".join(faults)
    assert checked > 100
