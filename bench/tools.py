"""The command line with which each tool copies one directory to another."""

import getpass
import os
from collections.abc import Callable
from pathlib import Path

from lab import s3, yarn
from lab.hdfs import FIRST
from lab.places import HdfsPlace, Place, S3Place
from lab.software import Word, conda, java

DROVER = Path(os.environ.get("DROVER", Path(__file__).resolve().parents[1] / "build/drover"))
TRANSFERS, MAPS = "64", "4"

Tool = Callable[[Place, Place], list[Word]]


def drover(source: Place, destination: Place) -> list[Word]:
    return [DROVER, "copy", source.url, destination.url]


def drover_on_yarn(source: Place, destination: Place) -> list[Word]:
    return [DROVER, "distcp", "--yarn", "-m", MAPS, source.url, destination.url]


def rclone_remote(place: Place) -> str:
    if isinstance(place, HdfsPlace):
        return f":hdfs,namenode='127.0.0.1:{place.cluster.port}',username={getpass.getuser()}:{place.path}"
    if isinstance(place, S3Place):
        return f":s3,provider=Minio,env_auth,no_check_bucket,endpoint='{s3.ENDPOINT}':{s3.BUCKET}/{place.prefix}"
    return place.url


def rclone(source: Place, destination: Place) -> list[Word]:
    options = ["--config", os.devnull, "--transfers", TRANSFERS, "--checkers", TRANSFERS]
    return [conda("peers") / "rclone", "copy", *options, rclone_remote(source), rclone_remote(destination)]


def s5cmd(source: Place, destination: Place) -> list[Word]:
    options = ["--endpoint-url", s3.ENDPOINT, "--numworkers", TRANSFERS, "--log", "error"]
    pattern = "/*" if isinstance(source, S3Place) else "/"
    return [conda("peers") / "s5cmd", *options, "cp", source.url + pattern, destination.url + "/"]


def distcp(framework: str) -> Tool:
    def command(source: Place, destination: Place) -> list[Word]:
        settings = {
            "mapreduce.framework.name": framework,
            **s3.S3A_SETTINGS,
        }
        to_s3 = isinstance(destination, S3Place)
        # -direct is what Hadoop advises for object stores, and the default bandwidth would hold each map to 100 MB/s.
        options = ["-m", MAPS, "-bandwidth", "100000", *(["-direct"] if to_s3 else [])]
        return java(
            "org.apache.hadoop.tools.DistCp",
            *(f"-D{key}={value}" for key, value in settings.items()),
            *options,
            source.url,
            destination.url.replace("s3://", "s3a://"),
            jar_sets=["hadoop", "aws"],
            conf=[yarn.PLAIN.conf, FIRST.conf],
            heap="2g",
        )

    return command


TOOLS: dict[str, Tool] = {
    "drover": drover,
    "drover, YARN": drover_on_yarn,
    "rclone": rclone,
    "s5cmd": s5cmd,
    "DistCp, local": distcp("local"),
    "DistCp, YARN": distcp("yarn"),
}
