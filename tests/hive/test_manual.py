"""The manual's Hive commands, and the same as jobs of the C example."""

import pytest

from hive.tools import ids, new_table
from support import manual
from support.run import submit


@pytest.mark.parametrize("page", manual.pages("hive"))
def test_a_page_can_be_followed(page, three, four, tmp_path):
    name = new_table(three, 7)
    stand_ins = {"shop.orders": name, "thrift://old:9083": three.metastore, "thrift://new:9083": four.metastore}
    manual.follow(page, "hive", tmp_path, stand_ins)
    assert ids(four, name) == [7]


def test_each_command_runs_as_a_job(three, four):
    name = new_table(three, 7)
    for command in ("migrate", "verify"):
        submit(f"hive {command}", {"name": name, "from": three.metastore, "to": four.metastore})
    for command in ("inspect", "repair"):
        submit(f"hive {command}", {"name": name, "metastore": four.metastore})
    submit("hive check", {"metastore": four.metastore})
    assert ids(four, name) == [7]
