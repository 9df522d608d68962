"""Each example of Jindo DistCp's manual, from HDFS to the OSS mock and to MinIO. Only places and keys are changed."""

import contextlib
import difflib
import gzip
import hashlib
import json
import re
import shlex

import pytest

from lab import s3
from lab.places import HdfsPlace
from lab.process import site
from support import oss_mock
from support.http_proxy import HttpProxy, Reply
from support.jindo import contents, fetch, files, log, manifest
from support.run import drover

HOUR = "2017-02-01/03"
SIZES = {"000151.sst": 2252, "1.log": 4891, "2.log": 4891, "OPTIONS-000109": 4891, "emp01.txt": 1016, "emp06.txt": 1016}
TABLE = {f"{HOUR}/{name}": log(size, seed) for seed, (name, size) in enumerate(SIZES.items())}
NEWER = {f"{HOUR}/5.log": log(4891, 15), f"{HOUR}/6.log": log(4891, 16)}
TOTAL = sum(SIZES.values())

PLACES = "--src /data/incoming/hourly_table --dest oss://<yourBucketName>/hourly_table"
JINDO, JAR = f"jindo distcp {PLACES}", f"hadoop jar jindo-distcp-3.5.0.jar {PLACES}"
FIRST_MANIFEST = "--outputManifest=manifest-2020-04-17.gz --requirePreviousManifest=false --parallelism 20"
PREVIOUS = "--previousManifest=oss://<yourBucketName>/hourly_table/manifest-2020-04-17.gz"
OPTIONS = """help src dest parallelism outputManifest previousManifest requirePreviousManifest copyFromManifest
    srcPrefixesFile srcPattern deleteOnSuccess outputCodec groupBy targetSize enableBalancePlan enableDynamicPlan
    enableTransaction diff ossKey ossSecret ossEndPoint policy cleanUpPending queue bandwidth s3Key s3Secret s3EndPoint
    enableCMS update filters"""


@pytest.fixture(scope="module")
def table(judge, first):
    (source := HdfsPlace(judge, first)).write(TABLE)
    yield source
    source.remove()


class Session:
    def __init__(self, source, target, folder, env):
        self.source, self.target, self.folder, self.env = source, target, folder, env

    def __call__(self, command, code=0, env=None):
        for old, new in (
            ("/data/incoming/hourly_table|/opt/tmp", self.source.path),
            (r"oss://(<yourBucketName>|<your_bucket>|yang-hhht)/(hourly_table|tmp)", self.target.url),
            ("/opt/(?=folders|manifest)|/path/to/", f"{self.folder}/"),
        ):
            command = re.sub(old, new, command)
        return drover(*shlex.split(command), code=code, env={**self.env, **(env or {})}, cwd=self.folder)

    def use(self, source):
        self.source = source
        return source


@pytest.fixture(params=["oss", "s3"])
def run(request, table, place, oss, tmp_path):
    return Session(table, place(request.param), tmp_path, {**oss.env, "HADOOP_CONF_DIR": table.cluster.conf})


def printed(result):
    return {name: int(value) for name, value in re.findall(r"^  (\w+)=(\d+)$", result.out + result.err, re.M)}


def test_help_names_every_option():
    text = drover("jindo", "distcp", "--help").out
    assert set(OPTIONS.split()) <= set(re.findall(r"--(\w+)", text))


@pytest.mark.parametrize(
    "command",
    [
        "jindo distcp --src /opt/tmp --dest oss://<yourBucketName>/tmp",
        "jindo distcp --src /opt/tmp --dest oss://<yourBucketName>/tmp --parallelism 20",
        f"{JINDO} --enableBalancePlan --parallelism 20",
        f"{JINDO} --enableDynamicPlan --parallelism 20",
        f"{JINDO} --enableTransaction --parallelism 20",
        f"{JINDO} --cleanUpPending --parallelism 20",
        f"distcp {PLACES}",
    ],
)
def test_a_copy(run, command):
    result = run(command)
    assert (contents(run.target), run.target.litter()) == (TABLE, [])
    assert printed(result) == {"BYTES_COPIED": TOTAL, "BYTES_EXPECTED": TOTAL, "FILES_COPIED": 6, "FILES_EXPECTED": 6}


def test_src_pattern(run):
    run(JINDO + r" --srcPattern .*\.log --parallelism 20")
    assert list(contents(run.target)) == [f"{HOUR}/1.log", f"{HOUR}/2.log"]


def test_delete_on_success(run, filled):
    source = run.use(filled("hdfs", TABLE))
    run(f"{JINDO} --deleteOnSuccess --parallelism 20")
    assert (contents(run.target), source.read()) == (TABLE, {})
    source.tool("dfs", "-test", "-d", source.path)


def test_output_codec(run):
    run(f"{JINDO} --outputCodec=gz --parallelism 20")
    found = {path: gzip.decompress(data) for path, data in contents(run.target).items()}
    assert found == {f"{path}.gz": data for path, data in TABLE.items()}


