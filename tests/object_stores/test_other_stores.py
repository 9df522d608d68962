"""Stores that speak S3 in their own way, and OSS's buckets with an archive class or with versions."""

import contextlib
import gzip
import threading
from email.utils import formatdate, parsedate_to_datetime

import pytest

from lab import s3
from lab.places import S3Place, digests_of, s3_client
from lab.process import down, wait_for
from support.http_proxy import ALWAYS, DROP
from support.jindo import jindo
from support.marks import long_except
from support.oss_place import OssPlace
from support.run import copy, drover, killed_copy, verify
from support.s3_profiles import PROFILES
from support.trees import MIB, awkward, flipped, noise
from test_programs import SEED, assert_all_pass
from test_state import SHORT_LEASE, Writer

TREE = {"big": noise(6 * MIB), "small": b"1", "empty/": None}
PARTS = "--part-size=5M"


@pytest.mark.parametrize(
    "name",
    long_except(PROFILES, "ozone"),
)
def test_storage_conformance(place, playing, name):
    store = playing(name)
    env = {**store.env, "STORE_LACKS_CRCS": None if store.has_crcs else "1"}
    assert_all_pass(drover(SEED, root := place("s3"), program="tests/programs-conformance", env=env))
    assert root.litter() == []


@pytest.mark.parametrize("name", PROFILES)
def test_a_tree_goes_there_and_back_verified_although_a_completions_reply_is_lost(filled, place, playing, name):
    store, source, bucket, back = playing(name), filled("local", TREE), place("s3"), place("local")
    store.on("complete", lambda request: store.serve(request) and DROP)
    for ends in ((source, bucket), (bucket, back)):
        assert copy(PARTS, *ends, env=store.env).summary["files_unverified"] == 0
    assert (bucket.read(), back.read(), store.count("part")) == (source.read(), source.read(), 2)


@pytest.mark.parametrize("name", ["ozone", "google"])
def test_their_checksums_still_catch_a_damaged_download(filled, place, playing, name):
    def damaged(request):
        reply = store.serve(request)
        reply.body = flipped(reply.body)
        return reply

    store, bucket, back = playing(name), place("s3"), place("local")
    copy(PARTS, filled("local", {"big": TREE["big"]}), bucket, env=store.env)
    store.on("get", damaged, ALWAYS)
    assert "checksum mismatch" in copy(bucket, back, env=store.env, code=1).err
    assert back.read() == {}


@pytest.mark.parametrize("name", ["ceph", "no-conditions"])
def test_a_lock_outlasts_its_renewals(filled, playing, name):
    store = playing(name)
    with Writer(filled("s3", {}), SHORT_LEASE, env=store.env) as writer:
        assert writer.answer() == "nothing"
        wait_for(lambda: sum(each.method == "PUT" for each in store.requests) > 4, "the lock is not renewed", 30)
        assert writer.save("one") == "saved"
        writer.finish()


def test_a_gzip_object_comes_from_google_as_it_is_stored(filled, place, playing):
    tree = {"small.gz": gzip.compress(b"a" * 1000), "big.gz": gzip.compress(noise(6 * MIB), 1)}
    bucket, back = filled("s3", tree, ContentEncoding="gzip"), place("local")
    assert copy(PARTS, bucket, back, env=playing("google").env).summary["files_unverified"] == 0
    assert back.read() == digests_of(tree)


@pytest.mark.parametrize("name", ["object-lock", "ozone"])
def test_abandoned_uploads_are_found_whether_or_not_their_keys_come_encoded(source, place, playing, name):
    def later(request):
        reply = store.serve(request)
        reply.headers["date"] = formatdate(parsedate_to_datetime(reply.headers["date"]).timestamp() + 5, usegmt=True)
        return reply

    store, bucket = playing(name), place("s3")
    store.on("start", later, ALWAYS)
    for key in ("t=01%3A00/a+b", "c d", "100%"):
        bucket.client.create_multipart_upload(**bucket.at(key))
    assert (
        jindo(source, bucket, "--cleanUpPending", "-D", "drover.pending.idle=1ms", env=store.env).summary[
            "uploads_aborted"
        ]
        == 3
    )
    assert bucket.uploads() == []


