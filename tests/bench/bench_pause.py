"""What a heap snapshot or dump costs its target and the agent, beside the dry run's estimates."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import dotnet
from measure import AGENT, MEGABYTE

OBJECTS = 5_000_000
AGENT_TARGET_BYTES = 64 * MEGABYTE
CAPTURES = [["heap"], ["dump", "--dump-type=mini"], ["dump"], ["dump", "--dump-type=full"]]


def stalls_since(app: dotnet.App) -> list[int]:
    """The gaps, in milliseconds, that a thread of the app has seen in its own running."""
    app.process.stdin.write(b"ping\n")
    return [int(line) for line in iter(app.read_line, "ping")]


def measure(app: dotnet.App, words: list[str], directory: Path) -> bool:
    path, peak = directory / "capture.zst", directory / "peak"
    command = [str(AGENT), "record", *words, f"--pid={app.pid}", f"--output={path}"]
    plan = json.loads(subprocess.check_output([*command, "--dry-run"]))["captures"][0]["estimate"]
    stalls_since(app)
    timed = ["time", "--format=%M", f"--output={peak}", *command]
    said = subprocess.run(timed, check=True, capture_output=True, text=True).stderr
    paused = re.findall(r"paused for ([\d.]+)s", said)[0]
    peak_bytes = int(peak.read_text()) * 1024
    print(
        f"  {' '.join(words):22} pause {paused} s (estimate {plan['pause_ms'] / 1e3:.2f},"
        f" the app saw {stalls_since(app)} ms), file {path.stat().st_size / MEGABYTE:.1f} MB"
        f" (estimate {plan['stored_bytes'] / MEGABYTE:.0f}), agent {peak_bytes / MEGABYTE:.1f} MB",
        flush=True,
    )
    return peak_bytes < AGENT_TARGET_BYTES


def run() -> bool:
    results = []
    for runtime in dotnet.RUNTIMES:
        print(f"pause: {OBJECTS:,} objects on .NET {runtime}")
        with (
            dotnet.start_app("held-timed", OBJECTS, runtime=runtime) as app,
            tempfile.TemporaryDirectory() as directory,
        ):
            results += [measure(app, words, Path(directory)) for words in CAPTURES]
    return all(results)