def test_output_manifest_and_previous_manifest(run, filled):
    source = run.use(filled("hdfs", TABLE))
    run(f"{JINDO} {FIRST_MANIFEST}")
    before = gzip.decompress(fetch(run.target, "manifest-2020-04-17.gz")).decode().splitlines()
    there = run.target.url
    assert before[0] == (
        f'{{"path":"{there}/2017-02-01/03/000151.sst","baseName":"2017-02-01/03/000151.sst","srcDir":"{there}",'
        '"size":2252}'
    )
    assert before == manifest(there, {path: len(data) for path, data in TABLE.items()}).decode().splitlines()

    source.write(NEWER)
    result = run(f"{JINDO} --outputManifest=manifest-2020-04-18.gz {PREVIOUS} --parallelism 20")
    current = gzip.decompress(fetch(run.target, "manifest-2020-04-18.gz")).decode().splitlines()
    changes = [step for step in difflib.SequenceMatcher(None, before, current).get_opcodes() if step[0] != "equal"]
    assert changes == [("insert", 3, 3, 3, 5)]
    assert current[3:5] == manifest(there, dict.fromkeys(NEWER, 4891)).decode().splitlines()
    assert (printed(result)["FILES_COPIED"], printed(result)["FILES_SKIPPED"]) == (2, 6)


def test_copy_from_manifest(run, filled):
    source = run.use(filled("hdfs", TABLE))
    run(f"{JINDO} {FIRST_MANIFEST}")
    source.write(NEWER)
    run.target.remove(f"{HOUR}/1.log")
    run(f"{JINDO} {PREVIOUS} --copyFromManifest --parallelism 20")
    assert {path: data for path, data in contents(run.target).items() if "manifest" not in path} == TABLE


def test_src_prefixes_file(run, filled):
    wanted = {**TABLE, "2017-02-02/01/a": b"a"}
    source = run.use(filled("hdfs", {**wanted, "2017-02-03/b": b"b", "2017-02-011/c": b"c"}))
    (run.folder / "folders.txt").write_text(f"{source.url}/2017-02-01\n{source.url}/2017-02-02\n")
    run(f"{JINDO} --srcPrefixesFile file:///opt/folders.txt --parallelism 20")
    assert contents(run.target) == wanted


def test_group_by_and_target_size(run):
    run(f"{JINDO} --targetSize=10 --groupBy='.*/([a-z]+).*.txt' --parallelism 20")
    assert contents(run.target) == {f"{HOUR}/emp2": TABLE[f"{HOUR}/emp01.txt"] + TABLE[f"{HOUR}/emp06.txt"]}


def test_diff_and_its_manifest(run):
    run(JINDO)
    result = run(f"{JINDO} --diff")
    assert "INFO distcp.JindoDistCp: Jindo DistCp job exit with 0\n" in result.out + result.err
    assert (printed(result)["SAME_FILES"], list(run.folder.iterdir())) == (6, [])

    run.target.remove(f"{HOUR}/1.log")
    run.target.write({f"{HOUR}/2.log": log(4891, 99), f"{HOUR}/emp01.txt": b"short"})
    found = printed(run(f"{JINDO} --diff", code=3))
    expected = {"DIFF_FILES": 3, "DST_MISS": 1, "CHECKSUM_DIFF": 1, "LENGTH_DIFF": 1, "SAME_FILES": 3}
    assert found == {**expected, "FILES_EXPECTED": 6, "BYTES_EXPECTED": TOTAL}
    (written,) = run.folder.glob("manifest-*.gz")
    written.rename(run.folder / "manifest-2020-04-17.gz")
    result = run(
        f"{JINDO} --dest oss://<yourBucketName>/hourly_table --previousManifest=file:///opt/manifest-2020-04-17.gz"
        " --copyFromManifest --parallelism 20"
    )
    assert (printed(result)["FILES_COPIED"], contents(run.target)) == (3, TABLE)


def test_update_and_the_counters(run):
    run.target.write({f"{HOUR}/1.log": log(4891, 99), f"{HOUR}/2.log": TABLE[f"{HOUR}/2.log"]})
    assert printed(run(f"{JAR} --update --parallelism 20"))["FILES_COPIED"] == 5
    result = run(f"{JAR} --update --parallelism 20")
    lines = f"  BYTES_EXPECTED={TOTAL}\n  BYTES_SKIPPED={TOTAL}\n  FILES_EXPECTED=6\n  FILES_SKIPPED=6\n"
    assert f"JindoDistcpCounter\n{lines}" in result.out + result.err
    assert contents(run.target) == TABLE


def test_queue(run, stand_in):
    run(f"{JINDO} --queue yarnqueue", env=stand_in.env)
    assert (contents(run.target), stand_in.settings()["mapreduce.job.queuename"]) == (TABLE, "yarnqueue")


