import contextlib
import signal

import pytest
from clock import Clock
from dotnet import socket_directory
from fleet import Fleet, run_database
from webhooks import receive_webhooks

# Under nohup the test apps would inherit that SIGHUP, which drives them, is ignored.
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)

# Files run side by side. The long ones start first, so that none is left running alone at the end.
LONG_FILES = (
    *("collectors", "conditions", "console", "continuous", "kernel_cpu", "native"),
    *("ring", "stacks", "storage", "symbols", "up", "watches"),
    *("event_views", "fleet", "heaps", "manual", "pausing", "record", "standing_triggers"),
)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.path.stem.removeprefix("test_").startswith(LONG_FILES))


@pytest.fixture(scope="session")
def database():
    # Vacuuming would go on visiting the database of every test that has ended.
    with run_database(vacuum=False) as running:
        yield running


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def cold_symbols(monkeypatch):
    """Agents convert every file themselves, as outside the tests."""
    monkeypatch.delenv("TEST_TABLE_CACHE", raising=False)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out.nettrace"


@pytest.fixture
def sockets():
    with socket_directory() as directory:
        yield directory


@pytest.fixture
def fleet(database, tmp_path, cleanup):
    return Fleet(database, tmp_path, cleanup)


@pytest.fixture
def clock(tmp_path):
    return Clock(tmp_path / "clock")


@pytest.fixture
def timed_fleet(database, tmp_path, cleanup, clock):
    """A fleet whose collector reads `clock`."""
    return Fleet(database, tmp_path, cleanup, env=clock.env)


@pytest.fixture
def hook():
    with receive_webhooks() as server:
        yield server
