"""Takes captures of the kinds that count."""

import contextlib

from product import CLI, report
from recorder import until_interrupted


@contextlib.contextmanager
def counting(kind, pid, path, *options):
    """Counts in a running process while the body runs. Gives the recording process."""
    with until_interrupted(CLI, kind, pid, path, *options) as recorder:
        assert "for good" in recorder.opening
        yield recorder


def calls_in(top):
    return {row["name"].partition("!")[2]: row["exclusive"] for row in top["rows"]}


def calls(source):
    """Each method's number of calls, by its name without the module."""
    return calls_in(report("top", source, "--metric", "calls", "--limit", 0))
