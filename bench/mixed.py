"""Whether samples of a mixed table are valid, new, and hard to tell from real rows."""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np
from lightgbm import LGBMClassifier
from programs import BIN, print_header, print_row, run
from sklearn.model_selection import StratifiedKFold, cross_val_score

Rows = list[list[float | str]]


def read_cells(path: Path, columns: list[str] | None = None) -> tuple[list[str], Rows]:
    def parse(cell: str) -> float | str:
        try:
            return float(cell)
        except ValueError:
            return cell

    with path.open(newline="") as file:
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


def auroc(samples: Rows, real: Rows, seed: int) -> float:
    columns = [
        np.unique(cells, return_inverse=True)[1] if isinstance(cells[0], str) else np.array(cells)
        for cells in zip(*samples, *real, strict=True)
    ]
    areas = cross_val_score(
        LGBMClassifier(verbose=-1, n_jobs=1),
        np.column_stack(columns),
        [0] * len(samples) + [1] * len(real),
        cv=StratifiedKFold(3, shuffle=True, random_state=seed),
        scoring="roc_auc",
    )
    return float(areas.mean())


def measure(train: Path, test: Path, seed: int, options: list[str]) -> list[float]:
    names, real = read_cells(test)
    _, training = read_cells(train, names)
    with tempfile.TemporaryDirectory() as folder:
        model, drawn = Path(folder) / "model.pt", Path(folder) / "rows.csv"
        common = ("--seed", seed, "-q")
        run(BIN / "ergon", "train", train, "-o", model, *common, *options)
        run(BIN / "ergon", "sample", model, "-n", len(real), "-o", drawn, *common)
        _, samples = read_cells(drawn, names)
    return [
        auroc(samples, real, seed),
        valid_share(samples, training),
        copied_share(samples, training),
        copied_share(real, training),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to ergon train.")
    parser.add_argument("data", type=Path, help="NAME.train.csv and NAME.test.csv, with no gaps")
    parser.add_argument("--seeds", type=int, default=3)
    arguments, options = parser.parse_known_args()

    print_header("Table", "AUROC", "Valid samples", "Samples that copy a row", "Test rows that do")
    areas = []
    for train in sorted(arguments.data.glob("*.train.csv")):
        name = train.name.removesuffix(".train.csv")
        test = train.with_name(f"{name}.test.csv")
        runs = [measure(train, test, seed, options) for seed in range(arguments.seeds)]
        area, *shares = np.mean(runs, axis=0)
        print_row(name, f"{area:.3f}", *(f"{share:.1%}" for share in shares))
        areas.append(area)
    print_row("Mean", f"{np.mean(areas):.3f}", "", "", "")


if __name__ == "__main__":
    main()
