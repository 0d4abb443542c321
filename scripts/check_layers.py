"""Fails if a file includes a header from a folder that is not below its own."""

import re
import sys
from pathlib import Path

# From the top down, as in docs/architecture.md. Folders of one layer may not use each other.
LAYERS = [
    ["train", "python"],
    ["src/services"],
    ["src/report"],
    ["src/evaluation"],
    ["src/io"],
    ["src/inverse"],
    ["src/image", "src/graphical", "src/sequence"],
    ["src/rows"],
    ["src/legacy"],
    ["src/columns", "models"],
    ["src/training"],
    ["src/archive"],
    ["src/inference", "src/optimise", "src/scoring"],
    ["src/sampling"],
    ["src/density"],
    ["src/kernels", "src/export"],
    ["src/core"],
    ["include/ergon"],
]
MIXTURE = r"GaussianMixture|MixtureParameters|MixtureForm"
# What each folder may not say, and why.
FORBIDDEN = {
    "train": (r"dynamic_(pointer_)?cast|stored\(\)|stored_in", "reaches into a model"),
    "src/training": (MIXTURE, "names the mixture, and not a Density"),
    "src/inference": (MIXTURE, "names the mixture, and not a Density"),
    "src/sampling": (MIXTURE, "names the mixture, and not a Density"),
}


def faults(root: Path) -> list[str]:
    depths = {Path(folder).name: depth for depth, layer in enumerate(LAYERS) for folder in layer}
    found = [
        f"{folder} has no place among the layers"
        for folder in sorted((root / "src").iterdir())
        if folder.name not in depths
    ]
    for folder in (folder for layer in LAYERS for folder in layer):
        own = Path(folder).name
        for path in sorted((root / folder).rglob("*.[ch]pp")):
            text = path.read_text()
            for used in re.findall(r'^#include ["<](\w+)/', text, re.MULTILINE):
                if used != own and used in depths and depths[used] <= depths[own]:
                    found.append(f"{path} includes from {used}/, which is not below it")
            if folder in FORBIDDEN and re.search(FORBIDDEN[folder][0], text):
                found.append(f"{path} {FORBIDDEN[folder][1]}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parent.parent)) or None)
