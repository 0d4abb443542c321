"""The posterior of the two-moons simulator, beside the sbi package's, each on one thread."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from programs import BIN, peer, print_header, print_row, run, run_timed
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

Array = NDArray[np.float64]


def observed_and_parameters(path: Path) -> tuple[Array, Array]:
    table = np.genfromtxt(path, delimiter=",", names=True)
    return (
        np.column_stack([table["x1"], table["x2"]]),
        np.column_stack([table["t1"], table["t2"]]),
    )


def two_sample_accuracy(observed: Array, reference: Array, draws: Array) -> float:
    """How well 50 neighbours tell the two apart, as a mean over the observations."""
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    each = []
    for one in np.unique(observed, axis=0):
        rows = (observed == one).all(1)
        both, labels = np.vstack([reference[rows], draws[rows]]), np.repeat([0, 1], rows.sum())
        each.append(cross_val_score(KNeighborsClassifier(50), both, labels, cv=folds).mean())
    return float(np.mean(each))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help="Simulations, with x1, x2, t1 and t2")
    parser.add_argument("reference", type=Path, help="Exact draws for a few observations")
    parser.add_argument("--alone", action="store_true", help="Leave the peer out")
    arguments, options = parser.parse_known_args()
    observed, reference = observed_and_parameters(arguments.reference)
    print_header("Model", "Two-sample accuracy", "The correction's gain", "CPU seconds")
    with tempfile.TemporaryDirectory() as name:
        folder, ergon = Path(name), BIN / "ergon"
        model, drawn = folder / "model.pt", folder / "drawn.csv"
        for label, own in (("Ergon", options), ("Its base alone", ["--potential", "mixture"])):
            job = [arguments.train, "--target", "t1,t2", "-o", model, "--threads", 1, *own]
            _, seconds = run_timed(ergon, "train", *job, "-q")
            gain = json.loads(run(ergon, "info", model, "--json"))["summary"]["gain"]["value"]
            run(ergon, "sample", model, arguments.reference, "-o", drawn, "-q")
            accuracy = two_sample_accuracy(observed, reference, observed_and_parameters(drawn)[1])
            print_row(label, f"{accuracy:.3f}", f"{gain:.2f}" if gain else "", f"{seconds:.0f}")
        if arguments.alone:
            return
        x, theta = observed_and_parameters(arguments.train)
        for stem, values in {"x": x, "theta": theta, "observed": observed}.items():
            np.save(folder / f"{stem}.npy", values)
        _, seconds = run_timed(*peer("sbi", "neural_posterior.py"), folder)
        accuracy = two_sample_accuracy(observed, reference, np.load(folder / "draws.npy"))
        print_row("sbi's spline flow", f"{accuracy:.3f}", "", f"{seconds:.0f}")


if __name__ == "__main__":
    main()
