"""A process that looks like .NET and misbehaves: `fake_runtime.py REPLY-IN-HEX`.

It answers every command with the same bytes and then says nothing more, until its input closes.
"""

import os
import socket
import sys
import threading
from pathlib import Path


def serve(listener, ready):
    Path("/proc/thread-self/comm").write_text(".NET EventPipe")
    ready.set()
    connections = []
    while True:
        connections.append(listener.accept()[0])
        connections[-1].sendall(bytes.fromhex(sys.argv[1]))


def main():
    key = Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19]
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(f"{os.environ['TMPDIR']}/dotnet-diagnostic-{os.getpid()}-{key}-socket")
    listener.listen()
    ready = threading.Event()
    threading.Thread(target=serve, args=(listener, ready), daemon=True).start()
    ready.wait()
    print("ready", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
