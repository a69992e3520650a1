"""Helpers for tests of captures that pause their target."""

import json
import subprocess
from pathlib import Path

from dotnet import dotnet_tool, sdk_environment
from product import CLI, environment

MARKER = "TestApp.HeldMarker"
MIB = 1 << 20


def analyze(path, command):
    """The lines that Microsoft's dotnet-dump prints for one command."""
    words = [dotnet_tool("dotnet-dump"), "analyze", path]
    for line in "setsymbolserver -disable", command, "exit":  # no downloads
        words += ["--command", line]
    return subprocess.check_output(words, env=sdk_environment(), text=True).splitlines()


def markers_in_dump(path):
    rows = analyze(path, f"dumpheap -stat -type {MARKER}")
    return [int(row.split()[1].replace(",", "")) for row in rows if row.endswith(MARKER)]


def temporary_directory(app):
    variables = Path(f"/proc/{app.pid}/environ").read_text().split("\0")
    name = next(pair for pair in variables if pair.startswith("TMPDIR=")).partition("=")[2]
    return Path(f"/proc/{app.pid}/root{name}")


def leftovers(app):
    return list(temporary_directory(app).glob("fleetprof-dump-*"))


def logging_hooks(log, drain="true", resume="true"):
    """Options for hooks that each add a line to `log`, and then run the given command."""
    return (
        f'--drain-hook=echo "drain $FLEETPROF_PID" >>{log}; {drain}',
        f'--resume-hook=echo "resume $FLEETPROF_PID" >>{log}; {resume}',
    )


def logged(log):
    return log.read_text().splitlines() if log.exists() else []


def run_wrapped(wrap, *words, status=0):
    done = subprocess.run(
        list(map(str, [*wrap, CLI, *words])), env=environment(), capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout) if "--json" in words else done.stderr
