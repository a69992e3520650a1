"""Writes bash and zsh completions: a program's tables, followed by the logic that reads them."""

import re
from collections.abc import Iterable
from pathlib import Path
from shlex import quote

from tables import Command, Option, Program

PATHS = re.compile(r"\b(FILE|DIR|PATH|PLACE|SOURCE|BASE|TEST|COMMAND)")


def kinds_of(program: Program) -> list[tuple[str, str]]:
    return [(kind["name"], kind["summary"]) for kind in program.kinds] + [
        (preset["name"], preset["description"].split(". ")[0]) for preset in program.presets
    ]


def next_words(program: Program) -> dict[str, dict[str, str]]:
    """For "" and for each first word of two, what can follow it, with a summary."""
    following: dict[str, dict[str, str]] = {"": {}}
    for command in program.commands:
        first, _, second = command.name.partition(" ")
        if second:
            following.setdefault(first, {})[second] = command.summary
            following[""].setdefault(first, f"{first} commands")
        elif first:
            following[""][first] = command.summary
    return following


def kind_position(command: Command) -> int:
    """Which argument is KIND, counted from 1; or 0."""
    words = command.arguments.split()
    return words.index("KIND") + 1 if "KIND" in words else 0


def script(program: Program, shell: str, tables: list[str]) -> str:
    logic = Path(__file__).with_name(f"complete.{shell}").read_text()
    text = logic.replace("# TABLES\n", "\n".join(tables) + "\n")
    return text.replace("_PROGRAM", "_" + program.name.replace("-", "_")).replace(
        "PROGRAM", program.name
    )


def lookup(name: str, cases: dict[str, str]) -> str:
    """A shell function that runs the case for its argument, and fails where there is none."""
    lines = [f"    {quote(key)}) {body} ;;" for key, body in cases.items()]
    return "\n".join([f"_PROGRAM_{name}() {{", "    case $1 in", *lines, "    *) return 1 ;;"]) + (
        "\n    esac\n}"
    )


def bash_command(command: Command) -> str:
    def words(items: Iterable[str]) -> str:
        return quote(" ".join(items))

    def values(option: Option) -> str:
        return ",".join(option.choices) or ("/" if PATHS.search(option.value) else "")

    valued = (f"{s}={values(o)}" for o in command.options if o.value for s in o.spellings)
    return (
        f"options={words(option.spellings[-1] for option in command.options)} "
        f"valued={words(valued)} kind_at={kind_position(command)} "
        f"takes_files={int(bool(PATHS.search(command.arguments)))}"
    )


def bash(program: Program) -> str:
    following = {k: f"next={quote(' '.join(v))}" for k, v in next_words(program).items()}
    tables = [
        lookup("command", {command.name: bash_command(command) for command in program.commands}),
        lookup("next", following),
        f"_PROGRAM_kinds={quote(' '.join(name for name, _ in kinds_of(program)))}",
    ]
    return script(program, "bash", tables)


def described(rows: Iterable[tuple[str, str]]) -> str:
    return "(" + " ".join(quote(f"{name}:{summary}") for name, summary in rows) + ")"


def zsh_option(option: Option, spelling: str) -> str:
    text = re.sub(r"([\[\]:\\])", r"\\\1", option.help)
    if not option.value:
        return f"{spelling}[{text}]"
    action = "_files" if PATHS.search(option.value) else " "
    if option.choices:
        action = f"({' '.join(option.choices)})"
    joint = "=" if spelling.startswith("--") else "+"
    value = option.value.replace(":", r"\:")
    return f"{'*' * option.repeats}{spelling}{joint}[{text}]:{value}:{action}"


def zsh_command(command: Command) -> str:
    specs = [zsh_option(option, s) for option in command.options for s in option.spellings]
    if position := kind_position(command):
        specs += [f"{before}: : " for before in range(1, position)]
        specs.append(f"{position}:kind:_PROGRAM_kinds")
    if command.arguments:
        action = "_files" if PATHS.search(command.arguments) else " "
        specs.append(f"*:argument:{action}")
    return f"specs=({' '.join(map(quote, specs))})"


def zsh(program: Program) -> str:
    following = {k: f"next={described(v.items())}" for k, v in next_words(program).items()}
    tables = [
        lookup("command", {command.name: zsh_command(command) for command in program.commands}),
        lookup("next", following),
        f"_PROGRAM_kinds() {{\n    local -a kinds={described(kinds_of(program))}\n"
        "    _describe kind kinds\n}",
    ]
    return script(program, "zsh", tables)
