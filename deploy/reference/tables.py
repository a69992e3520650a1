"""Reads what a program prints for --describe (lib/base/describe.h)."""

import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Option:
    name: str
    value: str  # empty for a flag
    help: str
    repeats: bool
    letter: str
    choices: tuple[str, ...]

    @property
    def spellings(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]

    @property
    def form(self) -> str:
        return f"{', '.join(self.spellings)} {self.value}".strip()


@dataclass
class Command:
    name: str  # empty for what a daemon does without one
    options: list[Option]
    arguments: str = ""
    section: str = ""
    summary: str = ""
    details: str = ""
    examples: str = ""
    view: bool = False


@dataclass
class Program:
    name: str
    version: str
    commands: list[Command]
    # The CLI's:
    kinds: list[Json] = field(default_factory=list)
    presets: list[Json] = field(default_factory=list)
    sources: str = ""
    # A daemon's:
    usage: list[str] = field(default_factory=list)
    details: str = ""


def options_of(rows: list[Json]) -> list[Option]:
    return [
        Option(
            row["name"],
            row["value"] or "",
            row["help"],
            row["repeats"],
            row.get("letter", ""),
            tuple(row.get("choices", ())),
        )
        for row in rows
    ]


def daemon(name: str, description: Json) -> Program:
    usage, details = description["help"].removeprefix("usage:").split("\n\n", 1)
    lines = [line.strip() for line in usage.splitlines()]
    options = options_of(description["options"])
    verbs = [word if word.isalpha() else "" for word in (line.split()[1] for line in lines)]
    commands = [Command(verb, options) for verb in dict.fromkeys(verbs)]
    return Program(name, description["version"], commands, usage=lines, details=details)


def read(path: str) -> Program:
    printed = subprocess.check_output([os.path.abspath(path), "--describe"])
    name, description = Path(path).name, json.loads(printed)
    if "commands" not in description:
        return daemon(name, description)
    rows = description.pop("commands")
    commands = [Command(options=options_of(row.pop("options")), **row) for row in rows]
    return Program(name, commands=commands, **description)
