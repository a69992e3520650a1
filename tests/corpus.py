"""Runs a corpus checker, without its checks of views that this version does not have.

usage: corpus.py CHECKER FLEETPROF

Filtering the checker's output would not do: a missing view hides the file's other faults.
"""

import subprocess
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType

# For each view, the expected values that ask nothing of it.
NOTHING_EXPECTED = {
    "gc": {"collections": []},
    "jit": {"jit_methods": 0},
    "exceptions": {"exceptions": {}},
    "heap": {},
}


def main(checker_path, program):
    sys.dont_write_bytecode = True
    checker = ModuleType("checker")
    checker.__file__ = checker_path
    SourceFileLoader("checker", checker_path).exec_module(checker)

    def lacks(view):
        return subprocess.run([program, view, "--help"], capture_output=True).returncode != 0

    missing = list(filter(lacks, NOTHING_EXPECTED))
    print("left out, for lack of the view:", ", ".join(missing) or "nothing")
    blanked = {name: value for view in missing for name, value in NOTHING_EXPECTED[view].items()}
    check_file = checker.check_file
    checker.check_file = lambda program, file, want: check_file(program, file, want | blanked)

    folders = sorted(path for path in checker.CORPUS.iterdir() if path.is_dir())
    folders = [path for path in folders if path.name != "gcdump" or "heap" not in missing]
    return checker.run([check for path in folders for check in checker.checks_in(program, path)])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
