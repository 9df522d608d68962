"""HBase export, import and backups, against the stock tools with four local maps."""

import json
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lab import s3
from lab.hbase import BENCH, TOOLS, HBaseJudge
from lab.places import S3Place, s3_client
from lab.process import down
from lab.software import Word
from measure import Cost, Scoreboard, environment, far, measure, summarize
from tools import DROVER

ROWS, VALUE_SIZE, REGIONS = 500_000, 1024, 4
FAR_ROWS = 400_000
ROUNDS = 3
MEMORY_LIMIT = 256
CLUSTER = {"HBASE_CONF_DIR": str(BENCH.conf)}

Tool = Callable[[str, str, str], Cost]


def drover(command: str, *args: Word) -> Cost:
    return measure([DROVER, "hbase", command, *args], CLUSTER)


def stock(command: str, *args: Word) -> Cost:
    return measure(BENCH.java(f"{TOOLS}.{command.title()}", *args, heap="2g"))


@dataclass
class Lab:
    board: Scoreboard
    folder: Path
    judge: HBaseJudge
    rows: int
    regions: int = REGIONS
    digest: object = None  # the source's, once it is known

    def create(self, table: str) -> None:
        splits = [f"row{self.rows * i // self.regions:08}" for i in range(1, self.regions)]
        self.judge("create", table, families={"f": {}}, splits=splits, settings={"SPLIT_ENABLED": "false"})

    def fill(self) -> None:
        """The values are random, so they do not compress."""
        self.create("source")
        self.judge("fill", "source", rows=self.rows, size=VALUE_SIZE)
        self.judge("flush_regions", "source")
        self.digest = None

    def expect_copy(self, table: str) -> None:
        self.digest = self.digest or self.judge("scan", "source", brief=True)
        if self.judge("scan", table, brief=True) != self.digest:
            raise RuntimeError(f"{table} is a wrong copy")
        self.judge("drop", table)

    def export(self, tool: Tool) -> Cost:
        shutil.rmtree(self.folder / "export", ignore_errors=True)
        return tool("export", "source", f"file://{self.folder}/export")

    def load(self, tool: Tool) -> Cost:
        self.create("copy")
        cost = tool("import", "copy", f"file://{self.folder}/export")
        self.expect_copy("copy")
        return cost

    def within_memory(self, name: str, cost: Cost) -> None:
        self.board.row(name, cost)
        self.board.target("MiB", cost.memory, MEMORY_LIMIT)


@contextmanager
def filled(board: Scoreboard, folder: Path, rows: int) -> Iterator[Lab]:
    """A server of its own, with HBase's default settings."""
    BENCH.up()
    try:
        with closing(HBaseJudge(BENCH)) as judge:
            lab = Lab(board, folder / "hbase", judge, rows)
            lab.fill()
            yield lab
    finally:
        down(BENCH.name)
        for path in (BENCH.home, folder / "hbase"):
            shutil.rmtree(path, ignore_errors=True)


def race(lab: Lab, title: str, run: Callable[[Tool], Cost]) -> None:
    """The tools take turns, after a run that warms the server."""
    lab.board.begin(f"HBase {title}, {lab.rows:,} rows of 1 KiB in {REGIONS} regions")
    run(drover)
    rounds = [(run(stock), run(drover)) for _ in range(ROUNDS)]
    theirs, ours = (summarize(costs) for costs in zip(*rounds, strict=True))
    lab.board.row("stock", theirs)
    lab.within_memory("drover", ours)
    lab.board.target("wall time, of stock's", ours.wall / theirs.wall, 1 / 2)
    lab.board.target("client CPU, of stock's", ours.cpu / theirs.cpu, 1 / 5)


def backups(lab: Lab) -> None:
    lab.board.begin(f"HBase backups, {lab.rows:,} rows of 1 KiB")
    place = lab.folder / "backups"
    lab.within_memory("full", drover("backup", "source", "--to", place))
    lab.judge("fill", "source", rows=lab.rows, size=VALUE_SIZE, step=100, seed=1)
    lab.digest = None
    lab.within_memory("1 % changed", drover("backup", "source", "--to", place))
    listing = subprocess.check_output([DROVER, "hbase", "list", "--json", place], env=environment())
    chain = [place / "default/source" / json.loads(line)["id"] for line in listing.splitlines()[:-1]]
    full, incremental = (sum(path.stat().st_size for path in each.iterdir()) for each in chain)
    lab.board.target("bytes, of the full backup's", incremental / full, 0.03)
    lab.within_memory("restore and check", drover("restore", "source", "--from", place, "--as", "restored"))
    lab.expect_copy("restored")
    shutil.rmtree(place)


def speed(board: Scoreboard, folder: Path) -> None:
    with filled(board, folder, ROWS) as lab:
        race(lab, "export", lab.export)
        race(lab, "import", lab.load)
        backups(lab)


def scale(board: Scoreboard, folder: Path) -> None:
    with filled(board, folder, 10 * ROWS) as lab:
        backups(lab)
        board.begin(f"HBase export and import, {lab.rows:,} rows of 1 KiB")
        lab.within_memory("export", lab.export(drover))
        lab.within_memory("import", lab.load(drover))


def there_and_back(lab: Lab, link: Sequence[Word]) -> tuple[Cost, Cost]:
    """A full backup to S3, and its restore."""
    place = S3Place(s3_client())
    backup = measure([*link, DROVER, "hbase", "backup", "source", "--to", place.url], CLUSTER)
    restore = measure([*link, DROVER, "hbase", "restore", "source", "--from", place.url, "--as", "restored"], CLUSTER)
    lab.expect_copy("restored")
    place.remove()
    return backup, restore


def over_links(lab: Lab, round_trips: Sequence[int]) -> None:
    lab.board.begin(f"HBase backups over a long link, {lab.rows:,} rows of 1 KiB in {lab.regions} region(s)")
    near = there_and_back(lab, [])
    lab.board.row("backup", near[0])
    lab.board.row("restore", near[1])
    for milliseconds in round_trips:
        for side, low, high in (("HBase", BENCH.port, BENCH.server_ports[-1]), ("S3", s3.PORT, s3.PORT)):
            costs = there_and_back(lab, far(milliseconds, low, high))
            for command, cost, loopback in zip(("backup", "restore"), costs, near, strict=True):
                name = f"{command}, {side} {milliseconds} ms"
                lab.board.row(name, cost)
                lab.board.target(f"{name}: MiB", cost.memory, 128)
                if milliseconds == 40:
                    lab.board.target(f"{name}: wall time, of loopback's", cost.wall / loopback.wall, 2)
                else:
                    print(f"  {name}: wall time, of loopback's: {cost.wall / loopback.wall:.3f} (no target)")


def long_links(board: Scoreboard, folder: Path) -> None:
    with filled(board, folder, FAR_ROWS) as lab:
        there_and_back(lab, [])  # warms the server
        over_links(lab, [40, 150])
        lab.judge("drop", "source")
        lab.regions = 1
        lab.fill()
        over_links(lab, [40])


def cases(board: Scoreboard, folder: Path) -> Sequence[tuple[str, Callable[[], None]]]:
    runs = {"hbase-speed": speed, "hbase-far": long_links, "hbase-scale": scale}
    return [(name, partial(run, board, folder)) for name, run in runs.items()]
