"""What the agent pays for the names and unwinding rules of the files that a .NET process maps."""

import subprocess
from pathlib import Path

from dotnet import runtime_root
from measure import built


def run() -> bool:
    root, version = runtime_root(10)
    framework = root / "shared/Microsoft.NETCore.App" / version
    files = [framework / "libcoreclr.so", framework / "libclrjit.so"]
    for name in ("libc.so.6", "libstdc++.so.6"):
        files.append(Path(subprocess.getoutput(f"gcc -print-file-name={name}")))
    return subprocess.run([built("images"), *files]).returncode == 0
