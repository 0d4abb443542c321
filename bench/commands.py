"""Wall time of the commands that use a model. Each figure is of Ergon's whole process."""

import argparse
import pickle
import tempfile
from pathlib import Path

import numpy as np
from programs import (
    BIN,
    instruction_sets,
    measure,
    peer,
    print_header,
    print_row,
    read,
    run,
    spread,
)
from sklearn.mixture import GaussianMixture

ROUNDS = 3
ROWS = 1_000_000
WIDE_ROWS = 50_000
PREDICTED_ROWS = 100_000


def write_wide(folder: Path) -> None:
    """100 noisy, bent views of eight factors, in three clusters."""
    random = np.random.default_rng(0)
    clusters = random.integers(3, size=20_000 + WIDE_ROWS)
    factors = random.normal(size=(len(clusters), 8))
    sums = np.einsum("ni,nij->nj", factors, random.normal(size=(3, 8, 100))[clusters])
    rows = 3 * np.tanh(sums / 4) + clusters[:, None] + 0.3 * random.normal(size=sums.shape)
    training, test = np.split(rows, [20_000])
    np.save(folder / "wide.npy", training)
    np.save(folder / "whole.npy", test)
    np.save(folder / "gaps.npy", np.where(random.random(test.shape) < 0.1, np.nan, test))


def prepare(table: Path, folder: Path) -> None:
    ergon = BIN / "ergon"
    write_wide(folder)
    target = table.read_text().partition(",")[0]
    for data, name, *options in (
        (table, "narrow.pt", "--base", "mixture"),
        (table, "predictor.pt", "--target", target, "--steps", 1000),
        (folder / "wide.npy", "wide.pt"),
    ):
        run(ergon, "train", data, "-o", folder / str(name), "-q", *options)
    run(
        ergon,
        "sample",
        folder / "narrow.pt",
        "-n",
        PREDICTED_ROWS,
        "-o",
        folder / "some.parquet",
        "-q",
    )
    mixture = GaussianMixture(32, random_state=0).fit(read(table))
    (folder / "mixture.pickle").write_bytes(pickle.dumps(mixture))


def one_round(folder: Path, before: list[str]) -> dict[str, float]:
    def seconds(command: str, model: str, *options: object) -> float:
        return measure(*before, BIN / "ergon", command, folder / model, "-q", *options).seconds

    rows, out = folder / "rows.parquet", folder / "out.parquet"
    drawing = seconds("sample", "narrow.pt", "-n", ROWS, "-o", rows)
    scoring = seconds("eval", "narrow.pt", rows, "-o", out)
    theirs = measure(
        *before, *peer("torch", "mixture_scores.py"), folder / "mixture.pickle", rows, out
    )
    whole = seconds("eval", "wide.pt", folder / "whole.npy", "-o", out)
    return {
        "sample, thousand rows a second": ROWS / drawing / 1000,
        "eval, seconds": scoring,
        "eval, times scikit-learn": theirs.seconds / scoring,
        "The same, less Python's start": float(theirs.output) / scoring,
        "eval, two threads over one": scoring
        / seconds("eval", "narrow.pt", rows, "-o", out, "--threads", 2),
        "predict, thousand rows a second": PREDICTED_ROWS
        / 1000
        / seconds("predict", "predictor.pt", folder / "some.parquet", "-o", out),
        "Wide eval, seconds": whole,
        "With gaps, times as long": seconds("eval", "wide.pt", folder / "gaps.npy", "-o", out)
        / whole,
        "Wide report, seconds": seconds("report", "wide.pt", "-o", folder / "report.html"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="a CSV file of numbers, with a header")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        prepare(arguments.table, Path(folder))
        for name, before in instruction_sets().items():
            rounds = [one_round(Path(folder), before) for _ in range(arguments.rounds)]
            print_header(name, "")
            for figure in rounds[0]:
                print_row(figure, spread([one[figure] for one in rounds]))


if __name__ == "__main__":
    main()
