"""What a copy or a move between object stores keeps, and what it takes for proof."""

import contextlib
import gzip
import shutil
import uuid

import pytest

from lab import s3
from lab.places import digests_of
from lab.software import RUN
from support.http_proxy import ALWAYS, error_reply
from support.jindo import contents, jindo
from support.oss_mock import OssMock
from support.oss_place import OssPlace
from support.run import copy, drover, killed_copy, verify
from support.trees import MIB, flipped, noise

PARTS, IMPATIENT = ["--part-size", "5M"], ["-Dfs.s3a.retry.limit=1"]
TREE = {"small": b"abc", "empty": b"", "d/big": noise(5 * MIB + 1)}
KEY = {"x-amz-key-v2": "c2VjcmV0+/==", "x-amz-iv": "aXY=", "x-amz-matdesc": '{"a":  "b"}', "note": ""}
HEADERS = {
    "ContentType": "text/csv; charset=utf-8",
    "ContentEncoding": "gzip",
    "CacheControl": "max-age=60",
    "ContentDisposition": 'attachment; filename="a&b=c.csv"',
    "ContentLanguage": "de",
}


@pytest.fixture
def oss():
    with contextlib.closing(OssMock()) as mock:
        yield mock


def described(place, name):
    head = place.client.head_object(**place.at(name))
    own = {key: value for key, value in head["Metadata"].items() if key != "mtime"}
    return {header: head.get(header) for header in HEADERS}, own


def is_crc(name):
    return name.startswith("x-amz-checksum") or name == "x-amz-mp-object-size"


@pytest.mark.parametrize("how", ["copy", "--move", "--atomic", "--yarn", "distcp", "jindo", "-cp", "-mv"])
def test_metadata_travels_with_a_streamed_object(filled, place, stand_in, how):
    """Without a CRC32C, the store does not copy them by itself."""
    source, target = filled("s3", TREE, Metadata=KEY, **HEADERS), place("s3")
    expected = described(source, "small")
    assert expected[0] == HEADERS and expected[1]["x-amz-key-v2"] == KEY["x-amz-key-v2"]
    if how == "jindo":
        jindo(source, target, "--deleteOnSuccess")
    elif how in ("-cp", "-mv"):
        target.client.put_object(Bucket=s3.BUCKET, Key=target.parent)
        drover("dfs", how, source, target)
    elif how.startswith("--"):
        copy(how, *PARTS, source, target, env=stand_in.env)
    else:
        drover(how, *PARTS, source, target)
    assert (target.read(), target.litter()) == (digests_of(TREE), [])
    assert [described(target, name) for name in TREE] == [expected] * len(TREE)


def test_metadata_travels_between_s3_and_the_oss_mock(filled, place, oss):
    source, middle, back = filled("s3", TREE, Metadata=KEY, ContentType="text/csv"), OssPlace(oss), place("s3")
    expected = described(source, "small")
    copy("--move", *PARTS, source, middle, env=oss.env)
    assert middle.head("d/big").metadata["x-amz-key-v2"] == KEY["x-amz-key-v2"]
    copy("--move", *PARTS, middle, back, env=oss.env)
    assert [described(back, name) for name in TREE] == [expected] * len(TREE)


@pytest.mark.parametrize(("store", "more"), [("hdfs", []), ("local", ["--atomic"]), ("s3", ["--codec", "gz"])])
def test_a_move_that_would_lose_a_clients_key_is_refused(filled, place, store, more):
    source, target = filled("s3", {"sealed": b"ciphertext"}, Metadata=KEY), place(store)
    assert "encrypted by its client" in copy("--move", *more, source, target, code=1).out
    assert (source.read(), target.read()) == (digests_of({"sealed": b"ciphertext"}), {})


def test_a_move_does_not_take_equal_bytes_without_the_key_for_a_copy(filled):
    tree = {"sealed": b"ciphertext"}
    source, local, bucket = filled("s3", tree, Metadata=KEY), filled("local", tree), filled("s3", tree)
    copy("--move", source, local, code=1)
    expected = described(source, "sealed")
    copy("--move", source, bucket)
    assert (described(bucket, "sealed"), source.read()) == (expected, {})


def test_a_source_stays_if_the_store_drops_its_key(filled, place, proxy):
    source, target = filled("s3", {"sealed": b"ciphertext"}, Metadata=KEY), place("s3")
    proxy.on("put", lambda request: request.signed_again(lambda name: "-meta-" in name).forward(), ALWAYS)
    assert "lacks the metadata" in copy("--move", source, target, env=proxy.env, code=1).out
    assert set(source.read()) == {"sealed"}


