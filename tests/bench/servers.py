"""The CPU time of a fleet's collector and database."""

import contextlib
from typing import Any

from procfs import children_of
from shop import cpu_seconds


def postgres_cpu_seconds(fleet: Any) -> float:
    server = fleet.database.server.pid
    total = cpu_seconds(server)
    for child in children_of(server):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            total += cpu_seconds(child)
    return total


def servers_cpu_seconds(fleet: Any) -> float:
    return cpu_seconds(fleet.collector.pid) + postgres_cpu_seconds(fleet)
