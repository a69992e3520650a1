"""Checks that a part includes only itself and the parts before it, and no other program,
and that no headers include each other.

usage: includes.py FILE...
"""

import graphlib
import re
import sys
from pathlib import Path

ORDER = {
    "lib": [
        "base",
        "wire",
        "spec",
        "profile",
        "symbols",
        "dotnet",
        "heap",
        "dumps",
        "formats",
        "views",
    ],
    "agent": ["tracer", "target", "sampler", "capture", "launch", "daemon"],
    "collector": ["store", "ingest", "control", "policy", "web", "api"],
    "cli": [],
}


def place(path):
    """The top folder, and the rank in it; a program's own top-level files come last."""
    top, *below = Path(path).parts
    parts = ORDER[top]
    return top, parts.index(below[0]) if len(below) > 1 else len(parts)


def may_include(file, header):
    if header.startswith("proto/"):
        return True
    try:
        (own_top, own_rank), (top, rank) = place(file), place(header)
    except (KeyError, ValueError):
        return False
    return rank <= own_rank if top == own_top else top == "lib"


def main(files):
    includes = {
        file: re.findall(r'^#include "(.*?)"', Path(file).read_text(), re.MULTILINE)
        for file in files
        if not file.startswith("tests/")
    }
    faults = [
        f"{file}: must not include {header}"
        for file, headers in includes.items()
        for header in headers
        if not may_include(file, header)
    ]
    try:
        graphlib.TopologicalSorter(includes).prepare()
    except graphlib.CycleError as cycle:
        faults.append(f"these include each other: {', '.join(cycle.args[1][1:])}")
    return "\n".join(faults) or 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
