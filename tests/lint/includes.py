"""Checks that a part includes only itself and the parts before it, and no other program.

usage: includes.py FILE...
"""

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
    faults = [
        f"{file}: must not include {header}"
        for file in files
        if not file.startswith("tests/")
        for header in re.findall(r'^#include "(.*?)"', Path(file).read_text(), re.MULTILINE)
        if not may_include(file, header)
    ]
    return "\n".join(faults) or 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
