"""Local disk: links, special files, odd names, a full disk."""

import os
import resource
import subprocess

import pytest

from lab.places import digests_of
from support.run import BUILD, copy, environment
from support.trees import MIB, noise


def test_links_are_followed(filled, place):
    elsewhere, source, destination = (
        filled("local", {"f": b"data", "d/g": b"more"}),
        filled("local", {}),
        place("local"),
    )
    (source.path / "to-file").symlink_to(elsewhere.path / "f")
    (source.path / "to-directory").symlink_to(elsewhere.path / "d")
    copy(f"file://{source.path}", destination)
    assert destination.read() == digests_of({"to-file": b"data", "to-directory/g": b"more"})
    assert not (destination.path / "to-file").is_symlink()


def test_what_cannot_be_copied_is_reported_and_stops_deletes(filled, tmp_path):
    source, destination = (
        filled("local", {"a/ok": b"1", "b/": None}),
        filled("local", {"dangling": b"old", "extra": b"1"}),
    )
    (source.path / "dangling").symlink_to("nowhere")
    (source.path / "a/up").symlink_to("..")
    (source.path / "to-destination").symlink_to(destination.path)
    (source.path / "self").symlink_to("self")
    os.mkfifo(source.path / "b/pipe")
    result = copy("--delete", "--failed-list", tmp_path / "failed", source, destination, code=1)
    failed = ["a/up", "b/pipe", "dangling", "self", "to-destination"]
    assert (
        sorted((tmp_path / "failed").read_text().splitlines())
        == sorted(path for _, path in result.events("error"))
        == failed
    )
    assert "symbolic link to nothing" in result.err
    assert destination.read() == digests_of({"a/ok": b"1", "b/": None, "dangling": b"old", "extra": b"1"})


def test_nothing_is_written_or_deleted_through_a_link_in_the_destination(filled):
    outside, source, destination = (
        filled("local", {"f": b"safe"}),
        filled("local", {"d/f": b"1", "g": b"2"}),
        filled("local", {}),
    )
    for name, target in (("d", outside.path), ("g", outside.path / "f"), ("extra", outside.path)):
        (destination.path / name).symlink_to(target)
    assert "a link" in copy(source, destination, code=1).err
    copy("--delete", source, destination)
    assert destination.read() == source.read()
    assert outside.read() == digests_of({"f": b"safe"})


def test_a_name_that_is_not_utf8_is_copied_locally_and_refused_elsewhere(filled, place, tmp_path):
    source, destination = filled("local", {"ok": b"1", os.fsdecode(b"caf\xe9"): b"2"}), place("local")
    copy(source, destination)
    assert destination.read() == source.read()
    for store in ("hdfs", "s3"):
        result = copy("--failed-list", tmp_path / "failed", source, remote := place(store), code=1)
        assert "caf\\xe9" in result.err
        assert "only names in UTF-8" in result.err
        assert (tmp_path / "failed").read_text() == '"caf\\351"\n'
        assert remote.read() == digests_of({"ok": b"1"})


def test_relative_paths_go_up_through_links_as_the_kernel_does(filled, place):
    source, destination = filled("local", {"real/deep/": None, "real/f": b"right", "f": b"wrong"}), place("local")
    (source.path / "link").symlink_to("real/deep")
    copy("link/../f", f"{destination.url}/", cwd=source.path)
    assert destination.read() == digests_of({"f": b"right"})


@pytest.mark.one_process
def test_a_file_with_contents_but_no_length_is_not_copied_as_empty(place):
    assert "no length" in copy("/proc/self/status", f"{place('local').url}/", code=1).err


def test_few_descriptors_mean_fewer_workers(filled, place):
    source, destination = filled("local", {f"f{i}": b"1" for i in range(300)}), place("s3")
    copy(source, destination, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    assert destination.read() == source.read()


def test_a_full_disk_is_named_and_leaves_no_litter(filled, tmp_path):
    source = filled("local", {"big": noise(3 * MIB)})
    (tmp_path / "disk").mkdir()
    script = (
        'mount -t tmpfs -o size=1m none "$1" && "$2" copy "$3" "$1/to"; echo "exit $?"; cd "$1" && find . -mindepth 1'
    )
    command = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        script,
        "sh",
        tmp_path / "disk",
        BUILD / "drover",
        source.url,
    ]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert "No space left on device" in done.stderr
    assert done.stdout.split() == ["exit", "1", "./to"]
