"""How many requests a job sends, and that saving them changes no result."""

import os
import re

import pytest

from lab.places import S3Place, digests_of
from support.http_proxy import ALWAYS, Reply, error_reply
from support.run import SAMPLES, copy, drover, killed_copy, stopped_copy, verify

pytestmark = pytest.mark.one_process
RECORD = S3Place.RECORD
FIXED = 12  # for the two roots and their state folders, whatever the size of the job


def partitions(count):
    return {f"day={i:04}/part": b"%d" % i for i in range(count)}


def counted(proxy, command, *args, **options):
    """The summary, once its count of requests has proved to be the proxy's."""
    proxy.requests.clear()
    summary = command(*args, env=proxy.env, **options).summary
    assert summary["requests"] == len(proxy.requests)
    return summary


def small_pages(proxy, size):
    def paged(request):
        request.target = request.target.replace("&prefix=", f"&max-keys={size}&prefix=")
        return request.signed_again().forward()

    proxy.on("list", paged, ALWAYS)


@pytest.fixture
def copied(filled, place):
    """A copy that is just large enough for a record."""
    source, bucket = filled("local", {f"d{i % 3}/f{i}": b"%03d" % i for i in range(100)}), place("s3")
    copy(source, bucket)
    return source, bucket


@pytest.mark.parametrize("files", [400, pytest.param(1500, marks=pytest.mark.long)])
def test_partitions_of_one_file_cost_few_requests_at_every_step(filled, place, proxy, files):
    """Seven requests are what the target of one for each 200 files allows at 1,500."""
    source, first, second, back = filled("local", partitions(files)), place("s3"), place("s3"), place("local")
    assert copy(source, first).summary["requests"] <= files + FIXED
    before = first.stamps()
    rerun = counted(proxy, copy, source, first)
    assert (rerun["files_skipped"], first.stamps()) == (files, before)
    assert rerun["requests"] <= 7

    assert files <= verify(source, first).summary["requests"] <= files + 7
    moved = copy("--move", first, second).summary
    assert (moved["files_deleted"], list(first.objects(first.prefix))) == (files, [""])
    assert moved["requests"] <= 2.1 * files

    copy(second, back)
    rerun = counted(proxy, copy, second, back)
    assert (rerun["files_skipped"], back.read()) == (files, source.read())
    assert rerun["requests"] <= FIXED + files / 500


@pytest.mark.parametrize("origin", ["s3", "hdfs"])
def test_a_rerun_asks_no_object(filled, place, proxy, origin):
    source, bucket = filled(origin, {f"d{i % 5}/f{i}": b"%d" % i for i in range(100)}), place("s3")
    copy(source, bucket)
    rerun = counted(proxy, copy, source, bucket)
    assert (rerun["files_skipped"], proxy.count("head", "get", "put", "copy")) == (100, 0)
    assert rerun["requests"] <= FIXED + 2


def test_a_move_to_disk_deletes_objects_and_markers_in_batches(filled, place, proxy):
    tree = {**partitions(100), **{f"day={i:04}/": None for i in range(100)}}
    bucket, local = filled("s3", tree), place("local")
    assert counted(proxy, copy, "--move", bucket, local)["requests"] <= 200 + FIXED + 4
    assert (local.read(), list(bucket.objects(bucket.prefix))) == (digests_of(tree), [""])


@pytest.mark.parametrize("store", ["local", "s3"])
def test_a_source_that_is_replaced_before_its_batch_stays(filled, place, store):
    bucket, target = filled("s3", partitions(5)), place(store)
    with stopped_copy("--move", bucket, target, at="deleting") as run:
        bucket.write({"day=0002/part": b"X"})
        result = run.finish(1)
    assert "it has changed since it was listed" in result.err and result.summary["files_deleted"] == 4
    assert (bucket.read(), target.read()) == (digests_of({"day=0002/part": b"X"}), digests_of(partitions(5)))


def test_a_batch_names_etags_unless_the_store_refuses_them(filled, place, proxy):
    bucket = filled("s3", partitions(5))
    proxy.on("delete-batch", error_reply(400, "MalformedXML"), ALWAYS, lambda request: b"<ETag>" in request.body)
    copy("--move", bucket, place("local"), env=proxy.env)
    assert (proxy.injected, proxy.count("delete-batch"), proxy.count("delete"), bucket.read()) == (1, 2, 0, {})


