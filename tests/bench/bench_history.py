"""What 10,000 captures cost to keep and to merge, and 1,000 of them beside `go tool pprof`."""

import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fleet import run_fleet
from measure import RUNS, built, children_cpu_seconds
from servers import servers_cpu_seconds
from shop import recording

ENGINES = ["kernel", "runtime", "perf"]
CAPTURES = 10_000
STARTS = 8
BYTES_TARGET = 10_000
SECONDS_TARGET = 1.5
PPROF_TARGET = 20
GROWTH_TARGET = 1.5


def fill(fleet: Any, paths: list[Path], files: Path, service: str, count: int) -> None:
    files.mkdir()
    command = [built("fill-history"), fleet.dsn, files, service, str(count // STARTS)]
    fillers = [subprocess.Popen([*command, str(n), path]) for n, path in enumerate(paths)]
    while any(filler.poll() is None for filler in fillers):
        fleet.sql("VACUUM")  # as autovacuum would, over the day that this stands for
        time.sleep(2)
    assert [filler.wait() for filler in fillers] == [0] * STARTS
    fleet.sql("VACUUM ANALYZE")


def top_seconds(fleet: Any, selector: str, captures: int, repeats: int) -> float:
    """The collector's and PostgreSQL's CPU time. Repeats make up for the kernel's 10 ms ticks."""
    costs = []
    for _ in range(RUNS):
        before = servers_cpu_seconds(fleet)
        for _ in range(repeats):
            report = fleet.report("top", selector, "--since", "7d")
            assert report["captures"] == captures, report
            assert 6000 <= round(report["samples"] / captures, 3) < 6001, report
        costs.append((servers_cpu_seconds(fleet) - before) / repeats)
    return float(statistics.median(costs))


def command_seconds(call: Callable[[], object]) -> float:
    before = children_cpu_seconds()
    call()
    return children_cpu_seconds() - before


def measure(fleet: Any, paths: list[Path], scratch: Path) -> bool:
    fill(fleet, paths, scratch / "few", "few", CAPTURES // 10)
    small = top_seconds(fleet, "service=few", CAPTURES // 10, 3)
    size = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
    fleet.sql("TRUNCATE capture, profile, frame")
    fill(fleet, paths, scratch / "files", "shop", CAPTURES)
    each = int(fleet.sql(size)) / CAPTURES
    print(f"  {each:,.0f} bytes a capture, all tables and indexes (target {BYTES_TARGET:,})")

    whole = top_seconds(fleet, "service=shop", CAPTURES, 1)
    print(f"  top of {CAPTURES:,}: {whole:.2f} s CPU (target {SECONDS_TARGET})")
    tenth = top_seconds(fleet, "service=shop,version=files", CAPTURES // 10, 3)
    print(f"  top of 1,000: {small:.3f} s CPU alone in the database, {tenth:.3f} s among 10,000")

    client = command_seconds(lambda: fleet.run("top", "version=files", "--since", "7d"))
    pprof = ["go", "tool", "pprof", "-top", "-symbolize=none", *(scratch / "files").iterdir()]
    peer = command_seconds(lambda: subprocess.run(pprof, check=True, capture_output=True))
    ratio = peer / (tenth + client)
    print(f"  with {client:.3f} s for the CLI, against {peer:.1f} s for go tool pprof:")
    print(f"  {ratio:.0f} times less CPU time (target {PPROF_TARGET})")
    return (
        each <= BYTES_TARGET
        and whole <= SECONDS_TARGET
        and tenth <= small * GROWTH_TARGET
        and ratio >= PPROF_TARGET
    )


def run(engine: str | None = None) -> bool:
    if not engine:
        return min(run(each) for each in ENGINES)
    print(f"history, {engine}:", flush=True)
    paths = [recording(engine, start) for start in range(STARTS)]
    with run_fleet() as fleet:
        return measure(fleet, paths, fleet.directory)
