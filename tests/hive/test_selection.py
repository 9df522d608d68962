"""Many tables in one run: which are taken, their order, hive assess, and the calls that a run costs."""

import pytest

from hive.tools import all_rows, arguments, define, ids, migrate, outcomes, verify
from support.reports import read_jsonl
from support.run import drover


def labels(result):
    return {line["table"]: line["outcome"] for line in result.lines if line.get("name") == "table"}


def test_patterns_and_excludes_take_tables_of_several_databases(sources, three, four, db):
    first, second, left_out = (sources(three, f"{db}_{name}") for name in ("a", "b", "tmp"))
    first.add("t", 1)
    first.add("t_old", 2)
    second.add_partitioned("u", 3, 4)
    left_out.add("t", 5)
    define(three, f"{first.name}.nested", f"{second.root}/u/p=3")  # its directory is in a later database's table
    run = (f"{db}_*.*", three, four, "--exclude", "*_TMP", "--exclude", "*.*_old")
    assert labels(migrate(*run)) == {f"{db}_{name}": "moved" for name in ("a.nested", "a.t", "b.u")}
    assert all_rows(four, first.name) == {"nested": [(3,)], "t": [(1,)]}
    assert four.location(f"{first.name}.nested") == four.location(f"{second.name}.u") + "/p=3"
    assert four.rows(f"{second.name}.u") == [(3, 3), (4, 4)]
    assert left_out.name not in four.call("get_all_databases")
    assert verify(*run).summary["tables_equal"] == 3
    assert migrate(*run).summary["tables_unchanged"] == 3

    others = [word for name in three.call("get_all_databases") if db not in name for word in ("--exclude", name)]
    planned = labels(migrate("--all", three, four, *others, "--dry-run"))
    assert {name for name, outcome in planned.items() if db in name and outcome == "moved"} == {
        f"{db}_a.t_old",
        f"{db}_tmp.t",
    }


def test_a_list_of_tables_is_read_as_editors_save_it_and_a_typo_is_named(src, three, four, tmp_path):
    for table in "abc":
        src.add(table)
    file = tmp_path / "tables.txt"
    file.write_bytes(
        f"\ufeff# first wave\r\n {src.name.upper()}.A \r\n\r\n`{src.name}`.`b`\r\n{src.name}.typo".encode()
    )
    done = migrate(f"--tables-from={file}", three, four, code=1)
    assert outcomes(done) == {"a": "moved", "b": "moved"}
    assert f"matches {src.name}.typo" in done.err
    assert four.tables(src.name) == ["a", "b"]
    for text, words in [("shop,orders", "line 1"), ("# nothing", "names no table"), ("a.b.c", "neither DB nor")]:
        file.write_text(text)
        assert words in migrate(f"--tables-from={file}", three, four, code=2).err


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["a*", "--as", "b"], "--as needs one"),
        (["a", "--all"], "--all takes no names"),
        (["a", "--map", "/old=/new"], "NEW is a whole URL"),
        (["a", "--flatten"], "needs --from-server"),
        (["a", "--max-delete", "3"], "needs --delete"),
        (["a.b", "--finish", "--partition", "p=1"], "whole tables"),
        (["a", "--method", "stage", "--delete"], "needs --method files"),
        (["a", "--to", "glue://nowhere.example"], "glue://REGION"),
    ],
)
def test_options_that_clash_are_refused_by_name(closed_port, words, complaint):
    nowhere = f"thrift://127.0.0.1:{closed_port}"
    target = [] if "--to" in words else ["--to", nowhere]
    assert complaint in drover("hive", "migrate", "--from", nowhere, *target, *words, code=2).err


