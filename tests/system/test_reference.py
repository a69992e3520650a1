"""The reference, man pages and completions that deploy/reference makes from the tables."""

import json
import re
import subprocess

import pytest
from product import AGENT, CLI, COLLECTOR, ROOT, environment, fleetprof

MAN_PAGES = ["fleetprof.1", "fleetprof-agent.8", "fleetprof-collector.8"]
PROGRAMS = ["fleetprof", "fleetprof-agent", "fleetprof-collector"]

BASH_DRIVER = """
source "$1/${2%% *}.bash"
compopt() { echo FILES; }
COMP_LINE=$2 COMP_POINT=${#2}
read -r _ _ function program < <(complete -p "${2%% *}")
"$function" "$program" "${2##*[ =]}"
printf '%s\\n' "${COMPREPLY[@]}"
"""

# A real line editor on a terminal of its own. It lists what one Tab makes of each line.
ZSH_DRIVER = r"""
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -u -D; PS1=; unsetopt autolist"
zpty -w shell 'tell() { zle complete-word; print -r "<<"$BUFFER">"">"; BUFFER=; }'
zpty -w shell 'zle -N tell; bindkey "^T" tell; print REA""DY'
zpty -r shell seen '*READY*'
for line in "${@:2}"; do
    zpty -n -w shell "$line"$'\C-T'
    zpty -r shell seen '*<<fleetprof*>>*'
    print -r -- "${${seen##*<<}%%>>*}"
done
zpty -d shell
"""


def output_of(*words):
    done = subprocess.run(words, env=environment(), capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    names = ["reference.md", *MAN_PAGES, *(f"{p}.bash" for p in PROGRAMS)]
    outputs = [folder / name for name in names + [f"_{p}" for p in PROGRAMS]]
    output_of(ROOT / "deploy/reference/generate", CLI, AGENT, COLLECTOR, *outputs)
    return folder


def test_the_committed_reference_is_current(made):
    is_current = (ROOT / "docs/reference.md").read_text() == (made / "reference.md").read_text()
    assert is_current, "run: ninja -C build/test update-reference"


def test_the_description_agrees_with_the_help():
    commands = {row["name"]: row for row in json.loads(fleetprof("--describe").stdout)["commands"]}
    listed = re.findall(r"^  (\S+(?: [a-z]+)?) +[A-Z]", fleetprof("--help").stdout, re.MULTILINE)
    assert list(commands) == listed
    for name in ("top", "trigger set", "record"):
        text = fleetprof(*name.split(), "--help").stdout.split("\nOptions:\n")[1]
        offered = re.findall(r"^  (?:-\w, )?--(\S+)", text, re.MULTILINE)
        assert [option["name"] for option in commands[name]["options"]] == offered


def test_man_pages_are_valid_and_show_examples_as_typed(made):
    output_of("mandoc", "-Tlint", "-Wwarning", *(made / name for name in MAN_PAGES))
    shown = output_of("mandoc", "-Tutf8", "-Owidth=200", made / "fleetprof.1")
    text = re.sub(".\b", "", shown)
    for command in json.loads(fleetprof("--describe").stdout)["commands"]:
        for example in command.get("examples", "").splitlines():
            assert example.strip() in text
        for option in command["options"]:
            assert " ".join(option["help"].split()) in text


@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("fleetprof sched", "schedule"),
        ("fleetprof schedule p", "pause"),
        ("fleetprof hosts r", "revoke"),
        ("fleetprof hosts --js", "--json"),
        ("fleetprof capture co", "contention counters core-pinned"),
        ("fleetprof capture --label a=b --detach w", "wall"),
        ("fleetprof capture cpu ", ""),
        ("fleetprof schedule set nightly wa", "wall"),
        ("fleetprof capture cpu service=orders --engine ", "auto kernel runtime"),
        ("fleetprof capture cpu service=orders --engine=k", "kernel"),
        ("fleetprof record cpu -o ", "FILES"),
        ("fleetprof record cpu -- ./app --r", "FILES"),
        ("fleetprof top ", "FILES"),
        ("fleetprof top x --just", "--just-my-code"),
        ("fleetprof-agent --spool-", "--spool-size --spool-age"),
        ("fleetprof-agent --url x --config ", "FILES"),
        ("fleetprof-collector ", "init check"),
        ("fleetprof-collector init --datab", "--database"),
    ],
)
def test_bash_completes(made, line, offers):
    assert sorted(output_of("bash", "-c", BASH_DRIVER, "-", made, line).split()) == sorted(
        offers.split()
    )


def test_zsh_completes(made):
    lines = {
        "fleetprof sched": "ule",
        "fleetprof schedule p": "ause",
        "fleetprof schedule set nightly wa": "ll",
        "fleetprof capture core-": "pinned",
        "fleetprof capture cpu service=orders --engine k": "ernel",
        "fleetprof top x --just": "-my-code",
        f"fleetprof top {made}/refer": "ence.md",
        "fleetprof-agent --spool-a": "ge=",
        "fleetprof-collector ini": "t",
    }
    completed = output_of("zsh", "-f", "-c", ZSH_DRIVER, "-", made, *lines).splitlines()
    assert [line.strip() for line in completed] == [start + end for start, end in lines.items()]
