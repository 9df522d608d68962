"""A large file goes to the disk while it arrives."""

from lab.software import need
from support.run import BUILD, copy, drover
from support.trees import MIB, noise

SIZE = 17 * MIB + 5


def test_a_large_file_takes_no_more_space_than_its_length(filled, place):
    bucket, local = filled("s3", {"f": noise(SIZE)}), place("local")
    copy(bucket, local)
    assert local.read() == bucket.read() and (local.path / "f").stat().st_blocks * 512 < SIZE + MIB


def test_a_failure_of_early_write_back_fails_the_file(filled, place, tmp_path):
    """The kernel reports a lost write once, so the final flush would not."""
    source, local = filled("local", {"f": noise(SIZE)}), place("local")
    fault = ["-f", "-o", tmp_path / "log", "-e", "trace=sync_file_range", "-e", "inject=sync_file_range:error=EIO"]
    env = {"ASAN_OPTIONS": "detect_leaks=0"}  # that check cannot run under strace
    run = drover(*fault, BUILD / "drover", "copy", source, local, program=need("strace"), env=env, code=1)
    assert ("Input/output error" in run.err, local.read(), local.litter()) == (True, {}, [])
