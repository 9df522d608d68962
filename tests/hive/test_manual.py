"""The manual's Hive commands, and the same as jobs of the C example."""

import contextlib
import shlex

import pytest

from hive.tools import ids, migrate, new_table
from support import manual
from support.glue_proxy import GlueProxy
from support.run import submit


@pytest.mark.parametrize("page", manual.pages("hive"))
def test_a_page_can_be_followed(page, three, four, lake, tmp_path):
    name = new_table(three, 7)
    if "repair" in page:
        migrate(name, three, four)
    stand_ins = {
        "shop.orders": name,
        "shop": name.partition(".")[0],
        "lake.orders": name,
        "thrift://old:9083": three.metastore,
        "thrift://new:9083": four.metastore,
        "jdbc:hive2://old:10000/": shlex.quote(three.server),
        "hdfs://old/warehouse": three.hive.root,
        "hdfs://new/data": f"{four.hive.cluster.url}/tests/mapped",
        "s3://lake/warehouse": lake.url,
        "s3://vault/hive": tmp_path / "vault",
        "shop.orders_old": f"{name}_old",
        "glue://eu-west-1": "glue://eu-west-1",
    }
    with contextlib.closing(GlueProxy()) as glue:
        manual.follow(page, "hive", tmp_path, stand_ins, glue.env)
    assert ids(four, name) == [7]


def test_each_command_runs_as_a_job(three, four):
    name = new_table(three, 7)
    for command in ("assess", "migrate", "verify"):
        submit(f"hive {command}", {"name": name, "from": three.metastore, "to": four.metastore})
    for command in ("inspect", "repair"):
        submit(f"hive {command}", {"name": name, "metastore": four.metastore})
    submit("hive check", {"metastore": four.metastore})
    assert ids(four, name) == [7]
