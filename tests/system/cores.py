"""Helpers for tests that look into dumps."""

import collections
import platform
import re
import subprocess
from struct import pack

from dotnet import runtime_root
from pausing import analyze


def runtime_directory(major):
    root, version = runtime_root(major)
    return root / "shared/Microsoft.NETCore.App" / version


def installed(major):
    """The environment of a user who has that runtime."""
    return {"DOTNET_ROOT": runtime_root(major)[0]}


def createdump(app, major, path, dump_type="--withheap"):
    command = [runtime_directory(major) / "createdump", dump_type, "-f", path, str(app.pid)]
    subprocess.run(command, check=True, capture_output=True)
    return path


def bare(name):
    """A type's name as its words and ranks. The tools put type arguments in different places."""
    return " ".join(sorted(re.findall(r"\w+|\[,*\]", re.sub(r"`\d+", "", name))))


def sum_by_type(rows):
    """Bare name to count and bytes, from rows of name, count and bytes."""
    sums = collections.defaultdict(lambda: (0, 0))
    for name, count, size in rows:
        sums[bare(name)] = (sums[bare(name)][0] + count, sums[bare(name)][1] + size)
    return dict(sums)


def dumpheap(path):
    found = (
        re.fullmatch(r" *[0-9a-f]{8,} +([\d,]+) +([\d,]+) (.+)", line)
        for line in analyze(path, "dumpheap -stat")
    )
    return sum_by_type(
        (row[3], int(row[1].replace(",", "")), int(row[2].replace(",", ""))) for row in found if row
    )


def note(owner, kind, content):
    padded = [part + bytes(-len(part) % 4) for part in (owner + b"\0", content)]
    return pack("<III", len(owner) + 1, len(content), kind) + b"".join(padded)


def elf_file(kind, segments):
    """Each segment is a type, an address and its content."""
    machine = 183 if platform.machine() == "aarch64" else 62
    fields = (kind, machine, 1, 0, 64, 0, 0, 64, 56, len(segments))
    table, body = b"", b""
    for segment_type, address, content in segments:
        offset = 64 + 56 * len(segments) + len(body)
        table += pack("<II6Q", segment_type, 4, offset, address, 0, len(content), len(content), 1)
        body += content
    return b"\x7fELF\2\1\1" + pack("<9xHHIQQQIHHH6x", *fields) + table + body


def made_up_core(library, build_id=b"\xab" * 20):
    """The core of a process that had only this library mapped."""
    head = elf_file(3, [(4, 64 + 56, note(b"GNU", 3, build_id))]).ljust(1024, b"\0")
    files = pack("<5Q", 1, 4096, 0x10000, 0x12000, 0) + str(library).encode() + b"\0"
    notes = note(b"CORE", 3, bytes(136)) + note(b"CORE", 1, bytes(336))
    return elf_file(4, [(4, 0, notes + note(b"CORE", 0x46494C45, files)), (1, 0x10000, head)])
