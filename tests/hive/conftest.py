"""The Hives, and a database of every kind of table on each, which tests only read."""

import pytest

from hive.tools import fill_shop, new_name
from lab import hive, secure_hive
from lab.hive_client import Client
from lab.process import down, together


@pytest.fixture(scope="package", autouse=True)
def _stop_hives(request):
    yield
    if not request.config.getoption("--keep-servers"):
        down(*(each.name for each in (*hive.ALL, *secure_hive.HIVES.values(), secure_hive.WAREHOUSE)))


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
