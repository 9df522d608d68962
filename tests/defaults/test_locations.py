"""A slip in a location, or a missing configuration, is refused before anything changes."""

import pytest

from lab import s3
from lab.places import digests_of
from lab.software import need
from support.run import BUILD, drover, submit
from support.trees import MIB

TREE = {"a": b"alpha", "d/b": b"beta"}


def in_mount_namespace(script, *args, **options):
    """Runs drover after a shell script whose mounts it alone sees."""
    words = ["-rm", "sh", "-ec", f'{script}\nexec "$0" "$@"', BUILD / "drover", *args]
    return drover(*words, program=need("unshare"), **options)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("s3//bucket/x", "s3://bucket/x"),
        ("S3A//bucket/x", "S3A://bucket/x"),
        ("s3:bucket/x", "s3://bucket/x"),
        ("oss;//bucket/x", "oss://bucket/x"),
        ("hdfs//namenode/x", "hdfs://namenode/x"),
        ("file//x", "file:///x"),
        ("://namenode/x", "hdfs://namenode/x"),
        ("namenode:8020/x", "hdfs://namenode:8020/x"),
        ("127.0.0.1:8020", "hdfs://127.0.0.1:8020"),
    ],
)
def test_a_mistyped_url_is_refused_with_both_spellings(filled, tmp_path, typed, meant):
    source = filled("local", TREE)
    (here := tmp_path / "here").mkdir()
    said = drover("copy", "--move", source, typed, cwd=here, code=2).err
    assert f"write {meant} " in said and f" ./{typed} " in said
    assert (source.read(), list(here.iterdir())) == (digests_of(TREE), [])
    drover("copy", source, f"./{typed}", cwd=here)
    assert (here / typed / "d/b").read_bytes() == b"beta"


@pytest.mark.parametrize("name", ["hdfs/x", "s3", "backup-10:30", "logs/a:b", "out//x"])
def test_an_ordinary_path_is_not_taken_for_a_url(filled, tmp_path, name):
    drover("copy", filled("local", TREE), name, cwd=tmp_path)
    assert (tmp_path / name / "a").read_bytes() == b"alpha"


def test_a_key_in_a_mistyped_url_is_not_repeated(tmp_path):
    assert "hunter2" not in drover("copy", tmp_path, "s3//key:hunter2@bucket/x", cwd=tmp_path, code=2).err


def test_every_command_refuses_a_mistyped_url(filled, first, tmp_path):
    source, typed = filled("hdfs", TREE), "s3//bucket/x"
    (here := tmp_path / "here").mkdir()
    options = {"cwd": here, "env": {"HADOOP_CONF_DIR": first.conf}}
    home = f"-Ddfs.user.home.dir.prefix={source.parent}/home"
    before = source.stamps()
    for code, *words in (
        (2, "sync", source, typed),
        (2, "verify", source, typed),
        (2, "hbase", "backup", "t", "--to", typed),
        (2, "jindo", "distcp", home, "--src", source, "--dest", typed, "--deleteOnSuccess"),
        (255, "distcp", home, source, typed),
        (255, "dfs", home, "-mv", source, typed),
        (255, "dfs", "-get", source, typed),
    ):
        assert "s3://bucket/x" in drover(*words, code=code, **options).err
    assert "mistyped URL" in str(submit("copy", {"source": source, "destination": typed}, code=2, **options))
    (tmp_path / "jobs.ini").write_text(f"[a]\ncommand = copy --move {source.url} {typed}\nevery = 1d")
    assert "mistyped URL" in drover("run", tmp_path / "jobs.ini", code=1, **options).err
    assert (source.stamps(), list(here.iterdir())) == (before, []) and not (tmp_path / "s3").exists()


@pytest.mark.parametrize("directory", [None, "", "empty"])
def test_without_a_configuration_a_bare_path_is_refused(filled, tmp_path, directory):
    local = filled("local", TREE)
    (tmp_path / "empty").mkdir()
    before = local.stamps()
    hide = "[ ! -d /etc/hadoop ] || mount -t tmpfs none /etc/hadoop"
    for code, *words in (
        (255, "dfs", "-rm", "-r", local),
        (255, "dfs", "-test", "-e", local),
        (255, "distcp", "-update", "-delete", f"file://{tmp_path}/empty", local),
        (2, "jindo", "distcp", "--src", local, "--dest", f"file://{tmp_path}/out", "--deleteOnSuccess"),
    ):
        said = in_mount_namespace(hide, *words, cwd=tmp_path, env={"HADOOP_CONF_DIR": directory}, code=code).err
        assert f"file://{local.path}" in said and "-fs" in said
    assert local.stamps() == before
    drover("dfs", "-fs", "file:///", "-rm", f"{local.path}/a")
    drover("dfs", "-rm", "-r", f"file://{local.path}/d")
    assert local.read() == {}


def test_without_variables_the_configuration_is_found_in_etc(filled, first, tmp_path):
    remote = filled("hdfs", TREE)
    script = f"""mkdir {tmp_path}/etc; mount --rbind /etc {tmp_path}/etc; mount -t tmpfs none /etc
        for name in passwd group hosts nsswitch.conf ld.so.cache; do ln -s {tmp_path}/etc/$name /etc; done
        mkdir /etc/hadoop; ln -s {first.conf} /etc/hadoop/conf"""
    in_mount_namespace(script, "dfs", "-rm", "-r", f"{remote.path}/d")
    assert remote.read() == digests_of({"a": b"alpha"})


def test_aws_files_may_have_colons(filled, place, tmp_path):
    source, bucket = filled("local", TREE), place("s3")
    (tmp_path / "keys").write_text(f"[default]\naws_access_key_id: {s3.KEY}\naws_secret_access_key:{s3.SECRET}\n")
    (tmp_path / "config").write_text(f"[default]\nregion : us-east-1\nendpoint_url = {s3.ENDPOINT}\n")
    files = {"AWS_SHARED_CREDENTIALS_FILE": tmp_path / "keys", "AWS_CONFIG_FILE": tmp_path / "config"}
    drover("copy", source, bucket, env={**files, "AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None})
    assert bucket.read() == digests_of(TREE)


def test_a_full_disk_is_called_that(filled, place, tmp_path):
    target = filled("hdfs", {})
    many = filled("local", {f"{i:0200}": b"" for i in range(100)})
    (small := tmp_path / "small").mkdir()
    (tmp_path / "input").write_bytes(bytes(MIB))
    script, env = f"mount -t tmpfs -o size=8k none {small}", {"TMPDIR": small}
    with (tmp_path / "input").open("rb") as stdin:
        said = in_mount_namespace(script, "dfs", "-put", "-", f"{target.url}/f", stdin=stdin, env=env, code=1).err
    assert "No space left on device" in said and "TMPDIR" in said and target.read() == {}
    for option in (["-v", "-log"], ["-xtrack"]):
        words = [
            "distcp",
            "-update",
            *option,
            f"{target.url}/notes",
            f"file://{many.url}",
            f"file://{place('local').url}",
        ]
        assert "No space left on device" in in_mount_namespace(script, *words, env=env, code=25).err
    with open("/dev/full", "wb") as full:
        assert "No space left on device" in drover("dfs", "-ls", f"file://{many.url}", stdout=full, code=1).err
