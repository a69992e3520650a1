"""Words to put before a command, to run it as another user, in namespaces, or with less."""

import contextlib
import errno
import os
import subprocess
from pathlib import Path

from dotnet import CACHE
from native import build
from procfs import innermost
from product import skip_without

NOBODY = 65534
PARANOID = "/proc/sys/kernel/perf_event_paranoid"


def require_root(what, *probe):
    if os.geteuid() != 0 or subprocess.run([*probe, "true"], capture_output=True).returncode:
        skip_without(what, "run the tests as root, outside a restricted container")


def in_container():
    """A `wrap` that makes the app pid 1 of its own namespace, with an empty /tmp of its own."""
    unshare = ("unshare", "--pid", "--mount", "--fork", "--mount-proc", "--kill-child")
    require_root("pid and mount namespaces", *unshare)
    # The cache may itself be under /tmp, so it is carried over from the working directory.
    script = """cd "$0" && mount -t tmpfs none /tmp && mkdir -p "$0" &&
        mount --no-canonicalize --bind . "$0" && cd / && TMPDIR=/tmp exec "$@" """
    return (*unshare, "sh", "-c", script, CACHE)


def as_user(uid=NOBODY):
    """A `wrap` that runs a command under another uid. It can still read the cache and the build."""
    setpriv = ("setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups")
    reading = ("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search")
    require_root("another uid", *setpriv, *reading)
    return (*setpriv, *reading)


@contextlib.contextmanager
def namespaces(*kinds):
    """Keeps new namespaces open. Gives the `wrap` that enters them, and a pid inside."""
    flags = [f"--{kind}" for kind in kinds]
    unshare = ["unshare", *flags, "--fork", "--kill-child"] + ["--mount-proc"] * ("pid" in kinds)
    require_root(" and ".join(kinds) + " namespaces", *unshare)
    holder = [*unshare, "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        pid = innermost(process.pid)
        yield ("nsenter", f"--target={pid}", *flags), pid


def without(call, failure=errno.EPERM):
    """A `wrap` under which the system call fails."""
    return (build("without.c"), call, str(failure))


def with_mount(source, target):
    """A `wrap` that sees `source` in place of `target`, in a mount namespace of its own."""
    require_root("a mount namespace", "unshare", "--mount")
    script = 'mount --bind "$0" "$1" && shift && exec "$@"'
    return ("unshare", "--mount", "sh", "-c", script, source, target)


def with_strict_paranoia(directory):
    """A `wrap` that reads the setting as 3, and is refused as Debian's kernels then refuse."""
    setting = directory / "paranoid"
    setting.write_text("3\n")
    return (*with_mount(setting, PARANOID), *without("perf_event_open", errno.EACCES))


def with_mock_cgroup(directory, limit, used, cache=0):
    """A `wrap` under which every memory cgroup of this process's looks like this one of v2.

    The files are plain ones in a mount namespace of the command's own, so no real limit changes.
    """
    require_root("a mount namespace", "unshare", "--mount")
    rows = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    first_version = [f"memory{path}" for _, names, path in rows if "memory" in names.split(",")]
    group = directory / (first_version or [rows[-1][2]])[0].strip("/")
    group.mkdir(parents=True, exist_ok=True)
    files = {"cgroup.procs": "", "memory.max": limit, "memory.current": used}
    for name, content in {**files, "memory.stat": f"inactive_file {cache}"}.items():
        (group / name).write_text(f"{content}\n")
    script = 'mount --bind "$0" /sys/fs/cgroup && exec "$@"'
    return ("unshare", "--mount", "sh", "-c", script, directory)


def require_perf_event():
    require_root("perf_event on whole CPUs")
