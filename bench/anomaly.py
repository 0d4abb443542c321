"""How well the energy ranks anomalies, and how well p-values are calibrated on normal rows."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from programs import BIN, print_header, print_row, read, run
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to ergon train.")
    parser.add_argument("data", type=Path, help="NAME.train.csv, and NAME.test.csv labelled last")
    parser.add_argument("--seeds", type=int, default=3)
    arguments, options = parser.parse_known_args()

    print_header("Table", "AUROC (range)", "Normal rows with p < 0.05", "Isolation forest")
    means, pooled = [], []
    for train in sorted(arguments.data.glob("*.train.csv")):
        name = train.name.removesuffix(".train.csv")
        test = train.with_name(f"{name}.test.csv")
        table = read(test)
        areas, alarms = [], []
        for seed in range(arguments.seeds):
            with tempfile.TemporaryDirectory() as folder:
                model, rows = Path(folder) / "model.pt", Path(folder) / "rows.npy"
                run(BIN / "ergon", "train", train, "-o", model, "--seed", seed, "-q", *options)
                run(BIN / "ergon", "eval", model, test, "-o", rows, "-q")
                energies, _, p_values = np.load(rows).T
            areas.append(roc_auc_score(table[:, -1], energies))
            alarms.extend(p_values[table[:, -1] == 0] < 0.05)
        forest = IsolationForest(random_state=0).fit(read(train))
        print_row(
            name,
            f"{np.mean(areas):.3f} ({min(areas):.3f} to {max(areas):.3f})",
            f"{np.mean(alarms):.1%}",
            f"{roc_auc_score(table[:, -1], -forest.score_samples(table[:, :-1])):.3f}",
        )
        means.append(np.mean(areas))
        pooled.extend(alarms)
    print_row("All", f"{np.mean(means):.3f}", f"{np.mean(pooled):.1%}", "")


if __name__ == "__main__":
    main()
