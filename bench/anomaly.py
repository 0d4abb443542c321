"""How well the anomaly score ranks faults, beside PyOD's detectors, and its false alarms."""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from programs import BIN, print_header, print_row, run
from pyod.models.ecod import ECOD
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from pyod.models.lof import LOF
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

Array = NDArray[np.float64]

PEERS = {
    "Five neighbours": lambda: KNN(method="mean"),
    "LOF": LOF,
    "Isolation forest": lambda: IForest(random_state=0),
    "ECOD": ECOD,
}


def evaluate(train: Array, test: Array, options: list[str]) -> Array:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "train.npy", train)
        np.save(folder / "test.npy", test)
        run(BIN / "ergon", "train", folder / "train.npy", "-o", folder / "m.pt", "-q", *options)
        run(
            BIN / "ergon",
            "eval",
            folder / "m.pt",
            folder / "test.npy",
            "-o",
            folder / "o.npy",
            "-q",
        )
        rows: Array = np.load(folder / "o.npy")
    return rows


def contaminate(train: Array, test: Array, faults: Array, share: float) -> tuple[Array, ...]:
    """Moves faults from the test rows to the training rows, but no more than half of them."""
    random = np.random.default_rng(0)
    count = min(int(faults.sum()) // 2, round(share * len(train)))
    moved = random.permutation(np.flatnonzero(faults))[:count]
    mixed = random.permutation(np.vstack([train, test[moved]])) if count else train
    return mixed, np.delete(test, moved, 0), np.delete(faults, moved)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to ergon train.")
    parser.add_argument("tables", type=Path, nargs="+", help=".npz with train, test and label")
    parser.add_argument("--faults", type=float, default=0, help="their share of the training rows")
    arguments, options = parser.parse_known_args()
    warnings.simplefilter("ignore")

    print_header("Table", "anomaly", "energy", *PEERS, "Normal rows over 2", "With p < 0.05")
    results = []
    for table in arguments.tables:
        data = np.load(table)
        train, test, faults = contaminate(
            data["train"], data["test"], data["label"], arguments.faults
        )
        energies, _, p_values, anomalies = evaluate(train, test, options).T
        scale = StandardScaler().fit(train).transform
        others = [
            peer().fit(scale(train)).decision_function(scale(test)) for peer in PEERS.values()
        ]
        areas = [roc_auc_score(faults, scores) for scores in (anomalies, energies, *others)]
        shares = [np.mean(anomalies[faults == 0] > 2), np.mean(p_values[faults == 0] < 0.05)]
        results.append(areas + shares)
        print_row(table.stem, *(f"{a:.3f}" for a in areas), *(f"{s:.1%}" for s in shares))
    means = np.mean(results, axis=0)
    print_row("Mean", *(f"{a:.3f}" for a in means[:-2]), *(f"{s:.1%}" for s in means[-2:]))


if __name__ == "__main__":
    main()
