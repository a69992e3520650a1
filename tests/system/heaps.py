"""Helpers for tests of heap snapshots."""

import os
import signal
import subprocess

from dotnet import dotnet_tool, sdk_environment
from pausing import temporary_directory
from product import fleetprof, report

SUBSCRIBER = "TestApp.Subscriber"
EVENT = "[static var PriceChanged]"


def snapshot(app, path, *options):
    fleetprof("record", "heap", "--pid", app.pid, "-o", path, *options)
    return path


def leak(app):
    """Has the scenario `leak` subscribe more objects."""
    os.kill(app.pid, signal.SIGHUP)
    assert app.read_line() == "leaked"


def by_type(heap):
    return {row["type"]: row for row in heap["rows"]}


def types(source, *options):
    return by_type(report("heap", source, "--limit", 0, *options))


def dotnet_gcdump(*words, app=None):
    environment = sdk_environment() | ({"TMPDIR": str(temporary_directory(app))} if app else {})
    command = [dotnet_tool("dotnet-gcdump"), *map(str, words)]
    return subprocess.check_output(command, env=environment, text=True)


def counted_by_microsoft(path):
    """Type to count, from `dotnet-gcdump report`."""
    rows = [line.split() for line in dotnet_gcdump("report", path).splitlines()]
    counts = {}
    for row in rows:
        if len(row) >= 3 and row[1].replace(",", "").isdigit():
            counts[row[2]] = counts.get(row[2], 0) + int(row[1].replace(",", ""))
    return counts
