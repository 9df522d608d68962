"""`dfsadmin` and `getconf`, as far as the recorded cases in parity/ cannot show them."""

import re

import pytest

from lab.process import site
from support.run import drover


def admin(cluster, *args, **options):
    return drover("hdfs", "--config", cluster.conf, "dfsadmin", *args, env={"TZ": "UTC"}, **options)


def without_figures(report):
    """Other tests use the cluster meanwhile. The capacities, and so their units, stay."""
    moving = r"^((?:Present Capacity|(?:Non )?DFS (?:Used|Remaining)): )\d+ \(\d+(\.\d\d)? [KMGT]?B\)$"
    counts = r"^(DFS \w+%|Xceivers|Num of Blocks|Last contact|Last Block Report|\t.*): (.*)$"
    report = re.sub(moving, r"\1", report, flags=re.M)
    return re.sub(counts, lambda found: found[1] + re.sub(r"\d+", "0", found[2]), report, flags=re.M)


@pytest.mark.parametrize("options", [[], ["-dead", "-inmaintenance"]])
def test_the_report_is_the_stock_tools(stock, first, options):
    theirs = stock.tool("dfsadmin", "-report", *options)["out"]
    assert "datanodes (" in theirs
    assert without_figures(admin(first, "-report", *options).out) == without_figures(theirs)


def test_the_report_of_hadoop_2_has_its_totals(old):
    report = admin(old, "-report").out
    assert "\tMissing blocks: 0\n" in report and "Live datanodes (1):" in report and "Erasure" not in report


def test_open_files_are_listed_as_by_the_stock_tool(stock, first, filled):
    place = filled("hdfs", {"closed": b""})
    stock("open", f"{place.url}/held", text="1")
    try:
        for options, count in ((["-path", place.path], 1), (["-blockingDecommission", "-path", place.path], 0)):
            ours = admin(first, "-listOpenFiles", *options).out
            assert ours == stock.tool("dfsadmin", "-listOpenFiles", *options)["out"]
            assert ours.count("/held\n") == count
    finally:
        stock("close")


def test_getconf_reads_the_directory_that_config_names(tmp_path):
    nodes = {"dfs.namenode.rpc-address.ns.a": "one:9000", "dfs.namenode.rpc-address.ns.b": "two"}
    site(tmp_path / "hdfs-site.xml", {"dfs.nameservices": "ns", "dfs.ha.namenodes.ns": "a, b", **nodes})
    site(tmp_path / "core-site.xml", {"fs.defaultFS": "hdfs://${dfs.nameservices}", "dfs.hosts.exclude": "/x"})

    def getconf(*words, **options):
        return drover("hdfs", "--config", tmp_path, "getconf", *words, **options)

    assert getconf("-confKey", "fs.defaultFS").out == "hdfs://ns\n"
    assert getconf("-confkey", "dfs.blocksize").out == "134217728\n"
    assert getconf("-namenodes").out == "one two\n"
    assert getconf("-nnRpcAddresses").out == "one:9000\ntwo:8020\n"
    assert getconf("-excludeFile").out == "/x\n"
    assert "Configuration no.such is missing." in getconf("-confKey", "no.such", code=255).err
    assert "no directory" in drover("hadoop", "--config", tmp_path / "none", "fs", "-ls", "/", code=1).err
