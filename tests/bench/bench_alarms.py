"""False alarms of `outliers` and of watches on simulated fleets: see alarms.c."""

import subprocess

from measure import BUILD


def run() -> bool:
    program = "tests/bench/alarms"
    subprocess.run(["ninja", "--quiet", "-C", BUILD, program], check=True)
    return subprocess.run([BUILD / program]).returncode == 0
