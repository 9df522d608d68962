"""The tarball, in a root that has only BusyBox and the glibc of CentOS 7."""

import gzip
import shutil
import subprocess
from pathlib import Path

import pytest

from lab import s3
from lab.judge import Judge
from lab.places import HdfsPlace, S3Place, digests_of, s3_client, write_local
from lab.process import down
from lab.secure import SECURE, keytab, log_in
from lab.software import CONDA, conda, need
from package.tools import ORC, ORC_ROWS, run
from support.run import BUILD, Process
from support.trees import simple

CONDA["sysroot"] = ["sysroot_linux-64=2.17"]
ENTER = 'for each in proc dev; do mount --rbind /$each "$0/$each"; done && exec chroot "$0" "$@"'

# A name service with one user, as SSSD's is for a host. It is linked to the old glibc.
NSS_MODULE = """#include <pwd.h>
int _nss_lab_getpwuid_r(uid_t id, struct passwd *user) {
    *user = (struct passwd){"directory-user", "x", id, id, "", "/", "/bin/sh"};
    return 1;
}"""


class Host:
    def __init__(self, root):
        self.root = root

    def put(self, path, source):
        (self.root / path.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if Path(source).is_dir() else shutil.copy)(source, self.root / path.lstrip("/"))
        return path

    def run(self, *words, code=0, env=None):
        enter = ["--map-root-user", "--mount", "sh", "-c", ENTER.replace("chroot", need("chroot")), self.root]
        with Process(*enter, *words, program=need("unshare"), env={"SSL_CERT_FILE": None, **(env or {})}) as process:
            return process.finish(code)

    def drover(self, *words, **options):
        return self.run("/bin/drover", *words, **options)


@pytest.fixture(scope="module")
def host(home):
    root, old = home / "old-host", conda("sysroot").parent / "x86_64-conda-linux-gnu/sysroot/lib64"
    for folder in ("bin", "dev", "etc", "lib64", "opt/my tools", "proc", "tmp"):
        (root / folder).mkdir(parents=True)
    for library in old.glob("*.so.*"):
        shutil.copy(library, root / "lib64")
    for name in ("sh", "readlink"):
        shutil.copy(need("busybox"), root / "bin" / name)
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    (root / "etc/nsswitch.conf").write_text("passwd: files lab\nhosts: files\n")
    module = ["-shared", "-nostdlib", "-fPIC", "-o", root / "lib64/libnss_lab.so.2", "-Wl,--no-as-needed"]
    run("cc", *module, old / "libpthread.so.0", old / "libdl.so.2", old / "libc.so.6", "-xc", "-", input=NSS_MODULE)
    run(need("ldconfig"), "-r", root, "-c", "compat", "/lib64")

    run("tar", "-xzf", *home.glob("drover-*.tar.gz"), "-C", root / "opt/my tools")
    (launcher,) = root.glob("opt/*/*/bin/drover")
    (root / "bin/drover").symlink_to("/" / launcher.relative_to(root))
    write_local(root / "data", simple())
    return Host(root)


def test_the_host_is_too_old_for_an_ordinary_build(host):
    assert "version 2.17" in host.run("/lib64/libc.so.6").out
    assert "error while loading shared libraries" in host.run(host.put("/plain", BUILD / "drover"), code=127).err


def test_it_copies_as_the_user_that_the_hosts_name_service_knows(host, place, judge):
    target = place("hdfs")
    target.write({})
    target.tool("dfs", "-chmod", "-R", "777", target.parent)
    for command in ("copy", "verify"):
        host.drover(command, "/data", target)
    assert target.read() == digests_of(simple())
    assert target.tool("dfs", "-stat", "%u", f"{target.path}/a").strip() == "directory-user"


def test_it_trusts_the_authorities_of_the_host(host):
    s3.up_tls()
    target, env = S3Place(s3_client(s3.TLS_ENDPOINT)), {"AWS_ENDPOINT_URL": s3.TLS_ENDPOINT}
    assert "certificate" in host.drover("copy", "/data", target, env=env, code=1).err
    host.put("/etc/pki/tls/certs/ca-bundle.crt", s3.AUTHORITY)
    host.drover("copy", "/data", target, env=env)
    assert target.read() == digests_of(simple())


@pytest.fixture
def secure_place(request):
    SECURE.protect("privacy")
    judge = Judge(SECURE)
    place = HdfsPlace(judge, SECURE)
    place.write({})
    place.tool("dfs", "-chown", "-R", "alice", place.parent)
    yield place
    judge.close()
    if not request.config.getoption("--keep-servers"):
        down("secure")


def test_it_logs_in_by_keytab_and_by_token_under_privacy(host, secure_place):
    """At this level a token's SASL needs RC4, and the host has no legacy provider of OpenSSL."""
    host.put("/etc/krb5.conf", log_in("alice")["KRB5_CONFIG"])
    env = {"HADOOP_CONF_DIR": host.put("/etc/hadoop", SECURE.conf)}
    host.drover("fetchdt", "--keytab", host.put("/etc/alice.keytab", keytab("alice")), "/tmp/tokens", env=env)
    host.drover("copy", "/data", secure_place, env={**env, "HADOOP_TOKEN_FILE_LOCATION": "/tmp/tokens"})
    assert secure_place.read() == digests_of(simple())


def test_it_brings_the_orc_helper(host):
    assert host.drover("orcfiledump", "-d", host.put("/orders.orc", ORC)).out.startswith(ORC_ROWS)


def test_lzo_is_left_out_but_taken_from_the_host(host):
    host.drover("copy", "--codec", "gzip", "/data", "/tmp/gz")
    assert gzip.decompress((host.root / "tmp/gz/a.gz").read_bytes()) == b"alpha"
    assert "without liblzo2" in host.drover("--version").out
    assert "install liblzo2" in host.drover("copy", "--codec", "lzo", "/data", "/tmp/lzo", code=None).err

    host.put("/lib64/liblzo2.so.2", run("cc", "-print-file-name=liblzo2.so.2").strip())
    run(need("ldconfig"), "-r", host.root, "-c", "compat", "/lib64")
    host.drover("copy", "--codec", "lzo", "/data", "/tmp/lzo")
    assert subprocess.check_output(["lzop", "-dc", host.root / "tmp/lzo/a.lzo"]) == b"alpha"


def test_it_has_the_licences_of_what_it_bundles(host):
    (notices,) = host.root.glob("opt/*/*/share/doc/drover/third-party")
    listed = [line.partition(":")[0] for line in (notices / "SOURCES").read_text().splitlines()]
    assert {"libc6", "libssl3", "orc"} <= set(listed)
    assert all((notices / name).stat().st_size > 100 for name in listed)
