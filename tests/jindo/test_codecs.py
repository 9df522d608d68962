"""--outputCodec and copy --codec, judged by each format's own program and by Hadoop."""

import gzip
import re
import subprocess
import zlib

import pytest

from lab.places import digests_of
from support.jindo import arguments, contents, counters, errors, fetch, files, jindo, killed, log
from support.marks import long_except
from support.run import BUILD, copy, drover, environment
from support.trees import KIB, MIB, flipped, noise

PROGRAMS = {"gz": ("gzip", ".gz"), "lzo": ("lzop", ".lzo"), "zstd": ("zstd", ".zst"), "bzip2": ("bzip2", ".bz2")}
TEXT = log(700 * KIB)
SAMPLE = {"empty": b"", "one": b"x", "d/text": TEXT, "d/mixed": noise(300 * KIB) + TEXT * 3}


def through(data, *command):
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


@pytest.mark.parametrize("codec", PROGRAMS)
def test_each_program_reads_ours_and_we_read_its(filled, place, codec):
    program, suffix = PROGRAMS[codec]
    jindo(filled("local", SAMPLE), packed := place("local"), "--outputCodec", codec)
    assert {path: through(data, program, "-dc") for path, data in contents(packed).items()} == {
        path + suffix: data for path, data in SAMPLE.items()
    }
    theirs = {path + suffix: through(data, program, "-c") for path, data in SAMPLE.items()}
    theirs[f"twice{suffix}"] = theirs[f"d/text{suffix}"] * 2
    jindo(filled("local", theirs), plain := place("local"), "--outputCodec=none")
    assert plain.read() == digests_of({**SAMPLE, "twice": TEXT * 2})


@pytest.mark.parametrize(
    ("codec", "suffix"), [("gzip", ".gz"), ("SNAPPY", ".snappy"), ("lz4", ".lz4"), ("bzip2", ".bz2")]
)
def test_hadoop_reads_ours_and_we_read_hadoops(filled, place, judge, codec, suffix):
    tree = {"empty": b"", "text": TEXT}
    jindo(filled("local", tree), packed := place("hdfs"), "--outputCodec", codec)
    for path, data in tree.items():
        printed = packed.tool("dfs", "-text", f"{packed.path}/{path}{suffix}")
        assert re.sub(".* INFO (CodecPool|.*Factory): .*\n", "", printed) == data.decode()
    theirs, source = place("hdfs"), filled("local", SAMPLE)
    for path in SAMPLE:
        judge("compress", f"{theirs.url}/{path}{suffix}", local=source.path / path)
    jindo(theirs, plain := place("local"), "--outputCodec=none")
    assert plain.read() == digests_of(SAMPLE)


def test_one_codec_replaces_another_and_keep_changes_nothing(filled, place):
    packed = gzip.compress(TEXT)
    source = filled("local", {"a.gz": packed, "b.gzip": packed, "c.log": TEXT})
    jindo(source, kept := place("local"), "--outputCodec=keep")
    jindo(source, same := place("local"), "--outputCodec=gzip")
    jindo(source, other := place("local"), "--outputCodec=lzop")
    assert kept.read() == source.read()
    assert (sorted(files(same)), fetch(same, "a.gz")) == (["a.gz", "b.gz", "c.log.gz"], packed)
    assert {path: through(data, "lzop", "-dc") for path, data in contents(other).items()} == dict.fromkeys(
        ["a.lzo", "b.lzo", "c.log.lzo"], TEXT
    )


@pytest.mark.engine
@pytest.mark.parametrize("store", long_except(["local", "hdfs", "s3", "oss"], "hdfs", "s3"))
def test_a_stream_of_unknown_length_crosses_buffers_blocks_and_parts(filled, place, oss, store):
    tree = {str(size): noise(size) for size in (0, 512 * KIB, MIB, 5 * MIB, 10 * MIB, 10 * MIB + 1)}
    source, target = filled("local", {f"{path}.gz": gzip.compress(tree[path], 0) for path in tree}), place(store)
    copy("--codec=none", "--part-size=5M", "-D", "dfs.blocksize=1m", source, target, env=oss.env)
    assert (target.read(), target.litter()) == (digests_of(tree), [])


@pytest.mark.parametrize("store", long_except(["local", "hdfs", "s3", "oss"], "hdfs", "s3"))
def test_a_killed_compression_shows_nothing_and_is_cleared(filled, place, oss, store):
    source, target = filled("local", {"large": (data := noise(20 * MIB))}), place(store)
    killed(source, target, "--outputCodec=gz", at="written", env=oss.env)
    assert files(target) == {}
    jindo(source, target, "--outputCodec=gz", env=oss.env)
    assert (gzip.decompress(fetch(target, "large.gz")) == data, target.litter()) == (True, [])


