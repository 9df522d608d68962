"""Moves and transactions: what a kill, a failure or a second job leaves."""

import gzip
import json
import random
import shutil
import signal

import pytest

from lab.places import digests_of
from support.http_proxy import ALWAYS, error_reply
from support.jindo import arguments, contents, counters, errors, fetch, files, jindo, killed, listed, log
from support.marks import long_except
from support.run import SAMPLES, Process, copy, killed_copy, stopped_drover
from support.trees import KIB, MIB, SMALL_PARTS, noise, simple

STORES = ["local", "hdfs", "s3", "oss"]
LOGS = {f"day{i % 2}/{'ab'[i // 4]}-{i}.log": log(400 * KIB, i) for i in range(8)}
GROUPED = [r"--groupBy=.*/([a-z])-\d\.log", "--targetSize=1"]
MOVE, ATOMIC = "--deleteOnSuccess", "--enableTransaction"
TREE = {**simple(), "large": noise(9 * MIB)}


def records(tree):
    return sorted(line for data in tree.values() for line in data.splitlines())


def assert_moved_once(source, target):
    """A dead run's request to start an upload can reach the store after its successor has looked."""
    assert (files(source), [name for name in target.litter() if not name.startswith("upload of")]) == ({}, [])
    assert records(contents(target)) == records(LOGS)


@pytest.mark.engine
@pytest.mark.parametrize(("origin", "store"), [("local", "hdfs"), ("hdfs", "s3"), ("s3", "oss"), ("oss", "local")])
def test_a_move_empties_the_source_but_for_what_is_left_out(filled, place, oss, origin, store):
    source, target = filled(origin, {**TREE, "d/e/left.tmp": b"left"}), place(store)
    assert copy("--move", "--exclude=*.tmp", source, target, env=oss.env).summary["files_deleted"] == 5
    assert (target.read(), source.read()) == (digests_of(TREE), digests_of({"d/e/left.tmp": b"left"}))


@pytest.mark.parametrize("point", ["prepared@2", "committed", "published@2", "deleting@2", "deleting@8", "ending"])
@pytest.mark.parametrize("more", [GROUPED, [*GROUPED, ATOMIC]], ids=["grouped", "atomic"])
@pytest.mark.parametrize("store", long_except(["local", "s3"], "s3"))
def test_a_killed_grouped_move_ends_with_every_record_once(filled, place, store, more, point):
    source, target = filled("local", LOGS), place(store)
    killed(source, target, MOVE, *more, at=point)
    jindo(source, target, MOVE, *more)
    assert_moved_once(source, target)


@pytest.mark.parametrize(
    ("origin", "store"), long_except([("s3", "hdfs"), ("hdfs", "oss"), ("oss", "s3")], ("hdfs", "oss"))
)
@pytest.mark.parametrize("more", [[], GROUPED], ids=["plain", "grouped"])
def test_a_move_survives_one_kill_after_another(filled, place, oss, origin, store, more):
    source, target = filled(origin, LOGS), place(store)
    for point in ("prepared@2", "published@1", "deleting@2"):
        killed(source, target, MOVE, *more, at=point, env=oss.env)
    jindo(source, target, MOVE, *more, env=oss.env)
    assert_moved_once(source, target)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(40))
def test_a_move_survives_random_kills(filled, place, oss, seed):
    draw = random.Random(seed)
    source, target = filled(draw.choice(STORES), LOGS), place(draw.choice(STORES))
    more = [MOVE, *draw.choice([[], GROUPED]), *draw.choice([[], [ATOMIC]])]
    points = [
        "listed",
        "opened",
        "journaled",
        "created",
        "written",
        "prepared",
        "committing",
        "committed",
        "published",
        "deleting",
        "ending",
    ]
    for _ in range(4):
        at = f"{draw.choice(points)}=kill@{draw.randint(1, 4)}"
        with Process(*arguments(source, target, *more), at=at, env=oss.env) as process:
            assert process.child.wait(120) in (0, -signal.SIGKILL), process.output(0)
    jindo(source, target, *more, env=oss.env)
    assert_moved_once(source, target)


