"""The weights that a plain network learns for separate modes, by default and with tempering."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from programs import BIN, print_header, print_row, run, run_timed

ROWS, DRAWS, SPREAD, SEPARATION = 10000, 20000, 6.0, 12.0


def far_centres(count: int, dimension: int, random: np.random.Generator) -> NDArray[np.float64]:
    """Each is at least SEPARATION from the others."""
    while True:
        centres = random.normal(0, SPREAD * (2 if dimension < 4 else 1), (count, dimension))
        distances = np.linalg.norm(centres[:, None] - centres, axis=2)
        if distances[np.triu_indices(count, 1)].min() > SEPARATION:
            return centres


def worst_weight(dimension: int, seed: int, folder: Path, *options: str) -> list[object]:
    random = np.random.default_rng(seed)
    count = 3 + seed % 4
    centres = far_centres(count, dimension, random)
    weights = random.permutation(1.6 ** np.arange(count))
    weights /= weights.sum()
    modes = random.choice(count, ROWS, p=weights)
    widths = random.uniform(0.6, 1.2, (count, 1))
    data, model, draws = folder / "rows.npy", folder / "m.pt", folder / "draws.npy"
    np.save(data, centres[modes] + widths[modes] * random.normal(size=(ROWS, dimension)))

    training = ["--potential", "mlp", "--seed", seed, "--json", "-q", *options]
    output, seconds = run_timed(BIN / "ergon", "train", data, "-o", model, *training)
    run(BIN / "ergon", "sample", model, "-n", DRAWS, "-o", draws, "-q")
    nearest = np.linalg.norm(np.load(draws)[:, None] - centres, axis=2).argmin(1)
    error = np.abs(np.bincount(nearest, minlength=count) / DRAWS - weights).max()
    summary = json.loads(output)["summary"]
    second = summary["chains"].get("tempered_log_z", {"value": np.nan})["value"]
    gap = abs(second - summary["log_z"]["value"])
    return [count, f"{error:.3f}", f"{gap:.3f}", summary["chains"]["mixed"], f"{seconds:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samplers", nargs="+", default=["default", "tempered"])
    parser.add_argument("--dimensions", nargs="+", type=int, default=[2, 8])
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    arguments = parser.parse_args()
    print_header(
        "Sampler", "Columns", "Seed", "Modes", "Worst weight", "Gap in log Z", "Mixed", "Seconds"
    )
    with tempfile.TemporaryDirectory() as folder:
        for sampler in arguments.samplers:
            for dimension in arguments.dimensions:
                for seed in arguments.seeds:
                    options = [] if sampler == "default" else ["--sampler", sampler]
                    row = worst_weight(dimension, seed, Path(folder), *options)
                    print_row(sampler, dimension, seed, *row)


if __name__ == "__main__":
    main()
