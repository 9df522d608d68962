"""The Debian package, under dpkg in a scratch root that claims this machine's packages."""

import shutil

from package.tools import assert_is_complete, run


def test_it_installs_works_and_leaves_nothing_behind(home, tmp_path):
    (package,) = home.glob("drover_*.deb")
    root = tmp_path / "root"
    for folder in ("info", "updates"):
        (root / "var/lib/dpkg" / folder).mkdir(parents=True)
    for name in ("status", "info/format"):
        shutil.copy(f"/var/lib/dpkg/{name}", root / "var/lib/dpkg" / name)
    dpkg = ["dpkg", f"--root={root}", "--force-not-root,bad-path", "--no-triggers", f"--log={tmp_path}/log"]
    run(*dpkg, "--install", package)

    assert_is_complete(root / "usr", tmp_path)
    assert run(*dpkg, "--verify", "drover").count("??5") == 0
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert "libisal2" in depends and "libsasl2" not in depends and "lzo" not in depends
    assert run("pkg-config", "--modversion", root / "usr/lib/pkgconfig/drover.pc").strip() in package.name

    run(*dpkg, "--purge", "drover")
    assert [path for path in root.glob("usr/**/*") if not path.is_dir()] == []
