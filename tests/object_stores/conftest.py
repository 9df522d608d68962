import contextlib

import pytest

from support.clouds import CLOUDS, cloud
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


@pytest.fixture(params=CLOUDS)
def store(request, tmp_path):
    with cloud(request.param, tmp_path) as started:
        yield started


def one_cloud(name):
    @pytest.fixture(name=name)
    def started(tmp_path):
        with cloud(name, tmp_path) as store:
            yield store

    return started


_gcs, _azure, _adls = map(one_cloud, CLOUDS)
