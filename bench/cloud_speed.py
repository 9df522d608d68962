"""Copies to and from the emulators of Azure and Google Cloud Storage, against rclone."""

import os
import random
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from lab import azurite, fake_gcs
from lab.bucket_place import BucketPlace
from lab.places import LocalPlace, Place, S3Place
from lab.process import down
from lab.software import Word, conda
from measure import Cost, Scoreboard, measure, summarize
from tools import TRANSFERS, drover

SETS = {"small": ("1,000 files of 4 KiB", 1000, 4096), "large": ("4 files of 64 MiB", 4, 64 << 20)}
VARIABLES = {
    "AZURE_STORAGE_SERVICE_ENDPOINT": azurite.ENDPOINT,
    "AZURE_STORAGE_KEY": azurite.KEY,
    "STORAGE_EMULATOR_HOST": fake_gcs.ENDPOINT,
}


def remote(place: Place) -> str:
    if isinstance(place, azurite.AzurePlace):
        login = f"account={azurite.ACCOUNT},key='{azurite.KEY}',endpoint='{azurite.ENDPOINT}/{azurite.ACCOUNT}'"
        return f":azureblob,{login},no_check_container:{azurite.CONTAINER}/{place.prefix}"
    if isinstance(place, fake_gcs.GcsPlace):
        login = f"anonymous,endpoint='{fake_gcs.ENDPOINT}/storage/v1/'"
        return f":gcs,{login},no_check_bucket,bucket_policy_only:{fake_gcs.BUCKET}/{place.prefix}"
    return place.url


def rclone(source: Place, destination: Place) -> list[Word]:
    options = ["--config", os.devnull, "--transfers", TRANSFERS, "--checkers", TRANSFERS]
    command: list[Word] = [conda("peers") / "rclone", "copy", *options, remote(source), remote(destination)]
    if isinstance(destination, LocalPlace):  # drover ends only once its files are on disk
        return ["sh", "-c", '"$@" && sync --file-system "$0"', destination.url, *command]
    return command


def compare(board: Scoreboard, title: str, source: Place, new_place: Callable[[], Place], rounds: int) -> None:
    def run(tool: Callable[[Place, Place], list[Word]]) -> Cost:
        cost = measure(tool(source, destination := new_place()), VARIABLES)
        if destination.read() != expected:
            raise RuntimeError(f"{tool.__name__} made a wrong copy in {title}")
        destination.remove()
        return cost

    expected = source.read()
    board.begin(title)
    turns = [(run(drover), run(rclone)) for _ in range(rounds)]
    ours, theirs = (summarize(costs) for costs in zip(*turns, strict=True))
    board.row("drover", ours)
    board.row("rclone", theirs)
    board.target("wall time / rclone", ours.wall / theirs.wall, 1)
    board.target("CPU time / rclone", ours.cpu / theirs.cpu, 1 / 2)


def both_ways(board: Scoreboard, folder: Path, rounds: int, server: str, data: str) -> None:
    def new_bucket() -> BucketPlace:
        if server == "azurite":
            return azurite.AzurePlace(azurite.azure_container())
        return fake_gcs.GcsPlace(fake_gcs.gcs_bucket())

    (azurite.up if server == "azurite" else fake_gcs.up)()
    title, count, size = SETS[data]
    generator, local = random.Random(1), LocalPlace(folder)
    local.write({f"part-{i:05}": generator.randbytes(size) for i in range(count)})
    compare(board, f"{title}, local to {server}", local, new_bucket, rounds)
    measure(drover(local, bucket := new_bucket()), VARIABLES)
    bucket.remove(S3Place.RECORD)  # which a peer would take for data
    compare(board, f"{title}, {server} to local", bucket, partial(LocalPlace, folder), rounds)
    local.remove()
    down(server)  # it holds all in memory


def cases(board: Scoreboard, folder: Path, rounds: int) -> Sequence[tuple[str, Callable[[], None]]]:
    return [
        (f"cloud-{data}-{server}", partial(both_ways, board, folder, rounds, server, data))
        for server in ("azurite", "fake-gcs")
        for data in SETS
    ]
