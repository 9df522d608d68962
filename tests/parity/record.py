"""usage: python -m parity.record FILE.cases [REGEX]
Plays the cases whose names match (by default, the new ones) with the stock tools, and writes FILE.expected."""

import contextlib
import re
import sys
from pathlib import Path

from lab import hdfs, s3
from lab.judge import Stock
from parity.trial import parse, play, read_expected


def record(stock, steps):
    """Where the stock tool is wrong, its own result follows as comments."""
    seen, _ = play(stock, steps)
    reasons = [step.notes["right"][0].split(" ", 1)[1] for step in steps if "right" in step.notes]
    if not reasons:
        return seen
    return play(stock, steps, corrected=True)[0] + [f"# {line}" for line in [*reasons, "The stock tool gave:", *seen]]


def main(file, pattern=None):
    cases, expected = parse(Path(file)), read_expected(Path(file))
    for start in (hdfs.FIRST.up, hdfs.SECOND.up, s3.up):
        start()
    with contextlib.closing(Stock()) as stock:
        for name, steps in cases.items():
            if re.search(pattern, name) if pattern else name not in expected:
                expected[name] = record(stock, steps)
                parts = ("\n".join([f"== {name}", *expected[name], ""]) for name in cases if name in expected)
                Path(file).with_suffix(".expected").write_text("\n".join(parts), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
