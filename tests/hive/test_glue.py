"""Glue as the target: moto behind a proxy with Glue's rules, read back by boto3."""

import contextlib
import json

import pytest

from hive.tools import define, killed, migrate, outcomes, verify
from support.glue_proxy import GlueProxy, answer_with, refusal
from support.http_proxy import ALWAYS, DROP

LONG_COMMENT = "first line\n" + "가" * 200 + "x" * 50


@pytest.fixture
def glue():
    with contextlib.closing(GlueProxy()) as proxy:
        yield proxy


@pytest.fixture
def run(src, three, glue, lake):
    def call(command, *more, name=None, **options):
        return command(name or src.name, three, glue, "--map", f"{src.root}={lake.s3a}", *more, env=glue.env, **options)

    return call


def table(glue, src, name):
    return glue.client.get_table(DatabaseName=src.name, Name=name)["Table"]


def partitions(glue, src, name):
    pages = glue.client.get_paginator("get_partitions").paginate(DatabaseName=src.name, TableName=name)
    return pages.build_full_result()["Partitions"]


def rows(glue, src, lake, name):
    """As an engine would find them: the visible objects at each partition's location."""
    found = []
    for partition in partitions(glue, src, name):
        bucket, _, prefix = partition["StorageDescriptor"]["Location"].removeprefix("s3://").partition("/")
        for each in lake.client.list_objects_v2(Bucket=bucket, Prefix=prefix + "/").get("Contents", []):
            body = lake.client.get_object(Bucket=bucket, Key=each["Key"])["Body"].read()
            found += [(int(line), int(partition["Values"][0])) for line in body.split()]
    return sorted(found)


@pytest.mark.long
def test_a_database_arrives_within_glues_limits_and_follows_its_source(src, three, glue, lake, run):
    src.add_partitioned("t", 1, 2)
    src.add_partitions("t", *range(3, 131), fills=False)
    src.add("flat", 5)
    record = three.table(f"{src.name}.flat")
    record[7][1][0][3] = LONG_COMMENT[:255]
    three.call(
        "alter_table",
        src.name,
        "flat",
        record | {7: {key: value for key, value in record[7].items() if key in (1, 2, 3, 4, 6, 7)}},
    )
    src.sql("CREATE VIEW {db}.v AS SELECT id FROM {db}.t", "ANALYZE TABLE {db}.flat COMPUTE STATISTICS FOR COLUMNS")
    run(killed, name=f"{src.name}.t", at="hive-partitions")
    unfinished = table(glue, src, "t")
    assert unfinished["StorageDescriptor"]["InputFormat"] == "drover.UnfinishedTable"
    assert unfinished["Parameters"]["PROTECT_MODE"] == "OFFLINE"

    assert set(outcomes(run(migrate)).values()) == {"moved"}
    made = table(glue, src, "t")
    assert (made["TableType"], made["PartitionKeys"]) == ("EXTERNAL_TABLE", [{"Name": "p", "Type": "int"}])
    assert made["StorageDescriptor"]["Location"] == f"{lake.url}/t"
    assert made["StorageDescriptor"]["InputFormat"].endswith(".TextInputFormat")
    assert "PROTECT_MODE" not in made["Parameters"]
    assert len(partitions(glue, src, "t")) == 130
    assert table(glue, src, "v")["ViewExpandedText"] == three.table(f"{src.name}.v")[11]
    assert table(glue, src, "flat")["StorageDescriptor"]["Columns"][0]["Comment"].startswith("first line 가")
    assert glue.statistics[src.name, "flat", "id"]["LongColumnStatisticsData"]["MaximumValue"] == 5
    assert run(verify).summary["tables_equal"] == 3

    src.write("t", {"p=1/g": 7})
    src.drop_partition("t", 2)
    src.sql("ALTER TABLE {db}.flat RENAME TO {db}.other")
    run(migrate, "--delete", "--finish")
    assert rows(glue, src, lake, "t") == [(1, 1), (7, 1)]
    assert sorted(each["Name"] for each in glue.client.get_tables(DatabaseName=src.name)["TableList"]) == [
        "other",
        "t",
        "v",
    ]
    assert "--finish has ended" in run(migrate, code=1).err


