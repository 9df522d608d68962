"""--outputCodec gz against pigz -6, on one large file of log lines."""

import os
import random
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from lab.software import Word, need
from measure import Scoreboard, measure, summarize
from tools import DROVER

MIB = 1 << 20
SIZE = 1024 * MIB
AGENTS = ["Mozilla/5.0 (X11; Linux x86_64) Firefox/128.0", "curl/8.5.0", "okhttp/4.12.0", "python-requests/2.32.3"]
PAGES = ["/api/v2/orders", "/api/v2/users", "/static/app.js", "/search", "/cart/items", "/health"]


def write_log(path: Path, size: int) -> None:
    """An access log. It repeats after 16 MiB, which is far beyond what gzip can see."""
    draw, block, moment = random.Random(1), bytearray(), 0
    while len(block) < 16 * MIB:
        moment += draw.randrange(40)
        block += (
            f"2026-03-01T{moment // 3600000:02}:{moment // 60000 % 60:02}:{moment % 60000 / 1000:06.3f}Z INFO "
            f"10.2.{draw.randrange(8)}.{draw.randrange(256)} user={draw.randrange(50000)} "
            f'"GET {draw.choice(PAGES)}?id={draw.randrange(10**6)} HTTP/1.1" {draw.choice([200] * 8 + [304, 404])} '
            f'{draw.randrange(20000)} {draw.expovariate(0.05):.1f}ms "{draw.choice(AGENTS)}"\n'
        ).encode()
    with path.open("wb") as file:
        for _ in range(size // len(block) + 1):
            file.write(block)
        file.truncate(size)


def compress(board: Scoreboard, folder: Path, rounds: int, size: int = SIZE) -> None:
    source, ours, theirs = folder / "access.log", folder / "packed/access.log.gz", folder / "access.log.gz"
    cores = len(os.sched_getaffinity(0))
    write_log(source, size)
    places = ["--src", f"file://{source}", "--dest", f"file://{ours.parent}"]
    commands: dict[str, tuple[Path, list[Word]]] = {
        "drover": (ours, [DROVER, "jindo", "distcp", *places, "--outputCodec=gz"]),
        "pigz -6": (theirs, [need("pigz"), "-6", "-k", "-p", str(cores), source]),
    }
    board.begin(f"gzip: {size // MIB} MiB of log lines, on {cores} cores")
    costs = {}
    for name, (output, command) in commands.items():
        runs = []
        for _ in range(rounds):
            output.unlink(missing_ok=True)
            runs.append(measure(command))
        costs[name] = summarize(runs)
        board.row(name, costs[name])
    subprocess.run(["sh", "-c", 'pigz -dc "$0" | cmp - "$1"', ours, source], check=True)
    board.target("time against pigz", costs["drover"].wall / costs["pigz -6"].wall, 1 / 8)
    board.target("size against pigz", ours.stat().st_size / theirs.stat().st_size, 1.2)
    board.target("share of the cores left idle", 1 - costs["drover"].cpu / costs["drover"].wall / cores, 0.25)
    for path in (source, ours, theirs):
        path.unlink()


def cases(board: Scoreboard, folder: Path, rounds: int) -> Iterator[tuple[str, Callable[[], None]]]:
    yield "codec gzip", lambda: compress(board, folder, rounds)
