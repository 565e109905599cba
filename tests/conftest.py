import os
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from tests import forcing

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
# A shell's background job starts out deaf to Ctrl-C, and so would the programs that the tests launch.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="add the tests that take minutes or gigabytes")


@pytest.fixture(autouse=True)
def _end_forcing():
    with forcing.until_the_test_ends:
        yield


@pytest.fixture
def slow(request):
    return request.config.getoption("--slow", False)


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    if "FASTDIST_DATA" not in os.environ:
        pytest.skip("FASTDIST_DATA is not set")
    return Path(os.environ["FASTDIST_DATA"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)
