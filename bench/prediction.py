"""Predictors beside NGBoost, LightGBM and logistic regression, each on one thread."""

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from ngboost import NGBRegressor
from programs import BIN, print_header, print_row, run, run_timed
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits


class Split:
    """A training and a test file. The peers get categories as indicators."""

    def __init__(self, train: Path, target: str, ignored: tuple[str, ...] = ()) -> None:
        self.train, self.test = train, train.with_name(train.name.replace(".train.", ".test."))
        self.name, self.target, self.ignored = train.name.split(".")[0], target, ignored
        tables = [pd.read_csv(path) for path in (self.train, self.test)]
        both = pd.concat(tables).drop(columns=list(ignored))
        inputs = pd.get_dummies(both.drop(columns=target)).to_numpy(float)
        self.x, self.test_x = np.split(inputs, [len(tables[0])])
        self.y, self.test_y = (table[target].to_numpy() for table in tables)

    def ergon(self, seeds: int) -> dict[str, float]:
        """The means of what eval gives, and of the whole process's CPU seconds in training."""
        runs: list[dict[str, Any]] = []
        for seed in range(seeds):
            with tempfile.TemporaryDirectory() as folder:
                model = Path(folder) / "model.pt"
                options = ["--target", self.target, "--seed", seed, "--threads", 1, "-q"]
                options += ["--ignore", ",".join(self.ignored)] if self.ignored else []
                _, seconds = run_timed(BIN / "ergon", "train", self.train, "-o", model, *options)
                scores = json.loads(run(BIN / "ergon", "eval", model, self.test, "--json", "-q"))
            runs.append({**scores, "seconds": seconds})
        keys = ("log_likelihood", "rmse", "mae", "coverage", "log_loss", "seconds")
        return {key: float(np.mean([one[key] for one in runs])) for key in keys if key in runs[0]}

    def ngboost(self) -> tuple[float, float]:
        """The test loss, and the CPU seconds of the fit alone."""
        order = np.random.default_rng(0).permutation(len(self.y))
        held, rest = np.split(order, [len(order) // 8])
        model = NGBRegressor(n_estimators=2000, learning_rate=0.03, verbose=False, random_state=0)
        start = time.process_time()
        model.fit(self.x[rest], self.y[rest], self.x[held], self.y[held], early_stopping_rounds=50)
        seconds = time.process_time() - start
        densities = model.pred_dist(self.test_x, model.best_val_loss_itr).logpdf(self.test_y)
        return -float(densities.mean()), seconds

    def lightgbm_errors(self) -> tuple[float, float]:
        model = LGBMRegressor(
            n_estimators=500, learning_rate=0.05, min_child_samples=5, n_jobs=1, verbose=-1
        )
        errors = model.fit(self.x, self.y).booster_.predict(self.test_x) - self.test_y
        return float(np.sqrt(np.mean(errors**2))), float(np.mean(np.abs(errors)))

    def log_losses(self) -> list[float]:
        logistic = make_pipeline(StandardScaler(), LogisticRegression())
        return [
            log_loss(self.test_y, model.fit(self.x, self.y).predict_proba(self.test_x))
            for model in (logistic, LGBMClassifier(n_jobs=1, verbose=-1))
        ]


def regression(folder: Path, seeds: int) -> None:
    print_header(
        "Table", "Loss", "NGBoost's", "Coverage", "RMSE", "LightGBM's", "Seconds", "NGBoost's"
    )
    ratios, coverages = [], []
    for train in sorted(folder.glob("*.train.csv*")):
        split = Split(train, "y")
        own, (loss, seconds), (rmse, _) = (
            split.ergon(seeds),
            split.ngboost(),
            split.lightgbm_errors(),
        )
        print_row(
            split.name,
            f"{-own['log_likelihood']:.2f}",
            f"{loss:.2f}",
            f"{own['coverage']:.1%}",
            f"{own['rmse']:.3g}",
            f"{rmse:.3g}",
            f"{own['seconds']:.1f}",
            f"{seconds:.1f}",
        )
        ratios.append(own["rmse"] / rmse)
        coverages.append(own["coverage"])
    print(f"\nMean coverage {np.mean(coverages):.1%}", end="; ")
    print(f"RMSE over LightGBM's, as a geometric mean, {np.exp(np.mean(np.log(ratios))):.2f}")


def mixed(folder: Path, seeds: int) -> None:
    print_header("Target", "Measure", "Ergon", "Logistic regression", "LightGBM")
    taxis = Split(folder / "taxis.train.csv", "fare", ("total",))
    errors = taxis.ergon(seeds)["mae"], taxis.lightgbm_errors()[1]
    print_row("taxis: fare, without total", "MAE", f"{errors[0]:.3f}", "", f"{errors[1]:.3f}")
    for name, target in (("titanic", "survived"), ("penguins", "species")):
        split = Split(folder / f"{name}.train.csv", target)
        losses = [split.ergon(seeds)["log_loss"], *split.log_losses()]
        print_row(f"{name}: {target}", "Log loss", *(f"{loss:.3f}" for loss in losses))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("regression", type=Path, help="NAME.train.csv.gz and its test, with a y")
    parser.add_argument("mixed", type=Path, help="The same for taxis, titanic and penguins")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        regression(arguments.regression, arguments.seeds)
        mixed(arguments.mixed, arguments.seeds)


if __name__ == "__main__":
    main()
