"""Fails if a file includes a header from a folder that is not below its own."""

import re
import sys
from pathlib import Path

# From the top down, as in docs/development.md.
LAYERS = [
    "train",
    "src/report",
    "src/io",
    "src/export",
    "src/learning",
    "src/inverse",
    "src/store",
    "src/inference",
    "models",
    "src/sampling",
    "src/chains",
    "src/graphs",
    "src/notation",
    "src/core",
    "include/ergon",
]


def faults(root: Path) -> list[str]:
    depths = {Path(folder).name: depth for depth, folder in enumerate(LAYERS)}
    found = [
        f"{folder} has no place among the layers"
        for folder in sorted((root / "src").iterdir())
        if folder.name not in depths
    ]
    for depth, folder in enumerate(LAYERS):
        for path in sorted((root / folder).rglob("*.[ch]pp")):
            for used in re.findall(r'^#include ["<](\w+)/', path.read_text(), re.MULTILINE):
                if depths.get(used, depth) < depth:
                    found.append(f"{path} includes from {used}/, which is above it")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parent.parent)) or None)