@pytest.mark.parametrize("more", [GROUPED, [ATOMIC], [ATOMIC, "--update"]], ids=["grouped", "atomic", "skipped"])
@pytest.mark.parametrize("point", ["committed", "deleting"])
def test_a_destination_that_is_cleared_after_a_kill_costs_no_record(filled, place, more, point):
    source, target = filled("local", LOGS), filled("local", LOGS if "--update" in more else {})
    killed(source, target, MOVE, *more, at=point)
    assert source.read() == digests_of(LOGS)
    shutil.rmtree(target.path)
    jindo(source, target, MOVE, *more)
    assert_moved_once(source, target)


@pytest.mark.parametrize("more", [[], ["--update"], ["--update", ATOMIC]], ids=str)
def test_a_source_that_is_its_own_copy_stays(filled, tmp_path, more):
    source, target = filled("local", {}), filled("local", {"d/a": b"precious"})
    (source.path / "d").symlink_to(target.path / "d")
    (tmp_path / "list").write_text(f"file://{source.url}/d/a")
    jindo(source, target, MOVE, f"--srcPrefixesFile=file://{tmp_path}/list", *more, code=1)
    assert contents(target) == {"d/a": b"precious"}


def test_a_move_into_the_archive_is_finished_after_a_kill(filled, place, oss):
    source, target = filled("local", {"a-1.log": noise(20 * MIB), "b-2.log": b"x"}), place("oss")
    more = [MOVE, ATOMIC, "--policy=archive", *GROUPED]
    killed(source, target, *more, at="published", env=oss.env)
    killed(source, target, *more, at="deleting", env=oss.env)
    jindo(source, target, *more, env=oss.env)
    assert (sorted(target.objects(target.prefix)), files(source)) == (["a1", "b1"], {})


def test_a_later_grouped_move_takes_new_names(filled, place):
    source, target = filled("local", {"a-1.log": b"1\n", "a-2.log": b"2\n"}), place("s3")
    jindo(source, target, MOVE, *GROUPED)
    source.write({"a-1.log": b"3\n", "a-2.log": b"4\n"})
    jindo(source, target, MOVE, *GROUPED)
    assert contents(target) == {"a2": b"1\n2\n", "a4": b"3\n4\n"}


@pytest.mark.parametrize("more", [[], GROUPED, [ATOMIC]], ids=["plain", "grouped", "atomic"])
def test_a_refused_delete_fails_the_run_and_the_next_finishes_it(filled, place, proxy, more):
    source, target = filled("s3", LOGS), place("local")
    proxy.on("delete", error_reply(403, "AccessDenied"), ALWAYS, lambda request: request.key.endswith("a-1.log"))
    proxy.on("delete-batch", error_reply(403, "AccessDenied"), ALWAYS, lambda request: b"a-1.log" in request.body)
    assert "cannot delete" in errors(jindo(source, target, MOVE, *more, env=proxy.env, code=1))
    assert list(files(source)) == ["day1/a-1.log"]
    jindo(source, target, MOVE, *more)
    assert_moved_once(source, target)


@pytest.mark.parametrize("more", [[], GROUPED, [ATOMIC]], ids=["plain", "grouped", "atomic"])
def test_a_source_that_changes_after_its_copy_stays(filled, place, more):
    source, target = filled("local", {"a-1.log": b"old\n"}), place("local")
    with stopped_drover(*arguments(source, target, MOVE, *more), at="deleting") as process:
        source.write({"a-1.log": b"newer\n"})
        assert "has changed" in errors(process.finish(1))
    assert contents(source) == {"a-1.log": b"newer\n"}


@pytest.mark.parametrize("more", [[], GROUPED, ["--outputCodec=gz"]], ids=["plain", "grouped", "compressed"])
def test_a_source_that_is_open_stays(filled, place, judge, more):
    source, target = filled("hdfs", {"b-1.log": b"closed\n"}), place("local")
    judge("open", f"{source.url}/a-1.log", local=SAMPLES / "manifest.jsonl")
    assert "open for writing" in errors(jindo(source, target, MOVE, *more, code=1))
    judge("close", f"{source.url}/a-1.log")
    assert list(files(source)) == ["a-1.log"]


