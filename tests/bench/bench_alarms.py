"""False alarms of `outliers` and of watches on simulated fleets: see alarms.c."""

import subprocess

from measure import built


def run() -> bool:
    return subprocess.run([built("alarms")]).returncode == 0
