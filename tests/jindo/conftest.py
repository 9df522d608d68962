import contextlib

import pytest

from support.oss_mock import OssMock
from support.oss_place import OssPlace


@pytest.fixture
def oss():
    with contextlib.closing(OssMock()) as mock:
        yield mock


@pytest.fixture
def place(place, oss):
    """Also makes places on "oss"."""
    return lambda store: OssPlace(oss) if store == "oss" else place(store)
