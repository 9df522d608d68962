"""Kill it at any moment: nothing partial is published, and the same command finishes and cleans up."""

import contextlib
import random
import signal
import time

import pytest
from botocore.exceptions import ClientError

from lab.judge import JudgeError
from lab.places import digests_of
from lab.process import down, wait_for
from support.http_proxy import ALWAYS, DROP
from support.marks import long_except
from support.run import SAMPLES, Process, copy, killed_copy, stopped_copy, verify
from support.trees import MIB, SMALL_PARTS, flipped, noise

pytestmark = pytest.mark.engine

STORES = ["local", "hdfs2", "s3"]
every_store = pytest.mark.parametrize("store", STORES)
TREE = {"big": noise(11 * MIB), "d/small": b"new", "d/other": noise(1000), "hollow/": None}
OLD = {"big": b"old", "d/small": b"older", "extra/x": b"1"}
POINTS = [
    "listed",
    "opened@2",
    "lock-claimed",
    "journaled",
    "created",
    "wrote@2",
    "part-done",
    "part-done@2",
    "written",
    "prepared",
    "published",
    "deleting",
    "deleting@2",
    "ending",
]


def read_after_kill(place):
    """MinIO may list, and then undo, a PUT whose sender was killed. A killed writer's open file on HDFS may be read as
    longer than it turns out to be."""
    try:
        return place.read()
    except ClientError as error:
        assert error.response["Error"]["Code"] == "NoSuchKey"
    except JudgeError as error:
        assert "past end of file" in str(error)
    time.sleep(1)
    return place.read()


def assert_nothing_partial(destination, *versions):
    for name, digest in read_after_kill(destination).items():
        assert ".drover" in name or any(digests_of(version).get(name, "") == digest for version in versions), name


def forget_killed_writers(place):
    """A NameNode books space for their blocks for minutes, and hundreds of them would leave none for other tests."""
    down(place.cluster.name)
    place.cluster.up()
    with contextlib.suppress(JudgeError):  # its first call meets the dead connection
        place.inodes()


@every_store
@pytest.mark.parametrize("point", POINTS)
def test_a_kill_at_each_step(filled, store, point):
    source, destination = filled("local", TREE), filled(store, OLD)
    command = ["--delete", "--workers", "1", *SMALL_PARTS, source, destination]
    killed_copy(*command, at=point)
    assert_nothing_partial(destination, OLD, TREE)
    copy(*command)
    assert destination.read() == digests_of(TREE)
    assert destination.litter() == []


@pytest.mark.parametrize("store", long_except(STORES, "hdfs2"))
@pytest.mark.parametrize("seeds", [range(2), pytest.param(range(2, 30), marks=pytest.mark.long)], ids=["few", "many"])
def test_random_kills_in_a_row(filled, store, seeds):
    tree = {**TREE, "big2": noise(16 * MIB), **{f"many/{i}": noise(100, i) for i in range(40)}}
    source = filled("hdfs", tree)
    for seed in seeds:
        generator, destination = random.Random(seed), filled(store, OLD)
        command = ["--delete", "-Ddrover.s3.lease=2s", *SMALL_PARTS, source, destination]
        for _ in range(4):
            point = generator.choice(["created", "wrote", "part-done", "written", "prepared", "published", "sweeping"])
            with Process("copy", *command, at=f"{point}=kill@{generator.randint(1, 12)}") as run:
                assert run.child.wait() in (0, -signal.SIGKILL), run.output(1)
            assert_nothing_partial(destination, OLD, tree)
        copy(*command)
        assert destination.read() == digests_of(tree)
        assert destination.litter() == []
        if store == "hdfs2" and seed % 5 == 4:
            forget_killed_writers(destination)