def unchecked(request):
    """As a store that ignores every checksum in a request."""
    return request.signed_again(lambda name: is_crc(name) or name == "content-md5").forward()


def unchecked_and_damaged(request):
    request.body = flipped(request.body)
    return unchecked(request)


@pytest.mark.parametrize(("kind", "name"), [("put", "small"), ("part", "d/big")])
def test_the_etag_shows_damage_that_the_store_lets_through(filled, place, proxy, kind, name):
    source, once, always = filled("local", {name: TREE[name]}), place("s3"), place("s3")
    proxy.default = lambda request: request.forward() if request.kind == "delete-batch" else unchecked(request)
    proxy.on(kind, unchecked_and_damaged, 3)
    assert copy(*PARTS, source, once, env=proxy.env).summary["files_unverified"] == 0
    assert once.read() == source.read()
    proxy.on(kind, unchecked_and_damaged, ALWAYS)
    assert "another MD5" in copy("--move", *PARTS, *IMPATIENT, source, always, env=proxy.env, code=1).out
    assert (always.read(), source.read()) == ({}, once.read())


@pytest.mark.parametrize("checks_md5", [True, False])
@pytest.mark.parametrize("more", [[], ["--codec", "gz"]])
def test_a_store_whose_etags_prove_nothing_is_tested(filled, place, proxy, checks_md5, more):
    def opaque(request):
        reply = request.signed_again(is_crc).forward() if checks_md5 else unchecked(request)
        reply.headers["etag"] = '"opaque"'
        return reply

    source, target = filled("local", {"a": b"alpha"}), place("s3")
    proxy.on("put", opaque, ALWAYS)
    result = copy("--move", *more, source, target, env=proxy.env, code=0 if checks_md5 else 1)
    assert result.summary["files_unverified"] == len(source.read()) == (not checks_md5)
    assert [gzip.decompress(data) if more else data for data in contents(target).values()] == [b"alpha"]


def test_a_copy_by_the_store_stays_if_it_cannot_be_checked(filled, proxy):
    source, target = filled("s3", {"f": b"new"}, ChecksumAlgorithm="CRC32C"), filled("s3", {"f": b"older"})

    def copy_and_fail_from_then_on(request):
        reply = request.forward()
        reply.body = reply.body.replace(b"ChecksumCRC32C", b"Other").replace(b"ETag", b"Other")
        for kind in ("head", "put"):
            proxy.on(kind, error_reply(503, "ServiceUnavailable"), ALWAYS)
        return reply

    proxy.on("copy", copy_and_fail_from_then_on)
    copy(*IMPATIENT, source, target, env=proxy.env, code=1)
    assert (proxy.count("copy"), proxy.count("delete"), target.read()) == (1, 0, source.read())


@pytest.fixture
def stale_prefix():
    """Leaves what MinIO has of an object whose request was cut short: its data, without the metadata."""
    made = []

    def make(place, name):
        made.append(RUN / "s3/data" / s3.BUCKET / place.prefix / name / str(uuid.uuid4()))
        made[-1].mkdir(parents=True)
        (made[-1] / "part.1").write_bytes(b"x")
        directory = place.prefix + name[: name.rfind("/") + 1]
        listing = place.client.list_objects_v2(Bucket=s3.BUCKET, Prefix=directory, Delimiter="/")
        assert {"Prefix": f"{place.prefix}{name}/"} in listing["CommonPrefixes"]

    yield make
    for folder in made:
        shutil.rmtree(folder, ignore_errors=True)


def test_a_killed_move_is_finished_in_spite_of_empty_prefixes(filled, place, stale_prefix):
    tree = {"a": b"1", "d/b": b"2", "d/c": b"3"}
    source, target = filled("s3", tree), place("s3")
    killed_copy("--atomic", "--move", source, target, at="prepared@2")
    stale_prefix(target, "d/b")
    stale_prefix(source, "d/moved")
    copy("--atomic", "--move", source, target)
    assert (target.read(), source.read()) == (digests_of(tree), {})


def test_an_empty_prefix_is_neither_copied_nor_in_the_way(filled, place, stale_prefix):
    tree = {"a": b"1", "d/b": b"2"}
    source, target, local = filled("s3", tree), filled("s3", {"d/b": b"older"}), place("local")
    for where, name in ((source, "gone"), (target, "a"), (target, "other")):
        stale_prefix(where, name)
    for each in (target, local):
        copy(source, each)
        verify(source, each)
        assert each.read() == digests_of(tree)
    drover("dfs", "-ls", "-R", source)
    drover("dfs", "-mv", source, f"{target.url}/moved")
    assert source.read() == {}
