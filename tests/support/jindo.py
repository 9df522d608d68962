"""What the tests of the Jindo dialect share."""

import gzip
import json
import random
import signal
import tempfile
from pathlib import Path

from lab.places import HdfsPlace, LocalPlace, S3Place
from support.run import drover


def url(place):
    """Unlike drover's own commands, this dialect looks for a bare path on fs.defaultFS."""
    text = str(getattr(place, "url", place))
    return f"file://{text}" if text.startswith("/") else text


def arguments(source, destination, *more):
    return ["jindo", "distcp", "--json", "--src", url(source), "--dest", url(destination), *more]


def jindo(source, destination, *more, **options):
    return drover(*arguments(source, destination, *more), **options)


def killed(source, destination, *more, at, **options):
    name, _, passing = at.partition("@")
    return jindo(source, destination, *more, at=f"{name}=kill@{passing or 1}", code=-signal.SIGKILL, **options)


def counters(result):
    return {name: value for name, value in result.summary["JindoDistcpCounter"].items() if value}


def errors(result):
    return "\n".join(line["message"] for line in result.lines if line["type"] == "error")


def files(place):
    """The digests of its files, but for drover's own."""
    return {path: digest for path, digest in place.read().items() if digest and ".drover" not in path}


def fetch(place, path):
    if isinstance(place, LocalPlace):
        return (place.path / path).read_bytes()
    if isinstance(place, S3Place):
        return place.client.get_object(**place.at(path))["Body"].read()
    if isinstance(place, HdfsPlace):
        with tempfile.TemporaryDirectory() as folder:
            place.tool("dfs", "-get", f"{place.path}/{path}", f"{folder}/file")
            return Path(folder, "file").read_bytes()
    return place.get(path)


def contents(place):
    return {path: fetch(place, path) for path in files(place)}


def manifest(directory, sizes):
    rows = ({"path": f"{directory}/{n}", "baseName": n, "srcDir": directory, "size": sizes[n]} for n in sizes)
    return "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows).encode()


def listed(packed):
    return [json.loads(line)["baseName"] for line in gzip.decompress(packed).splitlines()]


def log(size, seed=0):
    """Lines that differ from each other, and from those of any other seed."""
    draw = random.Random(seed).randrange
    lines = (f"{seed} {i} INFO GET /item/{draw(999)} took {draw(99)} ms\n" for i in range(size // 24 + 1))
    return "".join(lines).encode()[: size - 1] + b"\n" if size else b""