def test_what_someone_else_has_changed_is_noticed_despite_the_record(copied):
    source, bucket = copied
    bucket.write({"d0/f0": b"XXX"})
    bucket.remove("d1/f1")
    source.write({"d2/f2": b"new"})
    assert verify(source, bucket, code=3).summary["differences"] == 3
    assert (copy(source, bucket).summary["files_copied"], bucket.read()) == (3, source.read())
    assert copy(source, bucket).summary["requests"] <= FIXED


def test_a_source_object_that_is_replaced_within_its_second_is_noticed(filled, place, proxy):
    def at_one_time(request):
        reply = request.forward()
        reply.body = re.sub(b"(?<=<LastModified>)[^<]*", b"2020-01-01T00:00:00Z", reply.body)
        return reply

    proxy.on("list", at_one_time, ALWAYS)
    source = filled("s3", {f"f{i}": b"1" for i in range(100)}, ChecksumAlgorithm="CRC32C")
    copy(source, bucket := place("s3"), env=proxy.env)
    source.write({"f7": b"2"}, ChecksumAlgorithm="CRC32C")
    assert (copy(source, bucket, env=proxy.env).summary["files_copied"], bucket.read()) == (1, source.read())


def test_verify_asks_every_object_and_never_the_record(copied, proxy):
    source, bucket = copied
    before = (path := source.path / "d0/f0").stat()
    path.write_bytes(b"XXX")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (counted(proxy, verify, source, bucket, code=3)["differences"], proxy.count("head")) == (1, 100)
    assert not any(request.key.endswith(RECORD) for request in proxy.requests)


