"""orcfiledump, judged by the Java tool that Hive runs."""

import re
import shutil
import subprocess

import pytest

from hive.tools import ACID, dfs, new_name
from lab.hive import FOUR
from support.run import BUILD, drover

ROW = """true, 1Y, 1.5E10, cast(0.1 AS float), cast(1.10 AS decimal(9,2)), cast(-12 AS decimal(30,4)), 'q"\\\\/\\t서울',
    binary('hi'), date'2024-02-29', timestamp'2024-02-29 01:02:03.04', array(1, 2), map('k', 1),
    named_struct('x', 'y'), date'1500-01-01'"""
COLUMNS = """a boolean, b tinyint, c double, d float, e decimal(9,2), f decimal(30,4), g string, h binary, i date,
    j timestamp, k array<int>, l map<string,int>, m struct<x:string>, old date, nothing int"""


def java_dump(*args):
    command = FOUR.java("org.apache.orc.tools.FileDump", *args)
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout


@pytest.fixture(scope="module")
def directory(four):
    name = f"default.{new_name()}"
    four.sql(f"CREATE TABLE {name} ({COLUMNS}) {ACID}", f"INSERT INTO {name} SELECT {ROW}, NULL")
    return four.location(name)


def test_rows_are_printed_as_hive_prints_them(shop, three, directory):
    places = [directory, three.location("shop.orders") + "/dt=a"]
    printed = drover("hive", "--orcfiledump", "-d", *places).out
    assert printed.startswith('{"operation":0,"originalTransaction":1,') and '"row":null' in printed
    assert printed == java_dump("-d", *places)


def test_the_structure_is_printed_as_hive_prints_it(directory):
    lacking = r" bytesOnDisk: \d+|Hybrid AD (?=\d)|File raw data size: .*\n|Attributes on .*\n(    .*\n)*"
    assert drover("orcfiledump", directory).out == re.sub(lacking, "", java_dump(directory)).replace("\t", "\\t")


def test_any_store_will_do_and_a_damaged_file_is_named(judge, four, directory, filled, tmp_path):
    dfs(judge, four, "-get", f"{directory}/delta*/bucket*", tmp_path / "file")
    data = (tmp_path / "file").read_bytes()
    place = filled("s3", {"whole": data, "cut": data[:-20], "text": b"no ORC"})
    expected = drover("orcfiledump", "-d", directory).out
    assert drover("orcfiledump", "-d", tmp_path / "file").out == expected
    assert drover("orcfiledump", "-d", f"{place.url}/whole").out == expected
    for name in ("cut", "text", "missing"):
        assert f"/{name}" in drover("orcfiledump", f"{place.url}/{name}", code=1).err


def test_without_the_helper_it_says_how_to_get_it(tmp_path):
    alone = shutil.copy(BUILD / "drover", tmp_path)
    assert "scripts/install-orc" in drover("orcfiledump", tmp_path, program=alone, code=1).err
