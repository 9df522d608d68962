import contextlib

import pytest

from hbase.proxy import HBaseProxy
from hbase.tables import CENTURY, Table, delete, new_name, put
from lab.hbase import HBASE, HBaseJudge
from lab.process import down


@pytest.fixture(scope="package")
def client(request):
    HBASE.up()
    with contextlib.closing(HBaseJudge(HBASE)) as judge:
        yield judge
    if not request.config.getoption("--keep-servers"):
        down(HBASE.name)


@pytest.fixture(scope="package")
def new_table(client):
    return lambda *args, name=None, **options: Table(client, name).create(*args, **options)


@pytest.fixture(scope="package")
def varied(new_table):
    """Three regions with versions, tags, odd bytes, and every kind of marker. No test changes it."""
    return new_table(splits=["c", "m\x00\xff"]).write(
        *(put("a", f"a{time}", time) for time in (10, 20, 30)),
        put("a", "", 15, "g:"),
        put("\x00", "\x00\xff\\", 0, "f:\xfe\x00"),
        put("b", "tagged", 40, ttl=CENTURY),
        put("m\x00\xff", "on the split", 2**62),
        put("\xff\xff", "x" * 70_000, 50, "g:wide"),
        *(put(row, "hidden", 10) for row in "defg"),
        *(put(row, "shown", 20) for row in "defg"),
        delete("d", "Delete", 10),
        delete("e", "DeleteColumn", 15),
        delete("f", "DeleteFamily", 12),
        delete("f", "DeleteFamily", 15),
        delete("g", "DeleteFamilyVersion", 10),
    )


@pytest.fixture(scope="package")
def fill_bulky(new_table):
    """About 11 MiB, of which one row in the middle takes several replies."""

    def make(*args, **options):
        table = new_table(*args, **options)
        table("fill", rows=3000, size=1000)
        table("fill", rows=1, cells=800, size=10_000, prefix="row00001500-")
        return table

    return make


@pytest.fixture(scope="package")
def bulky(fill_bulky):
    """No test changes it."""
    table = fill_bulky()
    table("flush")
    return table


@pytest.fixture
def hbase_proxy(client):
    with contextlib.closing(HBaseProxy(HBASE)) as made:
        yield made


@pytest.fixture(scope="package")
def tangled(client, new_table):
    """A clone that has then split, so that it has links, references to links and to its own files, and MOB files. No
    test changes it."""
    families = {"f": {"VERSIONS": 3}, "m": {"IS_MOB": "true", "MOB_THRESHOLD": 10}}
    first = new_table(families, name=f"{new_name()}:with.dot", settings={"COMPACTION_ENABLED": "false"})
    first.write(*(put(row, row * 50, 10, column) for row in "acxz" for column in ("f:q", "m:q")))
    first("snapshot", name=(name := new_name()))
    table = Table(client)
    table("clone", name=name)
    table("delete_snapshot", name=name)
    table.write(put("b", "own", 20), put("y", "y" * 50, 20, "m:q"), put("y", "own", 20), delete("c", at=15))
    table("split", at="m")
    return table
