"""A runtime that says its dump is done, and leaves none: `fake_dumper.py HOW [FILE]`.

HOW is `nothing`, `cut` for half a core file, or `link` for a symlink to FILE in the dump's place.
"""

import struct
import sys
from pathlib import Path

import fake_runtime

DONE = b"DOTNET_IPC_V1\0" + struct.pack("<HBBHI", 24, 0xFF, 0, 0, 0)


def core_file(memory):
    header = b"\x7fELF\2\1\1" + struct.pack("<9xHHIQQQIHHH6x", 4, 62, 1, 0, 64, 0, 0, 64, 56, 1)
    return header + struct.pack("<IIQQQQQQ", 1, 6, 120, 0, 0, len(memory), len(memory), 1) + memory


def misbehave(path):
    if sys.argv[1] == "cut":
        path.write_bytes(core_file(bytes(1000))[:600])
    if sys.argv[1] == "link":
        path.unlink()
        path.symlink_to(sys.argv[2])


def serve(listener, ready):
    Path("/proc/thread-self/comm").write_text(".NET EventPipe")
    ready.set()
    while True:
        with listener.accept()[0] as connection:
            command = connection.recv(65536)
            if command[16] == 1:
                misbehave(Path(command[24:-10].decode("utf-16-le")))
            connection.sendall(DONE)


if __name__ == "__main__":
    fake_runtime.serve = serve
    fake_runtime.main()
