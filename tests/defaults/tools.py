"""What the tests of safe defaults share."""

import stat

from lab.places import HdfsPlace

BOB = {"HADOOP_USER_NAME": "bob"}


def dfs(place, *commands):
    """Each command is the words of `hdfs dfs`, and last a path in the place."""
    for *words, path in commands:
        place.tool("dfs", *words, f"{place.path}/{path}".rstrip("/"))


def set_modes(place, wanted):
    for path, mode in wanted.items():
        if isinstance(place, HdfsPlace):
            dfs(place, ["-chmod", f"{mode:o}", path])
        else:
            (place.path / path).chmod(mode)


def all_modes(place):
    """Of all under the place's parent, drover's own files included."""
    if isinstance(place, HdfsPlace):
        return {name: row["mode"] & 0o7777 for name, row in place.stamps().items()}
    return {name: stat.S_IMODE(path.stat().st_mode) for name, path in place.walk(place.parent).items()}


def modes(place):
    """The root is ""."""
    return {
        name[5:]: mode for name, mode in all_modes(place).items() if name.startswith("data/") and ".drover" not in name
    }


def readable_by(place, bits):
    """The files that the group (0o070) or the others (0o007) can reach and read."""
    found = all_modes(place)

    def is_open(name):
        above = [name[: i + 1] for i, character in enumerate(name) if character == "/"]
        return found[name] & bits & 0o444 and all(found[each] & bits & 0o111 for each in above)

    return sorted(name for name in found if not name.endswith("/") and is_open(name))


def attributes(stock, place):
    """Of the root, which is "data", and all in it."""
    rows = stock("tree", place.cluster.url + place.parent)
    return {
        name: {key: value for key, value in row.items() if key not in ("id", "snapshots")} for name, row in rows.items()
    }
