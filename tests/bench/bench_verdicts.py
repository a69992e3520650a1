"""The verdicts of `diff --gate` on simulated fleets: see verdicts.c."""

import subprocess

from measure import BUILD


def run() -> bool:
    program = "tests/bench/verdicts"
    subprocess.run(["ninja", "--quiet", "-C", BUILD, program], check=True)
    return subprocess.run([BUILD / program]).returncode == 0