def test_views_follow_what_they_read(src, three, four):
    src.add("z", 1)
    define(three, f"{src.name}.jdbc", None, parameters={"storage_handler": "x.Handler"})
    src.sql("CREATE VIEW {db}.b AS SELECT id FROM {db}.z", "CREATE VIEW {db}.a AS SELECT id FROM {db}.b")
    record = three.table(f"{src.name}.b")
    three.call(
        "create_table",
        record | {1: "c", 11: f"SELECT `jdbc`.`id` FROM `{src.name}`.`jdbc`", 7: {1: record[7][1], 7: {}}},
    )
    done = migrate(src.name, three, four, "--verbose", code=1)
    made = [
        what.split()[1].rstrip(",").partition(".")[2]
        for _, what in done.events("action")
        if what.startswith("create_table")
    ]
    assert made == ["z__drover_new", "b", "a"]
    assert outcomes(done) == {"a": "moved", "b": "moved", "c": "failed", "jdbc": "refused", "z": "moved"}
    assert ids(four, f"{src.name}.a") == [1]


def test_assess_describes_each_table_and_changes_nothing(shop, src, three, four, tmp_path):
    src.add_partitioned("parts", 1, 22)
    src.add("whole", 333, kind="MANAGED_TABLE")
    define(three, f"{src.name}.jdbc", None, parameters={"storage_handler": "x.Handler"})
    names = [src.name, "shop.orders", "shop.large_orders"]
    where = ["--map", f"{src.root}/parts=s3a://lake/parts", "--report", tmp_path / "r.jsonl"]
    done = drover("hive", "assess", *names[1:], *arguments(names[0], three, four, *where))
    tables = {line["table"].partition(".")[2]: line for line in done.lines if line.get("name") == "table"}
    facts = ("kind", "format", "bytes", "files", "partitions", "method", "target_location")
    assert [tables["parts"][fact] for fact in facts] == ["external", "text", 5, 2, 2, "files", "s3a://lake/parts"]
    place = f"{four.hive.root}/external/{src.name}.db/whole"
    assert [tables["whole"][fact] for fact in facts] == ["managed", "text", 4, 1, 0, "files", place]
    assert tables["whole"]["location"] == f"{src.root}/whole"
    assert [tables["orders"][fact] for fact in ("kind", "format", "partitions")] == ["acid", "orc", 4]
    assert (tables["large_orders"]["kind"], tables["large_orders"]["method"]) == ("view", "definition")
    assert tables["jdbc"]["method"] is None and "x.Handler" in tables["jdbc"]["reason"]
    assert (done.summary["tables_movable"], done.summary["tables_refused"]) == (4, 1)
    assert f"{src.name}.parts" in (tmp_path / "r.jsonl").read_text()
    assert read_jsonl(tmp_path / "r.jsonl")
    assert src.name not in four.call("get_all_databases")
    assert "by flatten" in drover("hive", "assess", "shop.orders", "--from", three.metastore, "--flatten").out


def test_a_rerun_makes_no_call_for_each_partition(src, three, four, proxied):
    source, target, costs = proxied(three), proxied(four), []
    for table, count in [("few", 2), ("many", 40)]:
        src.add_partitioned(table, *range(count))
        migrate(f"{src.name}.{table}", three, four)
        assert migrate(f"{src.name}.{table}", source, target).summary["tables_unchanged"] == 1
        costs.append((source.counts(), target.counts()))
    assert costs[0] == costs[1]
    assert costs[1][0]["get_partitions_by_names"] == costs[1][1]["get_partitions_by_names"] == 1
    assert all(name.startswith(("get_", "list_", "set_ugi")) for side in costs[1] for name in side)


def test_tables_run_side_by_side_within_the_workers(src, three, four, proxied):
    for number in range(6):
        src.add(f"t{number}", number)
    target = proxied(four)
    migrate(src.name, three, target, "--workers", "3")
    assert len({call.connection for call in target.calls if call.method == "create_table_req"}) == 3
    assert sum(target.counts().values()) <= 6 * 26 + 40 + 2 * len(four.call("get_all_databases"))
    assert all_rows(four, src.name) == {f"t{number}": [(number,)] for number in range(6)}


def test_files_go_by_yarn(src, three, four, stand_in):
    src.add("a", 1, 2)
    src.add_partitioned("b", 3)
    done = migrate(src.name, three, four, "--yarn", "-D", "drover.hive.yarn.min.size=0", env=stand_in.env)
    assert done.summary["files_copied"] == 3
    assert len(stand_in.jobs) == 2
    assert all_rows(four, src.name) == {"a": [(1,), (2,)], "b": [(3, 3)]}
