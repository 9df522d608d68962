"""What a task has to work with: its bundle, its credentials and its node. On the stand-in."""

import signal

import pytest

from lab import s3
from lab.places import S3Place, digests_of, s3_client
from lab.process import wait_for
from lab.software import need
from support.run import Process, copy
from support.trees import noise

TREE = {"a": noise(70_000), "d/b": b"text " * 1000, "d/c": b""}
YARN = ("--yarn", "--tasks", "2")
NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}


def in_namespace(script, *arguments):
    """A wrapper that runs a task after the script has changed its mounts."""
    return [
        need("unshare"),
        "--map-root-user",
        "--mount",
        "/bin/sh",
        "-ec",
        f"PATH=/usr/bin:/usr/sbin:/bin:/sbin; {script}",
        *arguments,
    ]


@pytest.mark.parametrize("origin", ["environment", "definition", "profile"])
def test_keys_reach_the_tasks_in_the_credentials_and_nowhere_else(stand_in, filled, place, tmp_path, origin):
    (profile := tmp_path / "profile").write_text(
        f"[default]\naws_access_key_id={s3.KEY}\naws_secret_access_key={s3.SECRET}\n"
    )
    words = [f"-Dfs.s3a.access.key={s3.KEY}", f"-Dfs.s3a.secret.key={s3.SECRET}"] * (origin == "definition")
    env = {"environment": {}, "definition": NO_KEYS, "profile": {**NO_KEYS, "AWS_SHARED_CREDENTIALS_FILE": profile}}[
        origin
    ]
    source, target = filled("local", TREE), place("s3")
    with Process(
        "copy", *YARN, "--verbose", *words, source, target, env={**stand_in.env, **env}, at="yarn-finished=stop"
    ) as driver:
        driver.await_stop()
        staged = [*stand_in.staging.glob("drover-*-*/**/*"), *stand_in.home.rglob("*")]
        holders = {path.name for path in staged if path.is_file() and s3.SECRET.encode() in path.read_bytes()}
        run = driver.finish()
    assert holders == {"tokens"} and s3.SECRET not in run.out + run.err
    assert target.read() == digests_of(TREE)


def test_a_task_needs_nothing_of_its_node(stand_in, filled, tmp_path, tmp_path_factory):
    """Its root holds /proc, /dev and the test's folders. It needs LZO, and a private authority."""
    s3.up_tls()
    source, target = filled("local", TREE), S3Place(s3_client(s3.TLS_ENDPOINT))
    root = tmp_path_factory.mktemp("root")
    mounts = " ".join(f"'{path}'" for path in ("/proc", "/dev", stand_in.home.parent, tmp_path))
    script = f'for each in {mounts}; do mkdir -p "$0$each"; mount --rbind "$each" "$0$each"; done; '
    script += 'exec unshare -R "$0" -w "$PWD" "$@"'
    stand_in.inject(wrapper=in_namespace(script, root))
    for variable in ("SSL_CERT_FILE", "AWS_CA_BUNDLE"):
        env = {**stand_in.env, "AWS_ENDPOINT_URL": s3.TLS_ENDPOINT, variable: s3.AUTHORITY}
        assert copy(*YARN, "--codec", "lzo", source, target, env=env).summary["files_copied"] == 3
        assert set(stand_in.exits().values()) == {0} and not (root / "usr").exists() and not (root / "lib").exists()
        assert target.client.get_object(**target.at("d/b.lzo"))["Body"].read().startswith(b"\x89LZO")
        target.remove()


def test_a_node_with_another_directory_of_that_name_copies_nothing(stand_in, filled, place):
    source, target = filled("local", TREE), place("hdfs")
    stand_in.inject(wrapper=in_namespace('mount -t tmpfs none "$0"; exec "$@"', source.path))
    run = copy(*YARN, source, target, env=stand_in.env, code=1)
    assert f"cannot see the local path {source.path}" in run.err and "mount it" in run.err
    assert run.summary["files_copied"] == 0 and not any(target.read().values())


def test_the_bundle_is_made_once(stand_in, filled, place):
    def bundles():
        return {path: path.stat().st_mtime_ns for path in stand_in.staging.glob("*.tar.gz")}

    copy(*YARN, source := filled("local", TREE), place("local"), env=stand_in.env)
    before = bundles()
    copy(*YARN, source, place("local"), env=stand_in.env)
    assert before and bundles() == before


def test_without_a_resourcemanager_to_ask_the_launcher_kills(stand_in, filled, place):
    stand_in.inject(at={"*": "task-started=stop"})
    with Process("copy", *YARN, filled("local", TREE), place("local"), env=stand_in.env) as driver:
        wait_for(lambda: "application_1_0000" in driver.output(0) and stand_in.running_tasks(), "no task runs")
        driver.child.send_signal(signal.SIGINT)
        assert "interrupted" in driver.finish(1).err
    assert (stand_in.jobs[0] / "killed").exists()
    wait_for(lambda: not stand_in.running_tasks(), "a task still runs", 10)
