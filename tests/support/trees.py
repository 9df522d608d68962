"""Sample contents."""

import random

KIB, MIB = 1 << 10, 1 << 20

AWKWARD_NAMES = [
    "two words",
    " space first",
    "space last ",
    "a+b",
    "100%",
    "%41%2F",
    "what?x=1&y=2#z",
    "star*[a]{b,c}",
    'it\'s "quoted" `too`',
    "<tag>&amp;",
    "back\\slash",
    "line\nbreak",
    "tab\there",
    "\x01control\x7f",
    "\x1b[31mescape",
    "数据文件😀",
    "-rf",
    ".hidden",
    "n" * 255,
    "长" * 85,
]

# Small parts and blocks, so that small files cross their boundaries.
SMALL_PARTS = ["--part-size", "5M", "-D", "dfs.blocksize=1m"]
PLAINTEXT = "-Ddrover.allow.plaintext=true"  # files may leave an encryption zone


def noise(size, seed=0):
    return random.Random(f"{seed} {size}").randbytes(size)


def flipped(data, at=None):
    at = len(data) // 2 if at is None else at
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def simple():
    return {"a": b"alpha", "empty": b"", "d/b": noise(70 * KIB), "d/e/c": b"gamma", "hollow/": None}


def around_boundaries():
    """Chunk, packet, buffer, block and part."""
    edges = [512, 64 * KIB, 256 * KIB, 512 * KIB, MIB, 5 * MIB, 10 * MIB]
    return {f"size/{size}": noise(size) for size in [0, 1, *(edge + step for edge in edges for step in (-1, 0, 1))]}


def awkward():
    return {
        **{f"files/{name}": name.encode() for name in AWKWARD_NAMES},
        **{f"directories/{name}/x": b"x" for name in AWKWARD_NAMES},
        **{f"hollow/{name}/": None for name in AWKWARD_NAMES[:-2]},  # MinIO adds a suffix to a marker's name
    }
