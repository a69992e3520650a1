"""`diff --gate` on real .NET processes with default runtime settings, eight starts a side."""

import json
import os
import random
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import dotnet
from measure import AGENT, FLEETPROF, HERE
from product import let_run

STARTS = 8
SPLITS = 300
MAX_FALSE_ALARMS = 0.02
SLOWER_METHOD = "Pricing.Quote"

# In CPU time, so that a busy machine records as much of the program as an idle one.
WARM_UP_SECONDS = 5
CAPTURE_SECONDS = {"kernel": 15, "runtime": 4}  # the kernel engine takes a tenth of the samples


def build(offers: int) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(shutil.copytree(HERE / "orders", Path(scratch, "orders")))
        source = project / "Orders.cs"
        source.write_text(source.read_text().replace("Offers = 6;", f"Offers = {offers};"))
        return Path(dotnet.build_project(project), "Orders.dll")


def record_start(engine: str, assembly: Path, number: int) -> Path:
    def record(directory: Path) -> None:
        command = [dotnet.dotnet_root() / "dotnet", assembly]
        defaults = {k: v for k, v in os.environ.items() if not k.startswith("DOTNET_")}
        pipe = subprocess.PIPE
        with subprocess.Popen(command, env=defaults, stdin=pipe, stdout=pipe) as process:
            app = dotnet.App(process, None)
            let_run(app, WARM_UP_SECONDS)
            options = [f"--pid={app.pid}", "--duration=10m", "-o", directory / "run.nettrace"]
            options.append(f"--engine={engine}")
            with subprocess.Popen([AGENT, "record", "cpu", *options], stderr=pipe) as agent:
                let_run(app, CAPTURE_SECONDS[engine])
                agent.send_signal(signal.SIGINT)
                said = agent.communicate()[1]
        assert (directory / "run.nettrace").exists(), said

    name = f"{assembly.parent.name}-{engine}-{WARM_UP_SECONDS}s-{CAPTURE_SECONDS[engine]}s-{number}"
    return Path(dotnet.cached(name, record), "run.nettrace")


def gate(base: Sequence[Path], test: Sequence[Path]) -> tuple[int, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        for side, files in (("base", base), ("test", test)):
            Path(scratch, side).mkdir()
            for number, file in enumerate(files):
                Path(scratch, side, f"{number}.nettrace").symlink_to(file)
        command = [str(FLEETPROF), "diff", "base", "test", "--gate", "--json"]
        done = subprocess.run(command, cwd=scratch, capture_output=True)
    assert done.returncode in (0, 3, 4), done.stderr
    return done.returncode, json.loads(done.stdout)


def run(engine: str | None = None) -> bool:
    if not engine:
        return min(run(each) for each in CAPTURE_SECONDS)
    usual_build, slower_build = build(offers=6), build(offers=12)
    usual, slower = [], []
    for number in range(2 * STARTS):  # by turns, so that the machine's load hits both alike
        usual.append(record_start(engine, usual_build, number))
        if number % 2 == 0:
            slower.append(record_start(engine, slower_build, number))

    status, report = gate(usual[::2], slower)
    first = report["rows"][0]
    print(f"gate, {engine}: a build with twice the work in {SLOWER_METHOD} exits {status}")
    print(f"  first of {report['regressions']} regressions: {first['name']}")
    print(f"  from {first['base_percent']:.1f}% to {first['test_percent']:.1f}%", flush=True)

    seeded = random.Random(1)
    orders = [seeded.sample(usual, len(usual)) for _ in range(SPLITS)]
    with ThreadPoolExecutor() as pool:
        failed = sum(pool.map(lambda order: gate(order[:STARTS], order[STARTS:])[0] != 0, orders))
    print(f"  {failed} of {SPLITS} splits of one build fail (target {MAX_FALSE_ALARMS:.0%})")
    return status == 3 and SLOWER_METHOD in first["name"] and failed <= MAX_FALSE_ALARMS * SPLITS
