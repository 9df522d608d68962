"""Checks that each folder of src/ includes only the layers below its own."""

import re
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "src"

# From the bottom up. Folders of one layer do not include each other.
LAYERS = [
    "base",
    "checksum codec",
    "hadoop",
    "storage",
    "state",
    "yarn",
    "copy",
    "snapshot shell",
    "report backup",
    "distcp jindo orc",
    "table",
    "hbase hive notify",
    "schedule doctor",
    "job",
    "cli",
]
PUBLIC_HEADER_LAYER = "job"


def main() -> int:
    ranks = {folder: rank for rank, layer in enumerate(LAYERS) for folder in layer.split()}
    problems = []
    for path in sorted(SOURCE.rglob("*.[ch]")):
        folder = path.relative_to(SOURCE).parts[0]
        for header in re.findall(r'^#\s*include "([^"]+)"', path.read_text(), re.M):
            other = PUBLIC_HEADER_LAYER if header == "drover.h" else header.split("/")[0]
            if folder not in ranks or (other != folder and ranks.get(other, len(LAYERS)) >= ranks[folder]):
                problems.append(f"{path.relative_to(SOURCE.parent)} may not include {header}")
    print(*problems, sep="\n", end="\n" * bool(problems))
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