def test_filters(run, filled):
    run.use(filled("hdfs", {**TABLE, "a.tmp1": b"a", "job.staging/b": b"b"}))
    (run.folder / "filterfile.txt").write_text(".*\\.tmp.\n.*\\.staging.*\n")
    run(f"{JAR} -filters /path/to/filterfile.txt --parallelism 20")
    assert contents(run.target) == TABLE
    assert printed(run(f"{JAR} -filters /path/to/filterfile.txt --diff"))["SAME_FILES"] == 6


@pytest.mark.parametrize("run", ["oss"], indirect=True)
def test_oss_access_key(run, oss):
    keys = f"--ossKey {oss_mock.KEY} --ossSecret {oss_mock.SECRET} --ossEndPoint {oss.url}"
    unset = dict.fromkeys(["OSS_ENDPOINT", "OSS_ACCESS_KEY_ID", "OSS_ACCESS_KEY_SECRET"])
    run(f"{JINDO} {keys} --parallelism 20", env=unset)
    assert contents(run.target) == TABLE


@pytest.mark.parametrize(
    ("command", "on_oss", "on_s3"),
    [
        (f"{JAR} --policy coldArchive --parallelism 20", "ColdArchive", "DEEP_ARCHIVE"),
        (f"{JINDO} --policy archive --parallelism 20", "Archive", "GLACIER"),
        (f"{JINDO} --policy ia --parallelism 20", "IA", "STANDARD_IA"),
    ],
)
def test_policy(run, proxy, command, on_oss, on_s3):
    """MinIO lacks these classes, so the proxy takes the header off."""
    proxy.default = lambda request: request.signed_again(lambda name: name == "x-amz-storage-class").forward()
    run(command, env=proxy.env)
    if run.target.url.startswith("oss"):
        assert [run.target.head(path).storage_class for path in TABLE] == [on_oss] * 6
    else:
        assert [each.headers["x-amz-storage-class"] for each in proxy.requests if each.kind == "put"] == [on_s3] * 6
        assert contents(run.target) == TABLE


def test_enable_cms(run):
    command = "hadoop jar jindo-distcp-3.5.0.jar --src /data/incoming/hourly_table --dest oss://yang-hhht/hourly_table"
    alerts = []
    with contextlib.closing(HttpProxy()) as monitor:
        monitor.default = lambda request: alerts.append(request) or Reply(200, b'{"code":"200"}')
        env = {"cmsAccessKeyId": "id", "cmsAccessSecret": "secret", "cmsRegion": "cn-hangzhou", "cmsToken": "a&b"}
        env |= {"cmsLevel": "WARN", "cmsEndpoint": monitor.url}
        run(f"{command} --enableCMS", env=env)
        assert (alerts, contents(run.target)) == ([], TABLE)
        run.target.remove(f"{HOUR}/1.log")
        run(f"{command} --enableCMS --diff", env=env, code=3)
    (alert,) = alerts
    assert (alert.query, alert.headers["authorization"]) == ({"token": "a&b", "level": "WARN"}, "Basic aWQ6c2VjcmV0")
    assert json.loads(json.loads(alert.body)["message"])["Counter"]["DIFF_FILES"] == 1


NO_AWS_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None, "AWS_ENDPOINT_URL": "http://127.0.0.1:1"}


@pytest.fixture
def bucket(minio, tmp_path):
    """A whole one, that holds the table."""
    name = f"jindo-{hashlib.sha256(bytes(tmp_path)).hexdigest()[:12]}"
    minio.create_bucket(Bucket=name)
    for path, data in TABLE.items():
        minio.put_object(Bucket=name, Key=path, Body=data)
    yield name
    for row in minio.list_objects_v2(Bucket=name)["Contents"]:
        minio.delete_object(Bucket=name, Key=row["Key"])
    minio.delete_bucket(Bucket=name)


def test_s3_as_the_source(run, bucket):
    keys = f"--s3Key {s3.KEY} --s3Secret {s3.SECRET} --s3EndPoint {s3.ENDPOINT}"
    places = f"--src s3a://{bucket}/ --dest oss://<your_bucket>/hourly_table"
    run(f"jindo distcp jindo-distcp-2.7.3.jar {places} {keys}", env=NO_AWS_KEYS)
    assert list(files(run.target)) == list(TABLE)


def test_s3_keys_in_core_site_and_a_destination_inside_the_source(bucket, minio, tmp_path):
    keys = {"fs.s3a.access.key": s3.KEY, "fs.s3a.secret.key": s3.SECRET, "fs.s3.endpoint": s3.ENDPOINT}
    site(tmp_path / "core-site.xml", keys)
    command = f"jindo distcp /tmp/jindo-distcp-2.7.3.jar --src s3://{bucket}/ --dest s3://{bucket}/tmp"
    for more in (f"--s3EndPoint  {s3.ENDPOINT}", ""):
        drover(*command.split(), *more.split(), env={**NO_AWS_KEYS, "HADOOP_CONF_DIR": tmp_path})
    found = [row["Key"] for row in minio.list_objects_v2(Bucket=bucket)["Contents"]]
    assert found == [*TABLE, *(f"tmp/{path}" for path in TABLE)]
