"""Makes the Debian package and the self-contained tarball from a finished build."""

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

HERE = Path(__file__).resolve().parent
DOC = "share/doc/drover"
CONTROL = """Package: drover
Version: {version}
Architecture: {architecture}
Maintainer: {maintainer}
Installed-Size: {size}
Depends: {depends}
Recommends: ca-certificates, tzdata
Suggests: krb5-user, liblzo2-2
Section: admin
Priority: optional
Description: moves and backs up Hadoop data, and verifies every byte
 drover copies files, HBase tables and Hive tables between HDFS, object
 stores and local disk. It speaks each system's own protocol and needs no JVM.
 .
 The package includes libdrover and its header.
"""


def run(*words: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(words, cwd=cwd, capture_output=True, text=True, env={**os.environ, "LC_ALL": "C"})
    if done.returncode:
        raise SystemExit(f"{words[0]} failed:\n{done.stderr}")
    return done.stdout.strip()


def setting(build: Path, name: str) -> str:
    found = re.search(rf"^{name}:\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.M)
    return found[1] if found else ""


def add_notice(folder: Path, package: str, origin: str, texts: Iterable[Path]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "SOURCES").open("a") as sources:
        print(f"{package}: {origin}", file=sources)
    if not (folder / package).write_bytes(b"\n".join(text.read_bytes() for text in texts)):
        raise SystemExit(f"cannot find the licence of {origin}")


def add_orc_notices(build: Path, prefix: Path) -> None:
    """conda's records name the package of each library that the helper brought, and where its licence was unpacked."""
    shipped = {f"lib/{path.name}" for path in prefix.glob("**/drover/orc/*")}
    home = Path(setting(build, "ORC_LIBRARY")).parent.parent
    for record in (json.loads(path.read_text()) for path in sorted(home.glob("conda-meta/*.json"))):
        if shipped.intersection(record["files"]):
            texts = sorted(Path(record["extracted_package_dir"]).glob("info/licenses/**/*"))
            texts += [home / name for name in record["files"] if name.startswith("share/licenses/")]
            origin = f"conda-forge {record['name']} {record['version']} {record['build']}, {record['license']}"
            add_notice(prefix / DOC / "third-party", record["name"], origin, filter(Path.is_file, texts))


def add_debian_notices(files: Iterable[Path], prefix: Path) -> None:
    """dpkg may know a file of /usr/lib by its name under /lib."""
    names = {name for file in files for name in (str(file.resolve()), str(file.resolve()).removeprefix("/usr"))}
    listing = subprocess.run(["dpkg-query", "-S", *names], capture_output=True, text=True).stdout
    owners = {path: owner for owner, _, path in (line.partition(": ") for line in listing.splitlines())}
    folder = prefix / DOC / "third-party"
    for file in files:
        if not {str(file.resolve()), str(file.resolve()).removeprefix("/usr")} & owners.keys():
            raise SystemExit(f"no Debian package owns {file}, so its licence is unknown")
    for owner in sorted({owner for owner in owners.values() if " " not in owner}):
        package, origin = owner.partition(":")[0], "Debian source package ${source:Package} ${source:Version}"
        texts = [Path("/usr/share/doc", package, "copyright")]
        add_notice(folder, package, run("dpkg-query", "-W", "-f", origin, owner), texts)
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses", symlinks=True)


def install(build: Path, prefix: Path) -> None:
    run("cmake", "--install", build, "--prefix", prefix, "--strip")
    for runtime in prefix.glob("**/drover/orc/libstdc++.so.*.*"):
        run("strip", "--strip-debug", runtime)
    add_orc_notices(build, prefix)


def library_dependencies(work: Path, programs: Iterable[Path]) -> str:
    (work / "debian").mkdir()
    (work / "debian/control").write_text("Source: drover\n\nPackage: drover\nArchitecture: any\n")
    return run("dpkg-shlibdeps", "-O", *programs, cwd=work).partition("=")[2]


def make_deb(build: Path, work: Path, output: Path, version: str) -> Path:
    root, architecture = work / "root", run("dpkg", "--print-architecture")
    install(build, root / "usr")
    (root / "usr" / DOC / "LICENSE").rename(root / "usr" / DOC / "copyright")
    (root / "usr/share/zsh/site-functions").rename(root / "usr/share/zsh/vendor-completions")
    run("gzip", "-9nr", root / "usr/share/man")
    files = sorted(path.relative_to(root) for path in root.rglob("*") if path.is_file() and not path.is_symlink())
    control = CONTROL.format(
        version=version,
        architecture=architecture,
        maintainer=f"{os.getenv('DEBFULLNAME', 'drover')} <{os.getenv('DEBEMAIL', 'root@localhost')}>",
        size=sum((root / path).stat().st_size for path in files) // 1024,
        depends=library_dependencies(work, [root / "usr/bin/drover", *root.rglob("libdrover.so.*.*")]),
    )
    (root / "DEBIAN").mkdir()
    (root / "DEBIAN/control").write_text(control)
    (root / "DEBIAN/md5sums").write_text(run("md5sum", *files, cwd=root) + "\n")
    (root / "DEBIAN/shlibs").write_text(f"libdrover 0 drover (>= {version})\n")
    (root / "DEBIAN/triggers").write_text("activate-noawait ldconfig\n")
    package = output / f"drover_{version}_{architecture}.deb"
    run("dpkg-deb", "--root-owner-group", "-Zgzip", "-z6", "--build", root, package)
    return package


def make_tarball(build: Path, work: Path, output: Path, version: str) -> Path:
    """It has no libdrover, which has to share its host program's libc, and no liblzo2, which is under the GPL."""
    installed, prefix = work / "installed", work / f"drover-{version}-linux-{platform.machine()}"
    folder = prefix / "lib/drover"
    install(build, installed)
    for path in (prefix / "bin", folder):
        path.mkdir(parents=True)
    (installed / "share").rename(prefix / "share")
    files = {
        name: Path(path) for name, path in (line.split("\t") for line in run(build / "drover-portable").split("\n"))
    }
    del files["drover"]
    for name, path in {**files, "drover": installed / "bin/drover"}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(path, folder / name)
    for orc in list(installed.glob("**/drover/orc")):
        orc.rename(folder / "orc")
        (folder / "drover-orc").symlink_to("orc/drover-orc")
    shutil.copyfile(HERE / "launcher.sh", prefix / "bin/drover")
    (prefix / "bin/drover").chmod(0o755)
    add_debian_notices(files.values(), prefix)
    tarball = output / f"{prefix.name}.tar.gz"
    run("tar", "--owner=0", "--group=0", "--sort=name", "-czf", tarball, "-C", work, prefix.name)
    return tarball


def main() -> None:
    makers = {"deb": make_deb, "tarball": make_tarball}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("kind", choices=makers)
    parser.add_argument("output", type=Path, help="the folder for the result")
    options = parser.parse_args()

    os.umask(0o022)
    build, output = options.build.resolve(), options.output.resolve()
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as work:
        print(makers[options.kind](build, Path(work), output, setting(build, "CMAKE_PROJECT_VERSION")))


if __name__ == "__main__":
    main()