def test_errors_inside_status_200_are_errors(src, glue, lake, run):
    def fail_one(code):
        def fault(request):
            first, *others = request.json["PartitionInputList"]
            request.to_moto(request.json | {"PartitionInputList": others})
            detail = {"ErrorCode": code, "ErrorMessage": "injected"}
            return answer_with({"Errors": [{"PartitionValues": first["Values"], "ErrorDetail": detail}]})

        return fault

    src.add_partitioned("t", 1, 2)
    glue.on("BatchCreatePartition", fail_one("InvalidInputException"))
    assert 'failed for ["1"]: InvalidInputException' in run(migrate, code=1).err
    assert table(glue, src, "t")["Parameters"]["PROTECT_MODE"] == "OFFLINE"
    glue.on("BatchCreatePartition", fail_one("InternalServiceException"))
    glue.on("GetTable", refusal("ThrottlingException"), times=3)
    glue.on("UpdateTable", lambda request: glue.enforce(request) and DROP)
    run(migrate)
    assert rows(glue, src, lake, "t") == [(1, 1), (2, 2)]
    assert "PROTECT_MODE" not in table(glue, src, "t")["Parameters"]


def test_a_change_in_between_is_not_overwritten_and_refusals_are_named(shop, src, three, glue, lake, run):
    def change_first(request):
        glue.client.update_table(
            DatabaseName=src.name, TableInput=request.json["TableInput"] | {"Parameters": {"theirs": "1"}}
        )
        return glue.enforce(request)

    src.add("t", 1)
    glue.metastore += "/123456789012"
    run(migrate)
    assert glue.catalogs == {"123456789012"}
    src.write("t", {"f2": 2})
    glue.on("UpdateTable", change_first)
    assert "ConcurrentModificationException" in run(migrate, code=1).err
    assert table(glue, src, "t")["Parameters"] == {"theirs": "1"}
    assert "use --flatten" in run(migrate, name="shop.orders", code=1).err
    assert "has no location" in migrate("shop.plain", three, glue, env=glue.env, code=1).err
    glue.on("GetDatabase", refusal("AccessDeniedException", json.dumps("no")), times=ALWAYS)
    assert "Lake Formation" in run(migrate, code=1).err


def test_data_that_is_in_the_bucket_already_is_only_registered(src, three, glue, lake, run):
    lake.write({"t/p=1/f": b"1\n"})
    define(three, f"{src.name}.t", f"{lake.s3a}/t", keys=["p"])
    src.add_partitions("t", 1, fills=False)
    for more in ([], ["--metadata-only", "--map", f"{lake.s3a}={lake.url}"]):
        assert run(migrate, *more).summary["files_copied"] == 0
        assert rows(glue, src, lake, "t") == [(1, 1)]
        run(verify, *more)
    three.call("drop_table", src.name, "t", False)
    run(migrate, "--delete", "--max-delete", "1")
    assert glue.client.get_tables(DatabaseName=src.name)["TableList"] == []
    assert lake.read()["t/p=1/f"]


@pytest.mark.long
def test_a_transactional_table_is_flattened_into_glue(shop, three, four, glue, lake, db):
    more = ["--as", db, "--flatten", "--from-server", three.server, "--map", f"{three.hive.root}={lake.s3a}"]
    assert migrate("shop.orders", three, glue, *more, env=glue.env).summary["rows_equal"] == 4
    verify("shop.orders", three, glue, *more, env=glue.env)
    four.sql(
        f"CREATE DATABASE {db}",
        f"CREATE EXTERNAL TABLE {db}.t (id int, total decimal(9,2)) PARTITIONED BY (dt string) STORED AS ORC",
    )
    for each in glue.client.get_partitions(DatabaseName=db, TableName="orders")["Partitions"]:
        location = each["StorageDescriptor"]["Location"].replace("s3://", "s3a://")
        four.sql(f"ALTER TABLE {db}.t ADD PARTITION (dt = '{each['Values'][0]}') LOCATION '{location}'")
    assert four.rows(f"{db}.t") == three.rows("shop.orders")