def test_a_missing_or_damaged_record_costs_requests_once(copied, proxy):
    source, bucket = copied
    text = bucket.client.get_object(**bucket.at(RECORD))["Body"].read()
    for damaged in (None, text[: len(text) // 2] + b"\0", b""):
        bucket.remove(RECORD) if damaged is None else bucket.write({RECORD: damaged})
        assert (counted(proxy, copy, source, bucket)["files_skipped"], proxy.count("head")) == (100, 100)
        assert (counted(proxy, copy, source, bucket)["files_skipped"], proxy.count("head")) == (100, 0)


def test_the_record_is_written_only_where_it_may_be(copied, proxy):
    source, bucket = copied
    bucket.write({RECORD: b'{"format":"drover-copies","version":99}\n'})
    before = bucket.stamps()
    assert (copy(source, bucket).summary["files_skipped"], bucket.stamps()) == (100, before)
    bucket.remove(RECORD)
    copy("--dry-run", source, bucket)
    copy("-Ddrover.s3.record=false", source, bucket)
    proxy.on("state", error_reply(403, "AccessDenied"), ALWAYS, lambda request: request.method == "PUT")
    read_only = copy(source, bucket, env=proxy.env)
    assert (read_only.events("warning"), proxy.injected, len(bucket.stamps())) == ([], 1, 100)


def test_a_killed_run_and_two_runs_at_once_leave_a_usable_record(copied):
    source, bucket = copied
    source.write({"d0/f0": b"one", "d1/f1": b"two"})
    killed_copy("--workers=1", source, bucket, at="published")
    with stopped_copy(source, bucket, at="published") as slow:
        source.write({"d1/f1": b"2nd", "d2/f2": b"3rd"})
        copy(source, bucket)
        slow.finish()
    copy(source, bucket)
    assert bucket.read() == source.read()
    assert copy(source, bucket).summary["requests"] <= FIXED


def test_the_record_of_version_1_is_read(filled, proxy):
    source = filled("local", {"a b/f": b"1"})
    os.utime(source.path / "a b/f", (1700000000, 1700000000))
    bucket = filled("s3", {"a b/f": b"1", RECORD: (SAMPLES / "copies-1.jsonl").read_bytes()})
    assert (counted(proxy, copy, source, bucket)["files_skipped"], proxy.count("head")) == (1, 0)


def test_the_record_is_no_data_and_goes_with_its_directory(copied, filled, place):
    source, bucket = copied
    assert RECORD in bucket.objects(bucket.prefix)
    assert copy("--delete", source, bucket).summary["files_deleted"] == 0
    copy(bucket, back := place("local"))
    assert back.read() == source.read()
    parent = bucket.url.removesuffix("/data")
    copy("--delete", other := filled("local", {"kept": b""}), parent)
    assert list(bucket.stamps()) == ["kept"]
    verify(other, parent)


def test_a_locked_bucket_gets_no_new_version_from_a_rerun(filled, minio):
    source, name = filled("local", {f"f{i}": b"1" for i in range(100)}), S3Place(minio).parent.strip("/")
    minio.create_bucket(Bucket=name, ObjectLockEnabledForBucket=True)
    rule = {"DefaultRetention": {"Mode": "GOVERNANCE", "Days": 1}}
    minio.put_object_lock_configuration(
        Bucket=name, ObjectLockConfiguration={"ObjectLockEnabled": "Enabled", "Rule": rule}
    )
    try:
        copy(source, f"s3://{name}/data")
        assert copy(source, f"s3://{name}/data").summary["requests"] <= FIXED
    finally:
        versions = minio.list_object_versions(Bucket=name).get("Versions", [])
        for row in versions:
            minio.delete_object(Bucket=name, Key=row["Key"], VersionId=row["VersionId"], BypassGovernanceRetention=True)
        minio.delete_bucket(Bucket=name)
    assert len(versions) == 101


AWKWARD = {
    **dict.fromkeys(("a.txt", "a-b/f", "a/f", "a/g/h/i", "a0", "a+ b/f", "é/f", "z/😀/f", "z/y"), b"1"),
    **{f"big/{i}": b"2" for i in range(7)},
    "a/empty/": None,
    "z/": None,
}


@pytest.mark.parametrize("page_size", [2, 3, 5, 1000])  # with 1, MinIO itself leaves keys out
def test_flat_pages_give_the_whole_tree_wherever_they_end(filled, place, proxy, page_size):
    small_pages(proxy, page_size)
    copy(filled("s3", AWKWARD), local := place("local"), env=proxy.env)
    assert local.read() == digests_of(AWKWARD)


def unordered_page(request):
    reply = request.forward()
    rows = re.findall(b"<Contents>.*?</Contents>", reply.body)
    return Reply(200, re.sub(b"<Contents>.*</Contents>", lambda _: b"".join(rows[1::2] + rows[::2]), reply.body))


@pytest.mark.parametrize("fault", [error_reply(403, "AccessDenied"), unordered_page])
def test_a_store_that_cannot_list_flat_is_listed_by_directory(filled, place, proxy, fault):
    proxy.on("list", fault, ALWAYS, lambda request: "delimiter" not in request.query)
    copy(filled("s3", AWKWARD), local := place("local"), env=proxy.env)
    assert (local.read(), proxy.injected) == (digests_of(AWKWARD), 1)


def test_trees_that_a_job_does_not_want_are_not_listed(filled, place, proxy):
    """With pages of 4, the unwanted keys would take 30."""
    bucket = filled("s3", {**{f"{top}/{i}/f": b"" for top in "acx" for i in range(40)}, "b/f": b"1", "y/f": b"2"})
    small_pages(proxy, 4)
    local = place("local")
    counted(proxy, copy, *(f"--exclude={top}" for top in "acx"), bucket, local)
    assert local.read() == digests_of({"b/f": b"1", "y/f": b"2"}) and proxy.count("list") <= 7
    counted(proxy, copy, local, bucket)
    assert proxy.count("list") <= 7


def test_the_summary_counts_repeated_requests_and_those_of_tasks(source, place, proxy, stand_in):
    proxy.on("put", error_reply(500, "InternalError"), 2)
    text = drover("copy", source, place("s3"), env=proxy.env).err
    assert f", {len(proxy.requests)} requests, in " in text
    proxy.requests.clear()
    on_yarn = copy("--yarn", source, place("s3"), env={**stand_in.env, **proxy.env})
    assert on_yarn.summary["requests"] == len(proxy.requests)
    assert "request" not in drover("copy", source, place("local")).err
