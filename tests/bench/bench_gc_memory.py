"""The agent's memory during a long `gc` capture of a busy Kestrel.

FLEETPROF_BENCH_MINUTES sets its length.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from measure import AGENT, MEGABYTE
from overhead import busy_server, cpu_seconds

MINUTES = float(os.environ.get("FLEETPROF_BENCH_MINUTES", "20"))
READINGS = 20
MOST_GROWTH_BYTES = 256 * 1024


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def run() -> bool:
    with busy_server() as server, tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "gc.nettrace")
        options = [f"--pid={server.pid}", "--duration=30d", "--interval=1s", f"--output={path}"]
        with subprocess.Popen([AGENT, "record", "gc", *options], stderr=subprocess.PIPE) as agent:
            sizes = []
            for _ in range(READINGS):
                time.sleep(MINUTES * 60 / READINGS)
                assert agent.poll() is None, agent.communicate()[1]
                sizes.append(resident_bytes(agent.pid))
            used = cpu_seconds(agent.pid)
            agent.terminate()
            assert b"incomplete" not in agent.communicate()[1]
        written = path.stat().st_size

    growth = max(sizes) - sizes[0]
    print(f"gc_memory: {MINUTES:g} minutes, {written / MEGABYTE:.1f} MB written, {used:.2f} s CPU")
    print(
        f"  resident: {sizes[0] / MEGABYTE:.2f} MB at first, {sizes[-1] / MEGABYTE:.2f} MB at last"
    )
    print(f"  growth {growth:,} bytes (target: at most {MOST_GROWTH_BYTES:,})")
    return growth <= MOST_GROWTH_BYTES
