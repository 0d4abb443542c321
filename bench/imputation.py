"""Imputation of a fifth of the test cells, hidden at random, beside scikit-learn's imputers."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from programs import BIN, print_header, print_row, read, run
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of NAME.train.csv and NAME.test.csv")
    parser.add_argument("names", nargs="+")
    arguments = parser.parse_args()

    print_header("Table", "Ergon", "IterativeImputer", "KNNImputer", "90% intervals cover")
    for name in arguments.names:
        train = arguments.data / f"{name}.train.csv"
        known, truth = read(train), read(arguments.data / f"{name}.test.csv")
        hidden = np.random.default_rng(0).random(truth.shape) < 0.2
        holed = np.where(hidden, np.nan, truth)
        with tempfile.TemporaryDirectory() as folder:
            model, rows, out = (Path(folder) / file for file in ("m.pt", "rows.npy", "out.npy"))
            np.save(rows, holed)
            run(BIN / "ergon", "train", train, "-o", model, "-q")
            run(BIN / "ergon", "impute", model, rows, "-o", out, "-q")
            filled, ends = np.split(np.load(out), [truth.shape[1]], axis=1)

        mean, deviation = known.mean(0), known.std(0)
        estimates = [(filled - mean) / deviation] + [
            imputer.fit((known - mean) / deviation).transform((holed - mean) / deviation)
            for imputer in (IterativeImputer(max_iter=50, random_state=0), KNNImputer())
        ]
        errors = [(estimate - (truth - mean) / deviation)[hidden] for estimate in estimates]
        covered = (ends[:, 0::2] <= truth) & (truth <= ends[:, 1::2])
        print_row(
            name,
            *(f"{np.sqrt(np.mean(error**2)):.3f}" for error in errors),
            f"{covered[hidden].mean():.1%}",
        )


if __name__ == "__main__":
    main()
