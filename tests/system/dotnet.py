"""Real .NET processes for tests: the app in tests/apps, the runtimes and Microsoft's tools.

Everything is built or downloaded once into build/dotnet, or into FLEETPROF_TEST_CACHE.
"""

import contextlib
import fcntl
import functools
import hashlib
import json
import os
import platform
import select
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from procfs import cpu_seconds_of, innermost
from product import ROOT, skip_without

CACHE = Path(os.environ.get("FLEETPROF_TEST_CACHE", ROOT / "build/dotnet")).resolve()

# Major versions to run tests on; FLEETPROF_TEST_RUNTIMES=6,9 adds to them.
EXTRA_RUNTIMES = os.environ.get("FLEETPROF_TEST_RUNTIMES", "").replace(",", " ").split()
RUNTIMES = sorted({8, 10, *map(int, EXTRA_RUNTIMES)})
every_runtime = pytest.mark.parametrize("runtime", RUNTIMES)
RUNTIME_PACKS = {6: "6.0.36", 8: "8.0.22", 9: "9.0.4", 10: "10.0.0"}
RID = "linux-arm64" if platform.machine() == "aarch64" else "linux-x64"


# No recompiling in the background: its fixed cost would dominate on a starved machine.
STEADY = {"DOTNET_TieredCompilation": 0}


def dotnet_root():
    found = shutil.which("dotnet")
    if not found:
        skip_without("the .NET SDK", "put `dotnet` on PATH")
    host = Path(found).resolve()
    if (host.parent / "shared").is_dir():
        return host.parent
    return host.parent.parent / "lib/dotnet"  # conda-forge puts a wrapper on PATH


def sdk_environment():
    """For the SDK and its tools: quiet, and with no server left running afterwards."""
    return {
        **os.environ,
        "DOTNET_ROOT": str(dotnet_root()),
        "DOTNET_ROLL_FORWARD": "Major",
        "DOTNET_NOLOGO": "1",
        "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
        "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
        "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
        "MSBUILDDISABLENODEREUSE": "1",
        "UseSharedCompilation": "false",
    }


def run_sdk(*words, cwd=None):
    command = [dotnet_root() / "dotnet", *map(str, words)]
    done = subprocess.run(command, cwd=cwd, env=sdk_environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def cached(name, make):
    """The directory `name` of the cache, which `make(directory)` fills the first time."""
    target = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not target.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                made = Path(scratch) / name
                made.mkdir()
                make(made)
                made.rename(target)
    return target


def build_project(source, verb="build"):
    """Builds the C# project in the directory `source`, and gives the directory of its output."""
    files = sorted(path for path in Path(source).iterdir() if path.is_file())
    digest = hashlib.sha256(b"".join(path.name.encode() + path.read_bytes() for path in files))

    def build(output):
        with tempfile.TemporaryDirectory() as copy:  # keeps obj/ out of the sources
            for path in files:
                shutil.copy(path, copy)
            run_sdk(verb, "--configuration", "Release", "--output", output, cwd=copy)

    return cached(f"{Path(source).name}-{digest.hexdigest()[:12]}", build)


def install_framework(name, version, root):
    """Puts a shared framework into `root` from NuGet's runtime pack, and gives its directory."""
    pack = f"{name}.Runtime.{RID}"
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "pack.csproj").write_text(
            f"""<Project Sdk="Microsoft.NET.Sdk">
              <PropertyGroup>
                <TargetFramework>net$(BundledNETCoreAppTargetFrameworkVersion)</TargetFramework>
                <NuGetAudit>false</NuGetAudit>
              </PropertyGroup>
              <ItemGroup><PackageDownload Include="{pack}" Version="[{version}]" /></ItemGroup>
            </Project>"""
        )
        run_sdk("restore", "--packages", "packages", cwd=scratch)
        files = Path(scratch, "packages", pack.lower(), version, "runtimes", RID)
        framework = root / "shared" / name / version
        framework.mkdir(parents=True)
        for path in [*files.glob("native/*"), *files.glob("lib/*/*")]:
            shutil.copyfile(path, framework / path.name)
    return framework


def install_runtime(version, root):
    """Lays out a .NET installation in `root`."""
    framework = install_framework("Microsoft.NETCore.App", version, root)
    resolver = root / "host/fxr" / version
    resolver.mkdir(parents=True)
    shutil.copy(framework / "libhostfxr.so", resolver)
    shutil.copy(dotnet_root() / "dotnet", root)


