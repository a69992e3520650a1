"""Runs scripts of tests/browser in Chromium, against a real fleet."""

import json
import os
import shutil
import subprocess

from product import CLI, ROOT, environment, skip_without

BROWSER_TESTS = ROOT / "tests/browser"


def find_chromium():
    """Its path, once the packages that drive it are installed."""
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not chromium or not shutil.which("npm"):
        skip_without("Chromium and Node.js", "apt install chromium npm")
    subprocess.run([BROWSER_TESTS / "install"], check=True)
    return chromium


def run_in_browser(fleet, script, **facts):
    """The script imports console.js, which signs in to `fleet` and gives it `facts`."""
    subprocess.run(
        ["node", BROWSER_TESTS / script],
        env=environment(
            **fleet.env(),
            CHROMIUM=find_chromium(),
            FLEETPROF_CLI=CLI,
            CONSOLE_FACTS=json.dumps(facts, default=str),
        ),
        check=True,
        timeout=900,
    )
