"""Whether samples of a mixed table are valid, new, and hard to tell from real rows."""

import argparse
import csv
import gzip
import tempfile
from pathlib import Path

import numpy as np
from lightgbm import LGBMClassifier
from programs import BIN, print_header, print_row, run
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

Rows = list[list[float | str]]


def read_cells(path: Path, columns: list[str] | None = None) -> tuple[list[str], Rows]:
    def parse(cell: str) -> float | str:
        try:
            return float(cell)
        except ValueError:
            return cell

    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
        reader = csv.DictReader(file)
        names = columns or list(reader.fieldnames or [])
        return names, [[parse(row[name]) for name in names] for row in reader]


def valid_share(samples: Rows, training: Rows) -> float:
    """A valid cell is a known level, or a number with no more decimals or signs than the data's."""
    is_valid = np.ones(len(samples), dtype=bool)
    for drawn, known in zip(zip(*samples, strict=True), zip(*training, strict=True), strict=True):
        if isinstance(known[0], str):
            is_valid &= np.isin(drawn, known)
            continue
        x, real = np.array(drawn), np.array(known)
        decimals = next(d for d in range(16) if np.allclose(real, real.round(d), 1e-15, 1e-12))
        is_valid &= (x == x.round(decimals)) & ((x >= 0) | (real.min() < 0))
    return float(is_valid.mean())


def copied_share(rows: Rows, training: Rows) -> float:
    known = set(map(tuple, training))
    return float(np.mean([tuple(row) in known for row in rows]))


def as_numbers(rows: Rows) -> np.ndarray:
    """Each level becomes its place in the alphabet."""
    columns = [
        np.unique(cells, return_inverse=True)[1] if isinstance(cells[0], str) else np.array(cells)
        for cells in zip(*rows, strict=True)
    ]
    return np.column_stack(columns)


def auroc(samples: Rows, real: Rows, seed: int) -> float:
    areas = cross_val_score(
        LGBMClassifier(verbose=-1, n_jobs=1),
        as_numbers(samples + real),
        [0] * len(samples) + [1] * len(real),
        cv=StratifiedKFold(3, shuffle=True, random_state=seed),
        scoring="roc_auc",
    )
    return float(areas.mean())


def sequential_trees(training: Rows, count: int, seed: int) -> Rows:
    """Each cell is copied from a row in the same leaf of a tree on the columns before it."""
    random = np.random.default_rng(seed)
    x = as_numbers(training)
    donors = np.tile(random.integers(len(x), size=(count, 1)), x.shape[1])
    for j in range(1, x.shape[1]):
        kind = DecisionTreeClassifier if isinstance(training[0][j], str) else DecisionTreeRegressor
        tree = kind(min_samples_leaf=5, random_state=seed).fit(x[:, :j], x[:, j])
        leaves = tree.apply(x[:, :j])
        order = np.argsort(leaves)
        drawn = tree.apply(np.take_along_axis(x, donors, 0)[:, :j])
        first, end = np.searchsorted(leaves[order], [drawn, drawn + 1])
        donors[:, j] = order[random.integers(first, end)]
    return [[training[i][j] for j, i in enumerate(row)] for row in donors]


def usefulness(rows: Rows, real: Rows, target: int) -> float:
    """The AUROC on the real rows of a classifier that is trained on these."""
    x = as_numbers(rows + real)
    inputs, labels = np.delete(x, target, 1), x[:, target]
    classifier = LGBMClassifier(verbose=-1, n_jobs=1).fit(inputs[: len(rows)], labels[: len(rows)])
    chances = np.asarray(classifier.predict_proba(inputs[len(rows) :]))[:, 1]
    return float(roc_auc_score(labels[len(rows) :], chances))


def measure(train: Path, seed: int, labels: list[str], options: list[str]) -> list[float]:
    names, real = read_cells(train.with_name(train.name.replace(".train.", ".test.")))
    _, training = read_cells(train, names)
    with tempfile.TemporaryDirectory() as folder:
        model, drawn = Path(folder) / "model.pt", Path(folder) / "rows.csv"
        common = ("--seed", seed, "-q")
        run(BIN / "ergon", "train", train, "-o", model, *common, *options)
        run(BIN / "ergon", "sample", model, "-n", len(real), "-o", drawn, *common)
        _, samples = read_cells(drawn, names)
    target = next((names.index(label) for label in labels if label in names), None)
    return [
        auroc(samples, real, seed),
        auroc(sequential_trees(training, len(real), seed), real, seed),
        *(np.nan if target is None else usefulness(x, real, target) for x in (samples, training)),
        valid_share(samples, training),
        copied_share(samples, training),
        copied_share(real, training),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to ergon train.")
    parser.add_argument("data", type=Path, help="NAME.train.csv and NAME.test.csv, with no gaps")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--labels", nargs="*", default=[], help="two-class columns to predict")
    arguments, options = parser.parse_known_args()

    areas = ("AUROC", "Trees' AUROC", "Label from samples", "Label from real rows")
    print_header("Table", *areas, "Valid samples", "Samples that copy a row", "Test rows that do")
    means = []
    for train in sorted(arguments.data.glob("*.train.csv*")):
        runs = [measure(train, seed, arguments.labels, options) for seed in range(arguments.seeds)]
        means.append(figures := np.mean(runs, axis=0))
        print_row(
            train.name.partition(".")[0],
            *("" if np.isnan(area) else f"{area:.3f}" for area in figures[:4]),
            *(f"{share:.1%}" for share in figures[4:]),
        )
    print_row("Mean", *(f"{area:.3f}" for area in np.mean(means, axis=0)[:2]), *[""] * 5)


if __name__ == "__main__":
    main()
