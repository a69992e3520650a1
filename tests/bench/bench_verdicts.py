"""The verdicts of `diff --gate` on simulated fleets: see verdicts.c."""

import subprocess

from measure import built


def run() -> bool:
    return subprocess.run([built("verdicts")]).returncode == 0