def test_a_move_trusts_no_mtime_and_follows_no_link(filled, place):
    source, target, outside = filled("local", {"a": b"right"}), place("s3"), filled("local", {"precious": b"x"})
    copy(source, target)
    target.write({"a": b"wrong"}, Metadata=target.client.head_object(**target.at("a"))["Metadata"])
    (source.path / "link").symlink_to(outside.path)
    copy("--move", source, target, code=1)
    assert (contents(target), list(files(outside))) == ({"a": b"right"}, ["precious"])


@pytest.mark.parametrize("more", [[], ["--codec=gz"], ["--atomic"]], ids=str)
def test_a_move_after_a_copy_only_deletes(filled, place, more):
    source, target = filled("local", simple()), place("local")
    copy(*more, source, target)
    summary = copy("--move", *more, source, target).summary
    assert (summary["files_copied"], summary["files_deleted"], source.read(), len(files(target))) == (0, 4, {}, 4)


def test_a_move_onto_itself_and_a_dry_run_delete_nothing(filled, place):
    source, alias = filled("local", {**simple(), "d/d/b": b"inner"}), filled("local", {})
    before = source.stamps()
    (alias.path / "link").symlink_to(source.path)
    copy("--move", source, f"{alias.url}/link", code=2)
    copy("--move", f"{source.url}/a", source, code=2)
    assert "would overwrite the source" in errors(copy("--move", f"{source.url}/d", source, code=1))
    assert copy("--move", "--dry-run", source, place("s3")).summary["files_deleted"] == 5
    assert {path: stamp for path, stamp in source.stamps().items() if path} == {p: s for p, s in before.items() if p}


def test_a_move_that_is_run_again_keeps_its_manifest(filled, place):
    source, target = filled("s3", {"a": b"a"}), place("local")
    for _ in range(2):
        jindo(source, target, MOVE, "--outputManifest=moved.gz")
        assert listed(fetch(target, "moved.gz")) == ["a"]


def test_only_the_same_move_deletes_a_dead_moves_sources(filled, place):
    source, other, target = filled("local", LOGS), filled("local", {}), place("local")
    killed(source, target, MOVE, ATOMIC, *GROUPED, at="committed")
    jindo(other, target, MOVE)
    assert (records(contents(target)), len(files(source))) == (records(LOGS), len(LOGS))
    jindo(source, target, MOVE, ATOMIC, *GROUPED)
    assert_moved_once(source, target)


@pytest.mark.engine
@pytest.mark.parametrize("store", STORES)
def test_a_transaction_publishes_all_or_nothing(filled, oss, store):
    source, target = filled("local", TREE), filled(store, {"a": b"old"})
    for command in (arguments(source, target, ATOMIC, MOVE), ["copy", "--json", "--atomic", source, target]):
        with Process(*command, at="prepared=error@5", env=oss.env) as process:
            assert "nothing was published" in errors(process.finish(1))
        assert (contents(target), target.litter(), source.read()) == ({"a": b"old"}, [], digests_of(TREE))
    copy("--atomic", *SMALL_PARTS, source, target, env=oss.env)
    assert (target.read(), target.litter()) == (digests_of(TREE), [])
    assert copy("--atomic", source, target, env=oss.env).summary["files_skipped"] == 5


@pytest.mark.parametrize("store", STORES)
def test_any_next_run_undoes_a_killed_transaction_or_rolls_it_forward(filled, place, oss, store):
    source, nothing, target = filled("local", TREE), filled("local", {}), place(store)
    killed_copy("--atomic", *SMALL_PARTS, source, target, at="committing", env=oss.env)
    copy("--atomic", nothing, target, env=oss.env)
    assert (files(target), target.litter()) == ({}, [])
    killed(source, target, ATOMIC, "--outputManifest=all.gz", "--workers=1", at="published@2", env=oss.env)
    assert len(files(target)) == 2
    copy(nothing, target, env=oss.env)
    assert listed(fetch(target, "all.gz")) == sorted(files(source))
    copy("--atomic", nothing, target, env=oss.env)  # takes over the dead run's lock
    target.remove("all.gz")
    assert (target.read(), target.litter()) == (digests_of(TREE), [])


