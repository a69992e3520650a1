import contextlib

import pytest
from fleet import Fleet, run_database


@pytest.fixture(scope="session")
def database():
    with run_database() as running:
        yield running


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def fleet(database, tmp_path, cleanup):
    return Fleet(database, tmp_path, cleanup)
