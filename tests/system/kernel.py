"""Captures with the kernel engine, and the stacks in them."""

import collections
import contextlib
import json

from product import fleetprof, report
from recorder import start_recorder
from wraps import require_perf_event

CUT = "[cut stack]"


@contextlib.contextmanager
def recording(path, pid, *words, kind="cpu", duration="10m", engine="kernel", wrap=()):
    """Records for as long as the block lasts, and gives the recorder."""
    if not wrap:
        require_perf_event()
    engine = engine if kind in ("cpu", "wall", "timeline") else None
    options = {"kind": kind, "duration": duration, "engine": engine, "wrap": wrap}
    with start_recorder(path, f"--pid={pid}", *words, **options) as recorder:
        first = recorder.process.stderr.readline()
        assert first.startswith("recording"), first + recorder.process.stderr.read()
        yield recorder
        if recorder.process.poll() is None:
            recorder.process.terminate()
            recorder.finish()


def top(path, *options):
    return report("top", path, "--limit", 0, *options)


def cost(table, part, column="inclusive"):
    return max((row[column] for row in table["rows"] if part in row["name"]), default=0)


def warns(table, part):
    return any(part in warning for warning in table["warnings"])


def stacks_of(path, *options):
    """How many samples have each stack, which is a tuple of names, root first."""
    words = ("--format", "speedscope", "--metric", "samples", "-o", "-", *options)
    document = json.loads(fleetprof("export", path, *words).stdout)
    names = [frame["name"] for frame in document["shared"]["frames"]]
    counts = collections.Counter()
    for profile in document["profiles"]:
        for stack, weight in zip(profile["samples"], profile["weights"], strict=True):
            counts[tuple(names[index] for index in stack)] += weight
    return counts
