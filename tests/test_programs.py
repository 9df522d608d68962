"""The tests that are written in C: the units, and the storage conformance suite on every store."""

import contextlib

import pytest

from support.oss_mock import OssMock
from support.oss_place import OssPlace
from support.run import ROOT, drover

pytestmark = pytest.mark.engine

SEED = "--seed=R02S0123456789abcdef0123456789abcdef"


def assert_all_pass(result):
    planned = next(line for line in result.out.splitlines() if line.startswith("1.."))
    assert sum(line.startswith("ok ") for line in result.out.splitlines()) == int(planned[3:]) > 0


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "tests/unit").glob("*.c")))
def test_unit(name, tmp_path):
    assert_all_pass(drover(SEED, program=f"tests/unit-{name}", cwd=tmp_path))


@pytest.mark.parametrize("store", ["local", "hdfs", "old", "s3"])
def test_storage_conformance(place, store):
    root = place(store)
    assert_all_pass(drover(SEED, root, program="tests/programs-conformance"))
    assert root.litter() == []


def test_storage_conformance_on_the_oss_mock():
    with contextlib.closing(OssMock()) as mock:
        root = OssPlace(mock)
        assert_all_pass(drover(SEED, root, program="tests/programs-conformance", env=mock.env))
        assert root.litter() == []
