"""What /proc says of a process."""

import contextlib
import os
import re
from pathlib import Path


def stat_of(pid):
    """The fields after its name, of which the first is its state."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def is_running(pid):
    try:
        return stat_of(pid)[0] != "Z"
    except OSError:
        return False


def cpu_seconds_of(pid):
    return sum(map(int, stat_of(pid)[11:13])) / os.sysconf("SC_CLK_TCK")


def thread_cpu_ns(task):
    """`task` is a directory of /proc/PID/task."""
    return int((task / "schedstat").read_text().split()[0])


def peak_bytes(pid):
    return 1024 * figure(f"/proc/{pid}/status", "VmHWM")


def children_of(pid):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):  # the thread has ended
            found += map(int, listing.read_text().split())
    return found


def innermost(pid):
    """The process that a chain of wrappers such as nsenter has started."""
    while children := Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        pid = int(children[0])
    return pid


def figure(path, name):
    """From a file of lines like "VmRSS: 12 kB"."""
    return int(re.search(rf"^{name}:\s*(\d+)", Path(path).read_text(), re.MULTILINE)[1])
