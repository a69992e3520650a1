"""The conventions that every command follows."""

import re
import subprocess

import pytest
from product import AGENT, COLLECTOR, environment, fleetprof


def test_every_listed_command_has_help_and_json():
    commands = re.findall(r"^  (\w+(?: \w+)?)  ", fleetprof("--help").stdout, re.MULTILINE)
    assert {"up", "capture", "job abort", "token create", "top"} <= set(commands)
    for command in commands:
        text = fleetprof(*command.split(), "--help").stdout
        assert text.startswith(f"usage: fleetprof {command}") and "--json" in text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "usage:"),
        (["captrue"], "did you mean 'capture'"),
        (["job"], "job abort"),
        (["capture", "cpu"], "needs KIND SELECTOR"),
        (["capture", "cpu", "service=a", "host=b"], "single quotes"),
        (["capture", "cpu", ""], "empty"),
        (["capture", "cpu", "service="], "unset shell variable"),
        (["capture", "cpu", "a=b", "--duration", "601s"], "600"),
        (["capture", "cpu", "a=b", "--duration", "15"], "unit"),
        (["capture", "cpu", "a=b", "--duraton", "1s"], "did you mean --duration"),
        (["top", "service="], "empty"),
        (["top", ""], "empty"),
        (["top", "a=b@1x..now"], "is not a time"),
        (["get", "abc"], "needs -o FILE"),
        (["job", "abort"], "either ID or --all"),
        (["up", "--listen", "7470"], "not HOST:PORT"),
        (["hosts", "--json", "--csv"], "exclude each other"),
    ],
)
def test_misuse_exits_with_2_and_needs_no_collector(words, message):
    done = fleetprof(*words, status=2)
    assert message in done.stderr and done.stdout == ""


def test_a_view_does_not_overwrite_its_source(tmp_path):
    source = tmp_path / "a.folded"
    source.write_text("a;b 1\n")
    done = fleetprof("flame", source, "-o", f"{tmp_path}/./a.folded", status=2)
    assert "would overwrite the source" in done.stderr
    fleetprof("flame", "-", "--baseline", source, "-o", source, input="a;c 1\n", status=2)
    assert source.read_text() == "a;b 1\n"


@pytest.mark.parametrize("program", [AGENT, COLLECTOR])
def test_a_config_mistake_names_its_line(program, tmp_path):
    (tmp_path / "conf").write_text("# settings\n\nlisen = 1\n")
    command = [program, "--config", tmp_path / "conf"]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert done.returncode == 2 and "line 3: unknown option" in done.stderr


def test_an_agent_takes_every_option_from_a_file(fleet, tmp_path):
    (tmp_path / "token").write_text(fleet.new_token("agent") + "\r\n", "utf-8-sig")
    config = (
        f'[agent]\nlabel = zone=a # here\nlabel = "team=a b"\njoin_token_file = {tmp_path}/token\n'
    )
    (tmp_path / "conf").write_text(config, "utf-16", newline="\r\n")
    fleet.add_agent("web-1", "--config", tmp_path / "conf", join_token="unused")
    assert fleet.report("hosts")["hosts"][0]["labels"] == {
        "host": "web-1",
        "zone": "a",
        "team": "a b",
    }
