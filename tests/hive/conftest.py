"""The Hives, and a database of every kind of table on each, which tests only read."""

import contextlib

import pytest

from hive.tools import Source, fill_shop, new_name
from lab import hive, hive_kinds, secure_hive
from lab.hive_client import Client
from lab.hive_zones import ZONES
from lab.process import down, together
from support.metastore_proxy import MetastoreProxy


@pytest.fixture(scope="package", autouse=True)
def _stop_hives(request):
    yield
    if not request.config.getoption("--keep-servers"):
        down(
            "glue",
            *(
                each.name
                for each in (*hive.ALL, *hive_kinds.ALL, *secure_hive.HIVES.values(), secure_hive.WAREHOUSE, ZONES)
            ),
        )


@pytest.fixture(scope="package")
def hives():
    hive.up(hive.HIVE3, hive.HIVE4)
    return {"3": Client(hive.HIVE3), "4": Client(hive.HIVE4)}


@pytest.fixture(scope="package")
def three(hives):
    return hives["3"]


@pytest.fixture(scope="package")
def four(hives):
    return hives["4"]


@pytest.fixture(scope="package")
def other_four():
    hive.HIVE4B.up()
    return Client(hive.HIVE4B)


@pytest.fixture(scope="package")
def shop(three, four):
    together(lambda: fill_shop(three), lambda: fill_shop(four))
    return "shop"


@pytest.fixture
def db():
    """The name of a database that exists nowhere."""
    return new_name()


@pytest.fixture
def new_db(three, db):
    """A database that only Hive 3 has, and that is dropped there, so that no later run looks into it."""
    three.call("create_database", {1: db})
    yield db
    for table in three.tables(db):
        three.call("drop_table", db, table, False)
    three.call("drop_database", db, True, True)


@pytest.fixture
def put(judge, tmp_path):
    """Writes text files under a URL."""

    def write(url, files):
        for path, text in files.items():
            (tmp_path / "put").write_bytes(text if isinstance(text, bytes) else text.encode())
            judge.tool(url, "dfs", "-mkdir", "-p", f"{url}/{path}".rpartition("/")[0])
            judge.tool(url, "dfs", "-put", "-f", tmp_path / "put", f"{url}/{path}")

    return write


@pytest.fixture
def sources(judge, tmp_path):
    """Makes databases of small text tables, without a query. They are dropped, so that no later run looks into them."""
    made = []

    def make(client, name=None):
        made.append(Source(client, judge, tmp_path, name or new_name()))
        return made[-1]

    yield make
    for each in made:
        each.drop_database()


@pytest.fixture
def src(sources, three):
    return sources(three)


@pytest.fixture
def proxied():
    """Puts a proxy in front of a Hive's metastore."""
    with contextlib.ExitStack() as stack:
        yield lambda client: stack.enter_context(contextlib.closing(MetastoreProxy(client.hive.port)))


@pytest.fixture
def lake(place):
    """A new prefix in MinIO's bucket, spelt as Hive needs it."""
    made = place("s3")
    made.s3a = made.url.replace("s3://", "s3a://")
    return made
