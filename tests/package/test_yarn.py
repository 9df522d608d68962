"""What goes to YARN's nodes when /proc/self/exe is not drover. The nodes are the stand-in's."""

import filecmp

from support.run import copy, submit
from support.trees import simple


def assert_ran(stand_in, program, source, target):
    shipped = stand_in.jobs[0] / "0.0/drover"
    assert filecmp.cmp(shipped / "drover", program, shallow=False)
    assert (shipped / "libcrypto.so.3").exists() and not (shipped / "sasl2").exists()
    assert set(stand_in.exits().values()) == {0}
    assert target.read() == source.read()


def test_the_tarball_ships_its_own_files(home, stand_in, filled, place):
    source, target = filled("hdfs", simple()), place("s3")
    (unpacked,) = (path for path in home.glob("drover-*") if path.is_dir())
    copy("--yarn", source, target, program=unpacked / "bin/drover", env=stand_in.env)
    assert_ran(stand_in, unpacked / "lib/drover/drover", source, target)


def test_the_library_ships_the_program_that_was_installed_with_it(prefix, example, stand_in, filled, place):
    source, target = filled("hdfs", simple()), place("s3")
    settings = {"source": source, "destination": target, "yarn": "true"}
    submit("copy", settings, program=example["program"], env={**example["env"], **stand_in.env})
    assert_ran(stand_in, prefix / "bin/drover", source, target)
