"""Lays the tables out as pages: lists of blocks, which renderings.py writes as roff or Markdown.

A block is ("heading", level, text), ("text", text), ("code", lines), ("terms", titles, rows) or
("markdown", text).
"""

from collections import Counter
from itertools import groupby
from typing import Any

from tables import Command, Option, Program

Block = tuple[Any, ...]

PURPOSES = {
    "fleetprof": "profile fleets of .NET and native services",
    "fleetprof-agent": "take captures on this host for a fleetprof collector",
    "fleetprof-collector": "dispatch captures to a fleet, and keep the profiles",
}
EXIT_STATUSES = [
    ("0", "Success"),
    ("1", "Failure, also of any one target of a job"),
    ("2", "Misuse"),
    ("3", "A gate found a regression"),
    ("4", "A gate had too little data to say"),
]
ENVIRONMENT = [
    ("FLEETPROF_URL", "The collector, in place of the one that 'fleetprof login' saved"),
    ("FLEETPROF_TOKEN", "The token, in place of the saved one"),
    ("FLEETPROF_CA_FILE", "The private authority behind a collector's supplied certificate"),
]
CONFIG_FILES = (
    "Each option is also a line 'name = value' in the file that --config names; the command line "
    "wins. A flag takes true or false. Lines that start with # are comments."
)
# An option that this many commands share is explained once.
SHARED_BY = 4


def option_terms(options: list[Option]) -> list[Block]:
    rows = [(option.form, option.help + "; may be repeated" * option.repeats) for option in options]
    return [("terms", ("Option", "Meaning"), rows)] if rows else []


def command_blocks(
    command: Command, level: int, shared: set[Option], universal: set[Option]
) -> list[Block]:
    blocks: list[Block] = [
        ("heading", level, command.name),
        ("code", [f"fleetprof {command.name} {command.arguments}".strip() + " [OPTIONS]"]),
        ("text", f"{command.summary[0].upper()}{command.summary[1:]}.\n{command.details}"),
        *option_terms([option for option in command.options if option not in shared]),
    ]
    if also := [option for option in command.options if option in shared - universal]:
        blocks.append(("text", f"Shared options: {', '.join(o.spellings[-1] for o in also)}."))
    if command.examples:
        blocks.append(("code", command.examples.strip().splitlines()))
    return blocks


def shared_options(commands: list[Command]) -> tuple[set[Option], set[Option]]:
    """Of options with one name and different meanings, only the commonest can be shared."""
    counts = Counter(option for command in commands for option in command.options)
    by_name = {option.name: option for option, _ in reversed(counts.most_common())}
    shared = {option for option in by_name.values() if counts[option] >= SHARED_BY}
    return shared, {option for option in shared if counts[option] == len(commands)}


def cli_blocks(cli: Program, level: int) -> list[Block]:
    shared, universal = shared_options(cli.commands)
    blocks: list[Block] = []
    for section, group in groupby(cli.commands, lambda command: command.section):
        commands = list(group)
        blocks.append(("heading", level, section))
        if commands[0].view:
            blocks.append(("text", cli.sources))
        for command in commands:
            blocks += command_blocks(command, level + 1, shared, universal)
    kinds = [(kind["name"], kind["summary"]) for kind in cli.kinds]
    presets = [(row["name"], f"{row['description']} ({row['kind']})") for row in cli.presets]
    everywhere = " and ".join(sorted(option.spellings[-1] for option in universal))
    return [
        *blocks,
        ("heading", level, "Kinds"),
        ("terms", ("KIND", "Records"), kinds),
        ("text", "A preset can stand for KIND. The built-in ones are named for symptoms."),
        ("terms", ("Preset", "For"), presets),
        ("heading", level, "Shared options"),
        ("text", f"Every command takes {everywhere}. Each names the others that it takes."),
        *option_terms(sorted(shared, key=lambda option: option.name)),
        ("heading", level, "Environment"),
        ("terms", ("Variable", "Meaning"), ENVIRONMENT),
        ("heading", level, "Exit status"),
        ("terms", ("Status", "Meaning"), EXIT_STATUSES),
    ]


def daemon_blocks(daemon: Program) -> list[Block]:
    return [("text", CONFIG_FILES), *option_terms(daemon.commands[0].options)]


def man_page(program: Program) -> list[Block]:
    name = program.name
    head = [("heading", 1, "Name"), ("text", f"{name} - {PURPOSES[name]}")]
    if program.usage:
        config = f"/etc/fleetprof/{name.removeprefix('fleetprof-')}.conf"
        body = [
            ("heading", 1, "Synopsis"),
            ("code", program.usage),
            ("heading", 1, "Description"),
            ("text", program.details),
            ("heading", 1, "Options"),
            *daemon_blocks(program),
            ("heading", 1, "Files"),
            ("terms", (), [(config, f"What the packaged {name}.service reads")]),
        ]
    else:
        body = [
            ("heading", 1, "Synopsis"),
            ("code", [f"{name} COMMAND [ARGUMENTS] [OPTIONS]"]),
            ("heading", 1, "Description"),
            ("text", "Captures from running processes, and reads files and stored profiles."),
            ("text", "Results go to stdout; progress, warnings and errors go to stderr."),
            *cli_blocks(program, 1),
        ]
    others = [f"{other}({8 if '-' in other else 1})" for other in PURPOSES if other != name]
    return [*head, *body, ("heading", 1, "See also"), ("text", ", ".join(others))]


def reference(cli: Program, *daemons: Program) -> list[Block]:
    blocks: list[Block] = [
        ("heading", 1, "Command and config reference"),
        (
            "markdown",
            "Made from the programs' tables, as `--help` and the man pages are. To update it, run\n"
            "`ninja -C build/test update-reference`. The daemons come last: "
            + ", ".join(f"[{daemon.name}](#{daemon.name})" for daemon in daemons)
            + ".",
        ),
        *cli_blocks(cli, 2),
    ]
    for daemon in daemons:
        blocks += [("heading", 2, daemon.name), ("code", daemon.usage), ("text", daemon.details)]
        blocks += daemon_blocks(daemon)
    return blocks
