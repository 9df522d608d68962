import contextlib

import pytest

from support.oss_mock import OssMock
from support.s3_profiles import PROFILES


@pytest.fixture
def source(filled):
    return filled("local", {"f": b"1"})


@pytest.fixture
def oss():
    with contextlib.closing(OssMock()) as mock:
        yield mock


@pytest.fixture
def playing(minio):
    """Starts the proxy of one profile."""
    with contextlib.ExitStack() as stack:
        yield lambda name: stack.enter_context(contextlib.closing(PROFILES[name]()))