@pytest.mark.parametrize(
    ("source_store", "store"), [("hdfs", "s3"), ("hdfs", "hdfs2"), ("hdfs", "local"), ("s3", "local")]
)
@pytest.mark.parametrize(("point", "resumed"), [("part-done@3", 15 * MIB), ("prepared", 22 * MIB)])
def test_a_large_file_goes_on_from_its_finished_parts(filled, place, source_store, store, point, resumed):
    tree = {"big": noise(22 * MIB)}
    source = filled(source_store, tree, **({"ChecksumAlgorithm": "CRC32C"} if source_store == "s3" else {}))
    destination = place(store)
    command = ["--workers", "1", *SMALL_PARTS, f"{source.url}/big", f"{destination.url}/big"]
    killed_copy(*command, at=point)
    assert copy(*command).summary["bytes_resumed"] == resumed
    assert destination.read() == digests_of(tree)
    assert destination.litter() == []
    assert copy(*command).summary["files_skipped"] == 1


@every_store
@pytest.mark.parametrize("change", ["edited", "removed"])
def test_parts_of_a_source_that_has_changed_are_discarded(filled, place, store, change):
    source, destination = filled("local", {"d/big": TREE["big"], "keep": b"1"}), place(store)
    killed_copy("--workers", "1", *SMALL_PARTS, source, destination, at="part-done@2")
    source.write({"d/big": flipped(TREE["big"], 5)}) if change == "edited" else source.remove("d")
    assert copy("--delete", *SMALL_PARTS, source, destination).summary["bytes_resumed"] == 0
    assert destination.read() == source.read()
    assert destination.litter() == []


def test_a_finished_part_that_was_damaged_since_is_written_again(filled, place):
    source, destination = filled("local", {"big": TREE["big"]}), place("local")
    killed_copy("--workers", "1", *SMALL_PARTS, source, destination, at="part-done@2")
    [temporary] = (path for path in destination.path.iterdir() if path.suffix != ".parts")
    temporary.write_bytes(flipped(temporary.read_bytes(), 5))
    assert copy(*SMALL_PARTS, source, destination).summary["bytes_resumed"] == 5 * MIB
    assert destination.read() == source.read()


@pytest.mark.parametrize("store", ["local", "hdfs2"])
@pytest.mark.parametrize("options", [[], ["--delete", "--max-delete=0"]])
def test_litter_is_swept_from_directories_that_the_source_has_lost(filled, place, store, options):
    source, destination = filled("local", {"gone/f": b"1"}), place(store)
    killed_copy(source, destination, at="written")
    source.remove("gone")
    assert destination.litter() != []
    copy(*options, source, destination)
    assert destination.litter() == []


@every_store
def test_a_live_runs_files_are_left_alone_and_are_invisible(filled, place, store):
    first, second, destination = filled("local", {"big": TREE["big"]}), filled("local", {"other": b"1"}), place(store)
    with stopped_copy("--workers", "1", *SMALL_PARTS, first, destination, at="part-done") as live:
        theirs = destination.litter()
        copy("--delete", second, destination)
        verify(second, destination)
        copy(destination, twin := place("local"))
        assert destination.litter() == theirs
        assert twin.read() == second.read()
        live.finish()
    assert destination.read() == digests_of({"big": TREE["big"], "other": b"1"})
    assert destination.litter() == []


@pytest.mark.parametrize("point", ["created", "part-done"])
def test_other_peoples_uploads_are_never_aborted(filled, place, point):
    source, bucket = filled("local", {"big": TREE["big"]}), place("s3")
    theirs = [bucket.client.create_multipart_upload(**bucket.at(name))["UploadId"] for name in ("big", "another")]
    time.sleep(0.01)
    killed_copy("--workers", "1", *SMALL_PARTS, source, bucket, at=point)
    theirs.append(bucket.client.create_multipart_upload(**bucket.at("big"))["UploadId"])
    source.remove("big")
    copy(source, bucket)
    assert {upload["UploadId"] for upload in bucket.uploads()} == set(theirs)


def test_an_upload_whose_start_lost_its_reply_is_not_left_behind(filled, place, proxy):
    source, bucket = filled("local", {"big": TREE["big"]}), place("s3")
    proxy.on("start", lambda request: request.forward() and DROP, 2)
    copy(source, bucket, env=proxy.env)
    assert bucket.read() == source.read()
    assert bucket.litter() == []


