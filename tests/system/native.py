"""Native processes for tests, built from tests/apps/native, and their profiles."""

import contextlib
import hashlib
import os
import signal
import subprocess
from pathlib import Path

from dotnet import CACHE, cached
from procfs import innermost, thread_cpu_ns
from product import CLI, ROOT, environment, fleetprof, report, started, wait_until

SOURCES = ROOT / "tests/apps/native"


def build(source, *flags):
    """Compiles one source file, once, and gives the result. Copy it before changing it."""
    content = b"".join(path.read_bytes() for path in [SOURCES / source, *SOURCES.glob("*.h")])
    digest = hashlib.sha256(content + " ".join(flags).encode()).hexdigest()[:12]
    name = Path(source).stem

    def compile_into(directory):
        if source.endswith(".go"):
            command = ["go", "build", "-o", directory / name, SOURCES / source]
            subprocess.run(command, check=True, env={**os.environ, "GOCACHE": str(CACHE / "go")})
            return
        compiler = "g++" if source.endswith(".cpp") else "gcc"
        command = [compiler, "-D_GNU_SOURCE", "-O2", "-g", "-pthread", SOURCES / source, *flags]
        subprocess.run([*command, "-o", directory / name], check=True)

    return cached(f"native-{name}-{digest}", compile_into) / name


def build_id(path):
    notes = subprocess.check_output(["readelf", "--notes", path], text=True)
    return notes.partition("Build ID: ")[2].split()[0]


def split_debug(built, program, debug, link=False):
    """Writes a stripped copy of `built` to `program`, and what it lost to `debug`."""
    debug.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["objcopy", "--only-keep-debug", built, debug], check=True)
    linking = [f"--add-gnu-debuglink={debug}"] * link
    subprocess.run(["objcopy", "--strip-all", *linking, built, program], check=True)


class NativeApp:
    """A running program that says "ready", and then answers each line with one."""

    def __init__(self, process):
        self.process = process
        assert process.stdout.readline() == "ready\n"
        self.pid = innermost(process.pid)

    def ask(self, line):
        print(line, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()

    def cpu_seconds(self):
        return sum(map(thread_cpu_ns, Path(f"/proc/{self.pid}/task").iterdir())) / 1e9

    def run_for(self, cpu_seconds):
        until = self.cpu_seconds() + cpu_seconds
        wait_until(lambda: self.cpu_seconds() >= until, "the app to use CPU")


@contextlib.contextmanager
def start_native(program, *args, wrap=(), env=None):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("OTEL_")}
    with subprocess.Popen(
        list(map(str, [*wrap, program, *args])),
        env={**inherited, **(env or {})},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield NativeApp(process)
        finally:
            process.kill()


def record_native(app, path, *words, duration="1s", during=None, stop=True, **options):
    """Records for `duration`, or else while `during(app)` runs. Gives what the recorder said."""
    command = [*options.get("wrap", ()), CLI, "record", "cpu", "--pid", app.pid, "-o", path]
    command += ["--rate", 999, "--duration", "2m" if during else duration, *words]
    env = {"FLEETPROF_DEBUGINFOD_URLS": "", **options.get("env", {})}
    if "setpriv" in command:  # after a change of uid, the leak checker may not use ptrace
        env["ASAN_OPTIONS"] = environment()["ASAN_OPTIONS"] + ":detect_leaks=0"
    with started(*command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as recorder:
        said = ""
        if during:
            said = recorder.stdout.readline()
            assert "recording cpu" in said, said + recorder.stdout.read()
            during(app)
            if stop:
                recorder.send_signal(signal.SIGINT)
        said += recorder.stdout.read()
        assert recorder.wait() == options.get("status", 0), said
    return said


class Stacks:
    """What the views show of a recorded file."""

    def __init__(self, path, said):
        self.said = said
        self.info = report("info", path)
        self.warnings = report("top", path)["warnings"]
        folded = fleetprof("export", path, "--format", "folded", "-o", "-").stdout
        lines = [line.rpartition(" ") for line in folded.splitlines()]
        self.weights = {tuple(stack.split(";")): float(weight) for stack, _, weight in lines}

    def __repr__(self):
        heaviest = sorted(self.weights.items(), key=lambda item: -item[1])[:3]
        return f"{heaviest} {self.warnings}"

    def frames(self):
        return {frame for stack in self.weights for frame in stack}

    def share(self, *path):
        """Of the stacks that have frames containing these texts, in this order from the root."""

        def passes(stack):
            rest = iter(stack)
            return all(any(part in frame for frame in rest) for part in path)

        matching = sum(weight for stack, weight in self.weights.items() if passes(stack))
        return matching / sum(self.weights.values())


def profile(app, directory, **options):
    path = directory / "profile.nettrace"
    return Stacks(path, record_native(app, path, **options))
