"""Servers start when a test first needs them, are shared, and are stopped at the end."""

import contextlib
import functools
import shutil
import socket

import pytest

from lab import hdfs, s3, yarn
from lab.judge import Judge, Stock
from lab.places import HdfsPlace, LocalPlace, S3Place, s3_client
from lab.process import down, running
from lab.software import RUN
from support.hdfs_proxy import HdfsProxy
from support.http_proxy import HttpProxy
from support.run import BUILD, ON_YARN
from support.stand_in import StandIn

collect_ignore = [] if BUILD.name == "build" else ["package"]  # a build with sanitizers installs nothing


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests that are marked long")
    parser.addoption("--keep-servers", action="store_true", help="leave the servers running, for the next run")
    parser.addoption("--on-yarn", choices=["stand-in", "real"], help="add --yarn to each copy, verify, sync and distcp")


def pytest_collection_modifyitems(config, items):
    long = [] if config.getoption("--all") else [item for item in items if item.get_closest_marker("long")]
    config.hook.pytest_deselected(items=long)
    items[:] = [item for item in items if item not in long]


def pytest_sessionstart():
    if not running():
        shutil.rmtree(RUN, ignore_errors=True)


def pytest_sessionfinish(session):
    if not session.config.getoption("--keep-servers"):
        down()


@pytest.fixture(scope="session")
def judge():
    with contextlib.closing(Judge()) as client:
        yield client


def server(name, cluster):
    @pytest.fixture(scope="session", name=name)
    def started():
        cluster.up()
        return cluster

    return started


_first, _second, _old = server("first", hdfs.FIRST), server("second", hdfs.SECOND), server("old", hdfs.OLD)


@pytest.fixture(scope="session")
def minio():
    s3.up()
    return s3_client()


@pytest.fixture(scope="session")
def stock(first, second, minio):
    with contextlib.closing(Stock()) as client:
        yield client


@functools.cache
def make_shared_parent(judge, url):
    """Or the first test to write there would, with a umask of its own."""
    judge.tool(url, "dfs", "-mkdir", "-p", "/tests")


@pytest.fixture
def place(request, tmp_path):
    """Makes a new place on "local", "s3", or the clusters "hdfs", "hdfs2" and "old"."""
    made = []

    def make(store):
        if store == "local":
            made.append(LocalPlace(tmp_path))
        elif store == "s3":
            made.append(S3Place(request.getfixturevalue("minio")))
        else:
            cluster = request.getfixturevalue({"hdfs": "first", "hdfs2": "second"}.get(store, store))
            made.append(HdfsPlace(request.getfixturevalue("judge"), cluster))
            make_shared_parent(made[-1].judge, cluster.url)
        return made[-1]

    yield make
    for each in made:
        each.remove()


@pytest.fixture
def filled(place):
    def make(store, tree, **options):
        (made := place(store)).write(tree, **options)
        return made

    return make


@pytest.fixture
def closed_port():
    """A port of our own at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def proxy(minio):
    with contextlib.closing(HttpProxy()) as made:
        yield made


@pytest.fixture
def hdfs_proxy(first):
    with contextlib.closing(HdfsProxy(first)) as made:
        yield made


@pytest.fixture
def stand_in(tmp_path_factory):
    """YARN without JVMs."""
    (shared := tmp_path_factory.getbasetemp() / "stand-in").mkdir(exist_ok=True)
    with contextlib.closing(StandIn(shared)) as made:
        yield made


@pytest.fixture(scope="module")
def real_yarn(request):
    yarn.PLAIN.up()
    yield yarn.PLAIN
    if not request.config.getoption("--keep-servers"):
        down("yarn")


@pytest.fixture(autouse=True)
def on_yarn(request):
    if kind := request.config.getoption("--on-yarn"):
        if request.node.get_closest_marker("one_process"):
            pytest.skip("it looks at what one process does")
        ON_YARN.update(request.getfixturevalue({"stand-in": "stand_in", "real": "real_yarn"}[kind]).env)
    yield
    ON_YARN.clear()