@pytest.mark.parametrize("codec", ["none", "gz", "zstd"])
def test_a_damaged_or_cut_off_archive_fails_alone(filled, place, codec):
    bad = {"empty.gz": b"", "plain.gz": TEXT, "cut.snappy": b"\0\0\0\x09\0\0\0\x0b\x09"}
    for program, suffix in PROGRAMS.values():
        packed = through(TEXT, program, "-c")
        bad |= {f"cut-{program}{suffix}": packed[:-5], f"flipped-{program}{suffix}": flipped(packed)}
    source, target = filled("local", {**bad, "good.gz": gzip.compress(TEXT)}), place("s3")
    result = jindo(source, target, "--outputCodec", codec, "--deleteOnSuccess", code=1)
    assert sorted(path for _, path in result.events("error")) == sorted(
        path.partition(".")[0] + {"none": "", "gz": ".gz", "zstd": ".zst"}[codec] for path in bad
    )
    assert [path.partition(".")[0] for path in files(target)] == ["good"]
    assert (counters(result)["COPY_FAILED"], sorted(files(source)), target.litter()) == (len(bad), sorted(bad), [])


def test_a_zstd_window_beyond_the_budget_is_refused_by_name(filled, place):
    source = filled("local", {"a.zst": through(TEXT, "zstd", "--long=27", "-c")})
    assert "window above 32 MiB" in errors(jindo(source, place("local"), "--outputCodec=none", code=1))


def test_two_sources_of_one_name_are_refused_before_any_copy(filled, place):
    source = filled(
        "local", {"a": b"1", "a.gz": gzip.compress(b"2"), "b": b"3", "c.gz": gzip.compress(b""), "c/d": b""}
    )
    message = errors(jindo(source, target := place("local"), "--outputCodec=none", code=1))
    assert f"{source.url}/a and {source.url}/a.gz would both become" in message
    assert f"a directory and {source.url}/c.gz would both become" in message
    assert files(target) == {}


@pytest.mark.parametrize("store", long_except(["local", "s3"], "s3"))
def test_a_thousandfold_expansion_stays_within_the_budget(filled, place, tmp_path, store):
    packer = zlib.compressobj(9, wbits=31)
    packed = (packer.compress(bytes(32 * MIB)) + packer.flush()) * 8
    source, target = filled("local", {"zeros.gz": packed}), place(store)
    assert len(packed) * 1000 < 256 * MIB
    command = [BUILD / "drover", *arguments(source, target, "--outputCodec=none", "--memory=64M")]
    subprocess.run(["time", "-o", tmp_path / "peak", "-f", "%M", *command], env=environment(), check=True)
    assert target.read() == digests_of({"zeros": bytes(256 * MIB)})
    limit = 64 if BUILD.name == "build" else 250  # the sanitizers have their own needs
    assert int((tmp_path / "peak").read_text()) * KIB < limit * MIB


@pytest.mark.parametrize("said", [[], ["--outputCodec=gz"]])
def test_a_diff_is_right_after_a_change_of_codec(filled, place, tmp_path, said):
    source, target = filled("local", {"a": TEXT, "b": TEXT, "c.bz2": through(TEXT, "bzip2", "-c")}), place("s3")
    jindo(source, target, "--outputCodec=gz")
    assert counters(jindo(source, target, "--diff", *said, cwd=tmp_path))["SAME_FILES"] == 3
    source.write({"a": flipped(TEXT)})
    target.write({"b.gz": fetch(target, "b.gz")[:-1]})
    result = jindo(source, target, "--diff", *said, cwd=tmp_path, code=3)
    assert result.events("difference") == [("checksum", "a.gz" if said else "a"), ("checksum", "b.gz" if said else "b")]
    assert counters(jindo(source, target, "--update", "--outputCodec=gz"))["FILES_COPIED"] == 2
    jindo(source, target, "--diff", *said, cwd=tmp_path)


@pytest.mark.parametrize("store", ["local", "hdfs", "s3"])
def test_copy_skips_what_it_has_compressed(filled, place, store):
    source, target = filled("local", {"a": TEXT, "b": b"b", "left.tmp": b"", "hollow/": None}), place(store)
    command = ["--codec=gz", "--exclude=*.tmp", source, target]
    assert copy("--dry-run", *command).events("action") == [("copy", "a.gz"), ("copy", "b.gz"), ("mkdir", "hollow/")]
    assert copy(*command).summary["files_copied"] == 2
    source.write({"b": b"changed"})
    assert copy(*command).summary["files_copied"] == 1
    assert (sorted(target.read()), gzip.decompress(fetch(target, "b.gz"))) == (["a.gz", "b.gz", "hollow/"], b"changed")


def test_one_file_gets_the_suffix_or_the_name_it_is_given(filled, place):
    source, target = filled("local", {"a": TEXT}), place("local")
    drover("copy", "--codec=gz", f"{source.url}/a", f"{target.url}/")
    drover("copy", "--codec=gz", f"{source.url}/a", f"{target.url}/named.gz")
    assert {path: gzip.decompress(data) for path, data in contents(target).items()} == {"a.gz": TEXT, "named.gz": TEXT}