@pytest.mark.parametrize("name", ["oss with versions", "ozone", "no-conditions"])
def test_of_two_runs_that_write_their_lock_at_one_moment_one_gets_it(place, playing, oss, name):
    store, bucket = (playing(name), place("s3")) if name in PROFILES else (oss, OssPlace(oss))
    oss.bucket.has_versions = True
    together = threading.Barrier(2, timeout=30)
    store.on(
        "state", lambda request: [together.wait(), store.serve(request)][1], 2, lambda request: request.method == "PUT"
    )
    with Writer(bucket, env=store.env) as one, Writer(bucket, env=store.env) as other:
        assert {one.answer(), other.answer()} == {"nothing", None}


def test_state_stays_readable_in_a_bucket_that_archives_by_default(filled, oss):
    oss.bucket.default_class = "Archive"
    source, bucket = filled("local", TREE), OssPlace(oss)
    killed_copy(PARTS, "--preserve", source, bucket, at="part-done", env=oss.env)
    for _ in range(2):
        copy(PARTS, "--preserve", source, bucket, env=oss.env)
    found = {(".drover/" in key, blob.storage_class) for key, blob in oss.bucket.objects.items() if blob.data}
    assert (found, bucket.uploads()) == ({(True, "Standard"), (False, "Archive")}, [])


@pytest.fixture(scope="module")
def seaweed():
    s3.up_seaweed()
    client = s3_client(s3.SEAWEED_ENDPOINT)
    with contextlib.suppress(client.exceptions.BucketAlreadyOwnedByYou, client.exceptions.BucketAlreadyExists):
        client.create_bucket(Bucket=s3.BUCKET)
    yield client
    down("seaweed")


ON_SEAWEED = {"AWS_ENDPOINT_URL": s3.SEAWEED_ENDPOINT}


@pytest.mark.long
def test_storage_conformance_on_seaweedfs(seaweed):
    env = {**ON_SEAWEED, "STORE_LACKS_CRCS": "1"}
    assert_all_pass(drover(SEED, S3Place(seaweed), program="tests/programs-conformance", env=env))


@pytest.mark.long
def test_a_killed_copy_to_seaweedfs_is_finished_and_comes_back(filled, place, seaweed):
    tree = {path: data for path, data in (TREE | awkward()).items() if "\\" not in path}
    source, bucket, back = filled("local", tree), S3Place(seaweed), place("local")
    killed_copy(PARTS, source, bucket, at="prepared", env=ON_SEAWEED)
    for ends in ((source, bucket), (bucket, back)):
        copy(PARTS, *ends, env=ON_SEAWEED)
    assert verify(source, bucket, env=ON_SEAWEED).summary["differences"] == 0
    assert (bucket.read(), back.read(), bucket.uploads()) == (source.read(), source.read(), [])


@pytest.mark.long
def test_a_name_that_seaweedfs_would_change_fails_and_replaces_nothing(filled, seaweed):
    (bucket := S3Place(seaweed)).write({"a/b": b"other"})
    assert "backslash" in copy(filled("local", {"a\\b": b"1"}), bucket, env=ON_SEAWEED, code=1).err
    assert bucket.read() == digests_of({"a/b": b"other"})


@pytest.mark.long
def test_seaweedfs_gives_a_whole_tree_whatever_order_it_lists_keys_in(place, seaweed):
    """By its bytes `d/` follows `d.x/`, and as a name it comes first. That shows only after the first page."""
    names = [f"a{i:04}/f" for i in range(1010)] + [f"d{i}{end}" for i in range(5) for end in ("/f", ".x/f", "-y")]
    (bucket := S3Place(seaweed)).write(tree := dict.fromkeys(names, b"1"))
    copy(bucket, local := place("local"), env=ON_SEAWEED)
    assert local.read() == digests_of(tree)
    moved = copy("--move", bucket, local, env=ON_SEAWEED).summary
    assert (moved["files_deleted"], bucket.objects(bucket.prefix).keys() - {""}) == (len(tree), set())
