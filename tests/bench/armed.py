"""A capture that waits for a condition which never comes, for the benchmarks of triggers."""

import contextlib
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from measure import AGENT


@contextlib.contextmanager
def armed(pid: int, scratch: Path, kind: str, *options: str) -> Iterator[subprocess.Popen[bytes]]:
    """Gives the agent once it is armed. In the end it must still be, and must cut its ring."""
    said, output = scratch / f"{kind}.log", scratch / f"{kind}.nettrace"
    command = [AGENT, "record", kind, f"--pid={pid}", f"--output={output}", *options]
    with open(said, "w") as log, subprocess.Popen(command, stderr=log) as agent:
        try:
            while "armed for" not in said.read_text():
                assert agent.poll() is None, said.read_text()
                time.sleep(0.02)
            yield agent
        finally:
            agent.send_signal(signal.SIGINT)
    assert agent.returncode == 0 and "fired by" not in said.read_text(), said.read_text()
    assert output.stat().st_size > 0
