"""Following the manual's page on installing makes all three kinds, which the tests then share."""

import os
import shutil

import pytest

from package.tools import run
from support import manual
from support.run import BUILD, ROOT


@pytest.fixture(scope="package")
def home(tmp_path_factory):
    """A user's home, in which the commands that build find the checkout's build done already."""
    folder = tmp_path_factory.mktemp("home")
    packages = {f"scripts/package {kind}": f"{ROOT}/scripts/package {kind} {folder}" for kind in ("deb", "tarball")}
    stand_ins = {
        **packages,
        "scripts/install-packages": ROOT / "scripts/install-packages",
        "-S .": f"-S {ROOT}",
        **{f"{option} build": f"{option} {BUILD}" for option in ("-B", "--build", "--install")},
        "~": folder,
    }
    manual.follow("docs/install.md", "package", folder, stand_ins, {"HOME": os.environ["HOME"]})
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="package")
def prefix(home):
    """What `cmake --install` made, moved elsewhere."""
    return (home / ".local").rename(home / "moved")


@pytest.fixture(scope="package")
def linking(prefix):
    return {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig", "LD_LIBRARY_PATH": prefix / "lib"}


@pytest.fixture(scope="package")
def example(prefix, linking, tmp_path_factory):
    """The options of a run of it. It is strict C99, as a user's program may be."""
    program = tmp_path_factory.mktemp("example") / "submit"
    flags = run("pkg-config", "--cflags", "--libs", "drover", env=linking).split()
    source = prefix / "share/doc/drover/examples/submit.c"
    run("cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", source, *flags, "-o", program)
    return {"program": program, "env": linking}
