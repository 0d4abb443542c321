"""Predictors on generated data, whose true conditional density is known."""

import argparse
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from programs import BIN, print_header, print_row, run

Array = NDArray[np.float64]
Draw = Callable[[np.random.Generator, int], tuple[Array, Array]]
TEST_ROWS = 20000


def normal_density(y: Array, mean: Array, deviation: Array | float) -> Array:
    return np.asarray(np.exp(-(((y - mean) / deviation) ** 2) / 2) / deviation / np.sqrt(2 * np.pi))


def modes(random: np.random.Generator, count: int) -> tuple[Array, Array]:
    """Rows of two inputs and y, and their log-densities. One of three modes starts at an edge."""
    a, b = random.uniform(-1, 1, (2, count))
    edge, spread, share = np.sin(2 * a), 0.25 + 0.15 * b, 0.45 + 0.2 * a
    lots, noise = random.random(count), random.standard_normal(count)
    others = np.where(lots < (1 + share) / 2, b - 3 + spread * noise, 5 - a + 0.3 * noise)
    y = np.where(lots < share, edge + 2 * spread * random.exponential(size=count), others)
    density = share * (y >= edge) * np.exp(-np.abs(y - edge) / (2 * spread)) / (2 * spread)
    density += (1 - share) / 2 * (normal_density(y, b - 3, spread) + normal_density(y, 5 - a, 0.3))
    return np.column_stack([a, b, y]), np.log(density)


def pair(random: np.random.Generator, count: int) -> tuple[Array, Array]:
    """The same with two targets, of which the second bends with the first one's noise."""
    a, b = random.uniform(-1, 1, (2, count))
    noise = random.standard_normal(count)
    y, mean = a + noise / 2, b + noise + noise**2 / 2
    z = mean + 0.4 * random.standard_normal(count)
    density = normal_density(y, a, 0.5) * normal_density(z, mean, 0.4)
    return np.column_stack([a, b, y, z]), np.log(density)


def losses(draw: Draw, rows: int, seed: int, runs: list[list[str]]) -> list[float]:
    """The true test loss, and then that of a model for each list of options."""
    random = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as folder:
        train, test, model = (Path(folder) / name for name in ("train.csv", "test.csv", "model.pt"))
        for path, count in ((train, rows), (test, TEST_ROWS)):
            table, truth = draw(random, count)
            header = ",".join("abyz"[: table.shape[1]])
            np.savetxt(path, table, delimiter=",", header=header, comments="")
        found = [-float(truth.mean())]
        for options in runs:
            run(BIN / "ergon", "train", train, "-o", model, "--seed", seed, "-q", *options)
            scores = json.loads(run(BIN / "ergon", "eval", model, test, "--json", "-q"))
            found.append(-scores["log_likelihood"])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10000)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()

    def mean_losses(draw: Draw, targets: str, *others: list[str]) -> list[float]:
        runs = [["--target", targets], ["--target", targets, "--potential", "mixture"], *others]
        each = [losses(draw, arguments.rows, seed, runs) for seed in range(arguments.seeds)]
        return list(np.mean(each, axis=0))

    print_header("Data", "True loss", "Model's", "Base's alone", "Separate models'")
    print_row("Three modes", *(f"{loss:.3f}" for loss in mean_losses(modes, "y")), "")
    *joint, first, second = mean_losses(
        pair, "y,z", ["--target", "y", "--ignore", "z"], ["--target", "z", "--ignore", "y"]
    )
    print_row("Two targets", *(f"{loss:.3f}" for loss in [*joint, first + second]))


if __name__ == "__main__":
    main()
