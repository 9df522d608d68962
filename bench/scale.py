"""Memory and CPU as the number of files, and the size of one, grow."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from lab.hdfs import SECOND
from lab.judge import Judge
from lab.places import HdfsPlace, LocalPlace, S3Place, s3_client
from measure import Cost, Scoreboard, measure
from tools import DROVER

GIB = 1 << 30
MEMORY_LIMIT = 150


def make_files(root: Path, directories: int, files_each: int) -> None:
    """The directories are links to one, which drover follows, since a tmpfs has room for only so many inodes."""
    (root.parent / "files").mkdir(parents=True)
    root.mkdir()
    for i in range(files_each):
        os.mknod(f"{root.parent}/files/part-{i:07}-c000.snappy.parquet")
    for directory in range(directories):
        (root / f"dt={directory:05}").symlink_to("../files")


def count_files(root: Path) -> int:
    return sum(len(files) for _, _, files in os.walk(root))


def copy_many(board: Scoreboard, folder: Path, directories: int, files_each: int) -> Cost:
    """Empty files, so that the cost is that of listing, planning and publishing. The rerun lists both sides."""
    source, destination = LocalPlace(folder), LocalPlace(folder)
    total = directories * files_each
    make_files(source.path, directories, files_each)
    first = measure([DROVER, "copy", source.url, destination.url])
    again = measure([DROVER, "copy", "--delete", source.url, destination.url])
    if count_files(destination.path) != total:
        raise RuntimeError("the copy lacks files")
    board.row(f"{total:,} copied", first)
    board.row(f"{total:,} unchanged", again)
    board.target("MiB", max(first.memory, again.memory), MEMORY_LIMIT)
    subprocess.run(["rm", "-rf", source.parent, destination.parent], check=True)
    return Cost(first.wall + again.wall, first.cpu + again.cpu, max(first.memory, again.memory))


def many_files(board: Scoreboard, shapes: list[tuple[int, int]], title: str) -> None:
    """In memory, because a disk's file system would add a cost of its own that grows faster than the count."""
    board.begin(title)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        tenth, whole = (copy_many(board, Path(folder), *shape) for shape in shapes)
    board.target("CPU for ten times the files", whole.cpu / tenth.cpu, 12)


def huge_file(board: Scoreboard, folder: Path, judge: Judge) -> None:
    """Sparse but for a mark in each GiB, so that only the copies take space."""
    board.begin("One file of 20 GiB, with --memory 64M")
    source, hdfs, bucket = LocalPlace(folder), HdfsPlace(judge, SECOND, "/bench"), S3Place(s3_client())
    source.write({})
    with (source.path / "huge").open("wb") as file:
        for i in range(20):
            file.seek((i + 1) * GIB - 4096)
            file.write(os.urandom(4096))
    digests = source.read()
    for name, origin, destination in (("local to HDFS", source, hdfs), ("HDFS to S3", hdfs, bucket)):
        cost = measure([DROVER, "copy", "--memory", "64M", origin.url, destination.url])
        if destination.read() != digests:
            raise RuntimeError(f"{name} made a wrong copy")
        board.row(name, cost)
        board.target("MiB", cost.memory, 64)
    for place in (source, hdfs, bucket):
        place.remove()


def move_deep(board: Scoreboard) -> None:
    """Ten times the levels are ten times the files, each with a path ten times as long."""
    board.begin("copy --move of a chain of directories with a file in each, on tmpfs")
    costs = []
    for levels in (90, 900):
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
            directory = source = Path(folder, "source")
            for _ in range(levels):
                (directory := directory / "d").mkdir(parents=True)
                (directory / "f").write_bytes(b"x")
            costs.append(measure([DROVER, "copy", "--move", source, Path(folder, "copy")]))
            if not Path(folder, "copy", directory.relative_to(source), "f").exists() or any(source.iterdir()):
                raise RuntimeError("the move is not whole")
            subprocess.run(["rm", "-rf", Path(folder, "copy")], check=True)  # too deep for Python's recursion
        board.row(f"{levels} levels", costs[-1])
    board.target("wall time for a hundred times the paths' bytes", costs[1].wall / costs[0].wall, 100)


def cases(board: Scoreboard, folder: Path, judge: Judge) -> Sequence[tuple[str, Callable[[], None]]]:
    return [
        ("scale-tree", partial(many_files, board, [(200, 1000), (2000, 1000)], "Directories of 1,000 files, on tmpfs")),
        ("scale-directory", partial(many_files, board, [(1, 100_000), (1, 1_000_000)], "One directory, on tmpfs")),
        ("scale-depth", partial(move_deep, board)),
        ("scale-huge", partial(huge_file, board, folder, judge)),
    ]
