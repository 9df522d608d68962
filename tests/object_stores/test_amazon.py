"""What Amazon S3 does and MinIO does not, played by a proxy; and EMR's markers."""

import contextlib
import threading

import pytest

from lab.places import digests_of
from snapshots.tools import rename, sync
from support.http_proxy import ALWAYS, HttpProxy, Reply, changed, error_reply
from support.run import copy, drover, verify
from support.trees import MIB, noise

MARKED = {"full_$folder$": b"", "full/f": b"1", "empty_$folder$": b"", "data_$folder$": b"not a marker"}
UNMARKED = {"full/f": b"1", "empty/": None, "data_$folder$": b"not a marker"}


@pytest.mark.parametrize("page_size", [None, 1])
def test_emrs_markers_are_directories(filled, place, proxy, page_size):
    def paged(request):
        request.target = request.target.replace("&prefix=", f"&max-keys={page_size}&prefix=")
        return request.signed_again().forward()

    proxy.on("list", paged, ALWAYS if page_size else 0)
    bucket, local = filled("s3", MARKED), place("local")
    assert copy(bucket, local, env=proxy.env).summary["files_copied"] == 2
    assert local.read() == digests_of(UNMARKED)
    assert drover("dfs", "-ls", "-C", bucket, env=proxy.env).out.count("\n") == 3
    assert verify(local, bucket, env=proxy.env).summary["differences"] == 0


def test_a_marked_directory_exists_and_goes_with_its_marker(filled):
    bucket = filled("s3", MARKED)
    drover("dfs", "-test", "-d", f"{bucket.url}/empty")
    drover("dfs", "-rm", "-r", f"{bucket.url}/full")
    copy("--delete", filled("local", {"kept": b""}), bucket)
    assert list(bucket.objects(bucket.prefix)) == ["kept"]


def test_an_empty_file_with_a_markers_name_stays_a_file(filled, place):
    local, bucket, back = filled("local", {"x_$folder$": b""}), place("s3"), place("local")
    copy(local, bucket)
    assert copy("--delete", local, bucket).summary["files_skipped"] == 1
    copy(bucket, back)
    assert back.read() == local.read()


def classes(bucket):
    return {
        name: row["StorageClass"]
        for name, row in bucket.objects(bucket.prefix).items()
        if ".drover" not in name and row["Size"]
    }


def test_a_move_within_a_bucket_keeps_the_class_however_the_bytes_travel(place):
    bucket, cheap = place("s3"), {"StorageClass": "REDUCED_REDUNDANCY"}
    bucket.write({"a/copied": b"1"}, ChecksumAlgorithm="CRC32C", **cheap)
    bucket.write({"a/streamed": b"2", "a/parts": noise(9 * MIB)}, **cheap)
    bucket.write({"a/standard": b"3"}, ChecksumAlgorithm="CRC32C")
    before = classes(bucket)
    drover("dfs", "-mv", f"{bucket.url}/a", f"{bucket.url}/b")
    assert classes(bucket) == {f"b{name[1:]}": value for name, value in before.items()}


def without_crcs(request):
    return request.signed_again(drop=lambda name: "checksum" in name).forward()


@pytest.mark.parametrize("has_crc", [True, False])
def test_a_rename_that_sync_replays_keeps_the_class(filled, place, stock, proxy, has_crc):
    source, bucket = filled("hdfs", {"a": b"1"}), place("s3")
    proxy.on("put", without_crcs, 0 if has_crc else ALWAYS)
    sync("-Dfs.s3a.create.storage.class=REDUCED_REDUNDANCY", source, bucket, env=proxy.env)
    assert ("ChecksumCRC32C" in bucket.client.head_object(**bucket.at("a"), ChecksumMode="ENABLED")) == has_crc
    rename(stock, source, ("a", "b"))
    sync(source, bucket)
    assert classes(bucket) == {"b": "REDUCED_REDUNDANCY"}


@pytest.mark.parametrize(("storage_class", "has_days"), [("INTELLIGENT_TIERING", False), ("GLACIER", True)])
def test_only_a_restore_for_a_time_names_days(filled, place, proxy, storage_class, has_days):
    proxy.on("get", error_reply(403, "InvalidObjectState"), ALWAYS)
    proxy.on("head", changed(headers=lambda headers: {**headers, "x-amz-storage-class": storage_class}), ALWAYS)
    proxy.on(
        "post",
        lambda request: Reply(202) if (b"<Days>" in request.body) == has_days else error_reply(400, "InvalidArgument"),
    )
    assert "being restored" in copy("--thaw", filled("s3", {"a": b"a"}), place("local"), env=proxy.env, code=1).err


def redirect_to(url):
    return lambda request: Reply(307, error_reply(307, "TemporaryRedirect").body, {"location": url + request.target})


def test_a_new_buckets_redirect_is_followed(filled, place, proxy):
    source, bucket = filled("local", {"big": noise(9 * MIB), "small": b"1"}), place("s3")
    with contextlib.closing(HttpProxy()) as other:
        proxy.default = redirect_to(other.url)
        copy(source, bucket, env=proxy.env)
    assert (bucket.read(), proxy.count("put", "part")) == (source.read(), 0)


@pytest.mark.parametrize("start", ["http://localhost", "https://127.0.0.1"])
def test_a_redirect_to_another_domain_or_scheme_is_named_and_not_followed(source, place, proxy, start):
    with contextlib.closing(HttpProxy()) as other:
        proxy.default = redirect_to(f"{start}:{other.server_port}")
        assert f"redirects to {start}" in copy(source, place("s3"), env=proxy.env, code=1).err
        assert other.connections == 0


@pytest.mark.one_process
def test_throttling_uses_up_no_retries_while_other_requests_succeed(filled, place, proxy):
    """One of the other files gets through with each refusal of the first."""
    source, bucket = filled("local", {f"f{i}": b"x" for i in range(6)}), place("s3")
    turn, passed = threading.Semaphore(0), threading.Semaphore(0)

    def refuse(_):
        turn.release()
        passed.acquire(timeout=30)
        return error_reply(503, "SlowDown")

    def wait_for_turn(request):
        turn.acquire(timeout=30)
        reply = request.forward()
        passed.release()
        return reply

    def is_first(request):
        return request.key == next(each.key for each in proxy.requests if each.kind == "put")

    proxy.on("put", refuse, 5, is_first)
    proxy.on("put", wait_for_turn, 5, lambda request: not is_first(request))
    copy("-Dfs.s3a.retry.limit=2", "--workers=2", source, bucket, env=proxy.env)
    assert proxy.injected == 10
    assert bucket.read() == source.read()


def test_throttling_without_progress_ends(source, place, proxy):
    proxy.on("put", error_reply(503, "SlowDown"), ALWAYS)
    assert "lower --workers" in copy("-Dfs.s3a.retry.limit=2", source, place("s3"), env=proxy.env, code=1).err
