"""What the snapshot tests share."""

import signal

from support.run import drover

KILLED = -signal.SIGKILL


def sync(*args, **options):
    return drover("sync", "--json", *args, **options)


def diff(*args, **options):
    return drover("distcp", "--json", "-update", *args, **options)


def kill_at(point):
    name, _, passing = point.partition("@")
    return f"{name}=kill@{passing or 1}"


def contents(place):
    """An object store holds the state inside the target."""
    return {name: digest for name, digest in place.read().items() if not name.startswith(".drover/")}


def snapshots(stock, place):
    """None where snapshots are not allowed."""
    return stock("tree", place.cluster.url + place.parent)["data"].get("snapshots")


def rename(stock, place, *pairs):
    for old, new in pairs:
        stock("mv", f"{place.url}/{old}", to=f"{place.url}/{new}")


def swap(stock, place, one, other):
    rename(stock, place, (one, "aside"), (other, one), ("aside", other))
