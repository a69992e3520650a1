"""Runs the built programs as a user would."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from procfs import cpu_seconds_of

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FLEETPROF_BUILD", ROOT / "build/test")).resolve()
CLI = BUILD / "cli/fleetprof"
AGENT = BUILD / "agent/fleetprof-agent"
COLLECTOR = BUILD / "collector/fleetprof-collector"

# A sanitizer's report must never pass for the ordinary failure status.
SANITIZER_STATUS = 97


def environment(**extra):
    """The caller's environment without anything that points at a collector of theirs."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith("FLEETPROF_")}
    return {
        **kept,
        "XDG_CONFIG_HOME": os.devnull,
        "XDG_DATA_HOME": os.devnull,
        "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}",
        "LSAN_OPTIONS": f"suppressions={ROOT}/tests/system/leaks.supp:print_suppressions=0",
        "UBSAN_OPTIONS": f"halt_on_error=1:print_stacktrace=1:exitcode={SANITIZER_STATUS}",
        **{name: str(value) for name, value in extra.items()},
    }


def fleetprof(*words, status=0, env=None, **run_options):
    """Runs the CLI and checks its exit status."""
    done = subprocess.run(
        [CLI, *map(str, words)],
        env=environment(**(env or {})),
        capture_output=True,
        **{"text": True, "timeout": 120, **run_options},
    )
    assert done.returncode == status, f"exit status {done.returncode}: {done.stderr}"
    return done


def report(*words, **options):
    """The JSON that a command prints."""
    return json.loads(fleetprof(*words, "--json", **options).stdout)


@contextlib.contextmanager
def started(*command, env=None, end=signal.SIGKILL, **options):
    """Gives the process, which gets the signal `end` if it outlasts the block."""
    words = list(map(str, command))
    with subprocess.Popen(words, env=environment(**(env or {})), text=True, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(end)


def wait_until(condition, what, timeout=60):
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.02
    while True:
        asked = time.monotonic()
        if result := condition():
            return result
        assert asked < deadline, f"timed out waiting for {what}"
        # A costly question is asked less often, to leave the CPU to what is waited for.
        time.sleep(max(pause, min(2 * (time.monotonic() - asked), 0.4)))
        pause = min(pause * 1.2, 0.15)


def let_run(process, cpu_seconds):
    """Waits until it has used this much more CPU time, which a starved machine only delays."""
    until = cpu_seconds_of(process.pid) + cpu_seconds
    wait_until(lambda: cpu_seconds_of(process.pid) >= until, "CPU time to be used", timeout=300)


def skip_without(thing, remedy):
    """Skips a test that lacks a tool or a right. In CI that is a failure."""
    message = f"needs {thing}: {remedy}"
    if os.environ.get("CI") == "true":
        pytest.fail(message)
    pytest.skip(message)
