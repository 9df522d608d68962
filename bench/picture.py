"""Records a copy from HDFS to S3 on a terminal, and saves it as the README's moving picture."""

import os
import pty
import random
import re
import subprocess
import tempfile
import termios
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from xml.sax.saxutils import escape

from lab import s3
from lab.hdfs import FIRST
from lab.judge import Judge
from lab.places import HdfsPlace, s3_client
from lab.process import site, together
from measure import environment

ROOT = Path(__file__).resolve().parents[1]
PICTURE = ROOT / "docs/images/progress.svg"
COMMAND = "drover copy --bandwidth 100M hdfs://old/warehouse s3://backup/warehouse"
COLUMNS, CELL, PAUSE = 100, 8.4, 3

Frame = tuple[float, str]


def record(env: dict[str, str]) -> Iterator[Frame]:
    """Each state of the terminal's line, with its time."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, COLUMNS))
    started = time.monotonic()
    with subprocess.Popen([ROOT / "build/drover", *COMMAND.split()[1:]], env=env, stderr=theirs) as run:
        os.close(theirs)
        with suppress(OSError):  # how a terminal says that the other end has closed
            while written := os.read(ours, 1 << 16):
                for line in re.split(r"[\r\n]+", re.sub(r"\x1b\[[0-9;?]*\w", "", written.decode())):
                    if line:
                        yield time.monotonic() - started, line
    if run.returncode:
        raise RuntimeError(f"the copy exited {run.returncode}")


def line_of(words: str, y: int, colour: str, more: str = "", inside: str = "") -> str:
    place = f'x="16" y="{y}" textLength="{len(words) * CELL:.0f}"'
    return f'<text {place} fill="{colour}" {more}>{escape(words)}{inside}</text>'


def draw(frames: list[Frame]) -> str:
    """A viewer that does not animate shows the middle frame."""
    length, size = frames[-1][0] + PAUSE, f'width="{COLUMNS * CELL + 32:.0f}" height="76"'
    shapes = [f'<rect {size} rx="8" fill="#0d1117"/>', line_of(f"$ {COMMAND}", 31, "#7ee787")]
    for number, ((start, line), (end, _)) in enumerate(zip(frames, [*frames[1:], (length, "")], strict=True)):
        times = f'keyTimes="0;{start / length:.4f};{end / length:.4f}" dur="{length:.2f}s" repeatCount="indefinite"'
        animation = f'<animate attributeName="opacity" calcMode="discrete" values="0;1;0" {times}/>'
        shapes.append(line_of(line, 55, "#e6edf3", f'opacity="{int(number == len(frames) // 2)}"', animation))
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="monospace" font-size="14">'
    return "\n".join([head, *shapes, "</svg>\n"])


def main() -> None:
    together(FIRST.up, s3.up)
    generator, client = random.Random(1), s3_client()
    sizes = [64 << 20, *[256 << 10] * 60]
    with closing(Judge()) as judge, tempfile.TemporaryDirectory() as conf:
        source = HdfsPlace(judge, FIRST)
        source.path, source.url = "/warehouse", f"{FIRST.url}/warehouse"
        site(Path(conf, "hdfs-site.xml"), {"dfs.namenode.rpc-address.old": f"{FIRST.host}:{FIRST.port}"})
        client.create_bucket(Bucket="backup")
        try:
            for day in range(1, 8):
                source.write({f"dt={day}/part-{i}": generator.randbytes(size) for i, size in enumerate(sizes)})
            PICTURE.write_text(draw(list(record({**environment(), "HADOOP_CONF_DIR": conf}))))
        finally:
            judge("remove", source.url)
            for row in client.list_objects_v2(Bucket="backup").get("Contents", []):
                client.delete_object(Bucket="backup", Key=row["Key"])
            client.delete_bucket(Bucket="backup")


if __name__ == "__main__":
    main()