@pytest.mark.parametrize("store", STORES)
def test_a_second_transaction_is_locked_out(filled, place, oss, store):
    first, second, target = filled("local", {"a": b"1", "b": b"1"}), filled("local", {"a": b"2"}), place(store)
    with stopped_drover(*arguments(first, target, ATOMIC), at="committing", env=oss.env) as process:
        jindo(second, target, ATOMIC, env=oss.env, code=4)
        assert files(target) == {}
        process.finish()
    assert contents(target) == {"a": b"1", "b": b"1"}


def test_a_commit_that_the_store_refuses_is_finished_later(filled, place, proxy):
    source, target = filled("s3", {"a": b"a", "b": b"b"}), place("s3")
    proxy.on("complete", error_reply(403, "AccessDenied"), ALWAYS, lambda request: request.key.endswith("/b"))
    assert "unfinished" in errors(jindo(source, target, ATOMIC, MOVE, env=proxy.env, code=1))
    assert len(files(source)) == 2
    jindo(source, target, ATOMIC, MOVE)
    assert (contents(target), files(source), target.litter()) == ({"a": b"a", "b": b"b"}, {}, [])


def test_a_source_whose_prepared_copy_was_removed_is_copied_again(filled, place, oss):
    source, target = filled("local", LOGS), place("oss")
    killed(source, target, MOVE, ATOMIC, *GROUPED, at="committed", env=oss.env)
    oss.bucket.uploads.popitem()
    jindo(source, target, MOVE, ATOMIC, *GROUPED, env=oss.env)
    assert_moved_once(source, target)


def test_a_transaction_works_on_a_store_without_crcs(filled, place, proxy):
    proxy.default = lambda request: request.signed_again(lambda name: "checksum" in name or "mp-" in name).forward()
    copy("--atomic", *SMALL_PARTS, filled("local", TREE), target := place("s3"), env=proxy.env)
    assert (target.read(), target.litter()) == (digests_of(TREE), [])


@pytest.mark.parametrize("store", ["local", "s3"])
def test_a_transaction_of_one_file_and_one_that_deletes(filled, store):
    source, target = filled("local", {"a": b"a"}), filled(store, {"extra": b"x"})
    copy("--atomic", f"{source.url}/a", f"{target.url}/b")
    copy("--atomic", "--delete", source, target, at="prepared=error", code=1)
    assert contents(target) == {"b": b"a", "extra": b"x"}
    copy("--atomic", "--delete", source, target)
    assert (contents(target), target.litter()) == ({"a": b"a"}, [])


def test_new_files_are_joined_once_however_the_run_ends(filled, place):
    source, target = filled("local", {"a-1.log": b"1\n"}), place("s3")
    jindo(source, target, *GROUPED, "--outputManifest=1.gz")
    source.write({"a-2.log": b"2\n", "b-3.log": b"3\n"})
    more = [*GROUPED, "--outputManifest=2.gz", f"--previousManifest={target.url}/1.gz"]
    jindo(source, target, *more, at="prepared=error@2", code=1)
    killed(source, target, *more, at="published")
    assert "is complete" in errors(jindo(source, target, *more, code=1))
    found = contents(target)
    rows = [json.loads(line) for line in gzip.decompress(found.pop("2.gz")).splitlines()]
    assert [row["path"].rpartition("/")[2] for row in rows] == ["a1", "a2", "b1"]
    assert records({path: data for path, data in found.items() if path != "1.gz"}) == [b"1", b"2", b"3"]


@pytest.mark.parametrize(
    ("old", "new", "code"), [("", "", 0), ('"version":1', '"version":2', 1), ('"path":"a', '"path":"../a', 1)]
)
def test_a_version_1_commit_is_finished_and_a_later_or_damaged_one_stops_the_run(filled, old, new, code):
    target = filled("local", {".drover-tmp.00112233aabbccdd.1": b"alpha"})
    (run := target.parent / ".data.drover/run-00112233aabbccdd").mkdir(parents=True)
    (run / "lock.1").write_bytes((SAMPLES / "holder-1.json").read_bytes())
    (run / "commit-1.jsonl").write_text((SAMPLES / "commit-1.jsonl").read_text().replace(old, new))
    result = jindo(filled("local", {}), target, code=code)
    assert list(target.read()) == [".drover-tmp.00112233aabbccdd.1" if code else "a"]
    assert counters(result) == {}