@functools.cache
def runtime_root(major):
    """An installation that has this major version, and the version in full."""
    for installed in sorted(dotnet_root().glob(f"shared/Microsoft.NETCore.App/{major}.*")):
        return dotnet_root(), installed.name
    version = RUNTIME_PACKS[major]
    root = cached(f"runtime-{version}", functools.partial(install_runtime, version))
    for program in root.glob("shared/Microsoft.NETCore.App/*/createdump"):
        program.chmod(0o755)  # a NuGet pack keeps no modes
    return root, version


def web_host(major):
    """A `dotnet` whose newest ASP.NET Core has this major version."""
    installed = dotnet_root().glob("shared/Microsoft.AspNetCore.App/*")
    if major == max((int(path.name.partition(".")[0]) for path in installed), default=0):
        return dotnet_root() / "dotnet"
    version = RUNTIME_PACKS[major]

    def install(root):
        install_runtime(version, root)
        install_framework("Microsoft.AspNetCore.App", version, root)

    return cached(f"web-{version}", install) / "dotnet"


def dotnet_tool(name):
    """The path of one of Microsoft's tools. Run it with env=sdk_environment()."""

    def install(directory):
        run_sdk("tool", "install", name, "--tool-path", directory, cwd=directory)

    return cached(name, install) / name


def dotnet_trace():
    return dotnet_tool("dotnet-trace")


class App:
    """A running test app. `pid` is the .NET process as this host numbers it, under any wrapper."""

    def __init__(self, process, version):
        self.process = process
        self.version = version
        assert self.read_line() == "ready"
        self.pid = innermost(process.pid)
        self.idle_sockets = self.count_sockets()

    def read_line(self):
        assert select.select([self.process.stdout], [], [], 60)[0], "the app says nothing"
        line = self.process.stdout.readline().decode().strip()
        return self.read_line() if line.startswith("[createdump]") else line

    def responds(self):
        """Whether the app still runs managed code."""
        self.process.stdin.write(b"ping\n")
        return self.read_line() == "ping"

    def report(self):
        """What the scenario knows of itself."""
        self.process.stdin.write(b"report\n")
        return json.loads(self.read_line())

    def count_sockets(self):
        sockets = 0
        for descriptor in Path(f"/proc/{self.pid}/fd").iterdir():
            with contextlib.suppress(OSError):  # it has just been closed
                sockets += os.readlink(descriptor).startswith("socket:")
        return sockets

    def is_traced(self):
        """Whether a trace session is open: each one holds a socket."""
        return self.count_sockets() > self.idle_sockets

    def cpu_seconds(self):
        return cpu_seconds_of(self.pid)


@contextlib.contextmanager
def socket_directory():
    """For a TMPDIR. Its path is short enough for sockets, which a killed runtime leaves behind."""
    with tempfile.TemporaryDirectory(prefix="app-", dir="/tmp") as directory:
        os.chmod(directory, 0o1777)
        yield Path(directory)


@contextlib.contextmanager
def run_app(command, version=None, env=None, kind=App):
    """Runs a program that says "ready", without the caller's settings for .NET."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("OTEL_", "DOTNET_"))}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with socket_directory() as sockets:
        env = {k: str(v) for k, v in {**inherited, "TMPDIR": sockets, **(env or {})}.items()}
        with subprocess.Popen(list(map(str, command)), env=env, cwd=sockets, **pipes) as process:
            try:
                yield kind(process, version)
            finally:
                process.kill()


def app_output():
    """The directory with TestApp.dll and, beside it, TestApp.pdb."""
    return build_project(ROOT / "tests/apps")


def app_command(scenario, *args, runtime=10, directory=None):
    """For a scenario of tests/apps/Program.cs. Its labels are service=TestApp, version=1.2.3."""
    root, version = runtime_root(runtime)
    assembly = (directory or app_output()) / "TestApp.dll"
    return [root / "dotnet", "--fx-version", version, assembly, scenario, *args]


def start_app(scenario, *args, runtime=10, env=None, wrap=(), directory=None):
    command = app_command(scenario, *args, runtime=runtime, directory=directory)
    return run_app([*wrap, *command], runtime_root(runtime)[1], env)
