"""Two sides overlap by what their stores are, however they are spelt."""

import pytest

from defaults.test_locations import in_mount_namespace
from lab import s3
from lab.places import digests_of, s3_client
from lab.process import site
from support.jindo import jindo
from support.run import copy, drover, verify

TREE = {"top": b"1", "sub/a": b"alpha", "sub/d/b": b"beta"}


def conf(folder, settings):
    site(folder / "core-site.xml", settings)
    return folder


@pytest.mark.parametrize("spelling", ["localhost", "proxy"])
def test_one_bucket_under_two_endpoints(filled, proxy, tmp_path, spelling):
    bucket = filled("s3", TREE)
    endpoint = proxy.url if spelling == "proxy" else f"http://localhost:{s3.PORT}"
    other = ["--dst-conf", conf(tmp_path, {"fs.s3a.endpoint": endpoint})]
    before, inner = bucket.stamps(), f"{bucket.url}/sub"
    for more in ([], ["--dry-run"]):
        assert "lies inside" in copy("--delete", *more, *other, inner, bucket, code=2).out
    assert "are the same" in copy("--move", *other, bucket, bucket, code=2).out
    assert "are the same" in verify(*other, bucket, bucket, code=2).out
    drover("distcp", *other, "-update", "-delete", f"{inner}/a", f"{inner}/d/b", bucket, code=255)
    assert bucket.stamps() == before


def test_two_stores_with_one_bucket_name_are_two(filled, minio, tmp_path):
    s3.up_tls()
    bucket, far = filled("s3", TREE), s3_client(s3.TLS_ENDPOINT)
    other = ["--dst-conf", conf(tmp_path, {"fs.s3a.endpoint": s3.TLS_ENDPOINT})]
    for run in (copy, copy, verify):
        run(*other, bucket, bucket, env={"AWS_CA_BUNDLE": s3.AUTHORITY})
    keys = {row["Key"] for row in far.list_objects_v2(Bucket=s3.BUCKET, Prefix=bucket.parent)["Contents"]}
    assert keys == {bucket.prefix + name for name in TREE}


def test_one_cluster_under_two_addresses(filled, hdfs_proxy):
    place = filled("hdfs", TREE)
    alias = hdfs_proxy.url + place.path
    assert "lies inside" in copy("--delete", f"{place.url}/sub", alias, code=2).out
    assert "one another" in drover("sync", "--reconcile", f"{place.url}/sub", alias, code=2).err
    assert "are the same" in jindo(place, alias, "--deleteOnSuccess", code=2).out
    assert (place.read(), place.litter()) == (digests_of(TREE), [])


def test_one_directory_under_two_mount_points(filled, tmp_path):
    place = filled("local", TREE)
    (mount := tmp_path / "mount point").mkdir()
    script = f"mount --bind {place.path}/sub '{mount}'"
    assert "lies inside" in in_mount_namespace(script, "copy", "--delete", mount, place, code=2).err
    assert place.read() == digests_of(TREE)


def test_one_name_service_on_both_sides(filled, first, second, tmp_path):
    source = filled("hdfs", TREE)
    old, new = (
        conf(tmp_path / each.name, {"dfs.namenode.rpc-address.ns": each.url.removeprefix("hdfs://")})
        for each in (first, second)
    )
    here, there, env = f"hdfs://ns{source.path}", f"hdfs://ns{source.parent}/copy", {"HADOOP_CONF_DIR": old}
    before = source.stamps()
    for code, *words in (
        (2, "verify", here, here),
        (2, "copy", here, here),
        (2, "sync", here, here),
        (2, "jindo", "distcp", "--diff", "--src", here, "--dest", here),
        (2, "copy", "--src-conf", old, here, there),
        (2, "sync", "--src-conf", old, here, there),
        (255, "distcp", "--src-conf", old, here, there),
    ):
        assert "both --src-conf and --dst-conf" in drover(*words, env=env, code=code).err
    assert source.stamps() == before
    for run in (copy, verify):
        run("--dst-conf", new, here, here, env=env)
    assert {
        name: row.get("digest") for name, row in source.judge("tree", second.url + source.path).items()
    } == source.read()
    source.judge("remove", second.url + source.parent)