def test_a_run_that_was_taken_for_dead_changes_nothing_more(filled, place):
    source, bucket = filled("local", {"big": TREE["big"]}), place("s3")
    with stopped_copy("-Ddrover.s3.lease=2s", source, bucket, at="prepared") as zombie:
        time.sleep(3.2)
        copy(filled("local", {"other": b"1"}), bucket)
        assert "taken over" in zombie.finish(1).err
    assert bucket.read() == digests_of({"other": b"1"})
    assert bucket.litter() == []


def test_under_an_unwritable_parent_the_state_is_inside(filled):
    source, destination, alice = filled("local", TREE), filled("hdfs", {}), {"HADOOP_USER_NAME": "alice"}
    destination.tool("dfs", "-chown", "alice", destination.path)
    killed_copy("--workers", "1", *SMALL_PARTS, source, destination, at="part-done", env=alice)
    assert "data/.drover/" in destination.litter()
    assert copy(*SMALL_PARTS, source, destination).summary["bytes_resumed"] > 0
    assert destination.litter() == []


@every_store
@pytest.mark.parametrize("number", long_except([signal.SIGINT, signal.SIGTERM], signal.SIGTERM))
def test_a_signal_stops_cleans_up_and_prints_the_summary(filled, store, number):
    source, destination = filled("local", TREE), filled(store, {"extra": b"1"})
    with Process(
        "copy", "--json", "--delete", "--workers", "1", *SMALL_PARTS, source, destination, at="wrote=sleep:600000@2"
    ) as run:
        wait_for(lambda: any("file-1.json" in name for name in destination.litter()), "the copy did not start")
        time.sleep(0.5)
        run.child.send_signal(number)
        summary = run.finish(1).summary
    assert (summary["status"], summary["stopped_by"]) == ("failed", "interrupted")
    assert destination.litter() == []
    assert "extra" in destination.read()


def test_a_signal_ends_a_wait_for_a_server_that_hangs(filled, place, proxy):
    source, bucket = filled("local", TREE), place("s3")
    for kind in ("part", "abort"):
        proxy.on(kind, lambda request: proxy.closing.wait(60) and DROP, ALWAYS)
    with Process("copy", source, bucket, env=proxy.env) as run:
        wait_for(lambda: proxy.count("part"), "the copy did not start")
        run.child.terminate()
        assert run.child.wait(20) == 1  # the waits themselves would take a minute
        assert "Interrupted: " in run.output(1)
    copy(source, bucket)
    assert bucket.read() == source.read()
    assert bucket.litter() == []


@pytest.fixture
def sample_run(filled):
    """The committed journal of a dead run, with the file that it left."""
    source, destination = (
        filled("local", {"f": b"1"}),
        filled("local", {"big data/.drover-part.00112233aabbccdd.7": b"x"}),
    )
    run = destination.parent / ".data.drover/run-00112233aabbccdd"
    run.mkdir(parents=True)
    (run / "lock.1").write_bytes((SAMPLES / "holder-1.json").read_bytes())
    (run / "file-7.json").write_bytes((SAMPLES / "transfer-1.json").read_bytes())
    return source, destination, run / "file-7.json"


def test_a_version_1_journal_is_understood(sample_run):
    source, destination, _ = sample_run
    copy(source, destination)
    assert destination.litter() == []


@pytest.mark.parametrize(
    ("old", "new"),
    [('"version":1', '"version":2'), ("big data/", "../"), (".drover-part.00112233aabbccdd.7", "precious"), ("}", "")],
)
def test_a_record_that_is_newer_damaged_or_leads_elsewhere_is_left_alone(sample_run, old, new):
    source, destination, record = sample_run
    destination.write({"big data/precious": b"1"})
    record.write_text(record.read_text().replace(old, new))
    assert "will stay" in copy(source, destination).err
    assert record.exists()
    assert {"f", "big data/precious", "big data/.drover-part.00112233aabbccdd.7"} <= set(destination.read())
