"""Predictors beside NGBoost, LightGBM and logistic regression, each on one thread."""

import argparse
import json
import tempfile
import time
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping
from ngboost import NGBRegressor
from numpy.typing import NDArray
from programs import BIN, print_header, print_row, run, run_timed
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

BUSINESS = {
    "adult": "income",
    "churn": "churn",
    "loans": "int_rate",
    "bikes": "cnt",
    "deliveries": "time_to_delivery",
}
LATER = {"houses": "SalePrice", "bikes": "cnt", "air": "pm2.5"}
PARTS_OF_A_TARGET = ("casual", "registered")


class Split:
    """A training and a test file."""

    def __init__(
        self, train: Path, target: str, ignored: tuple[str, ...] = (), test: str = "test"
    ) -> None:
        self.train, self.test = train, train.with_name(train.name.replace(".train.", f".{test}."))
        tables = [pd.read_csv(path).dropna(subset=target) for path in (self.train, self.test)]
        self.name, self.target = train.name.split(".")[0], target
        self.ignored = [name for name in (*ignored, *PARTS_OF_A_TARGET) if name in tables[0]]
        self.inputs = pd.concat(tables).drop(columns=[*self.ignored, target])
        self.y, self.test_y = (table[target].to_numpy() for table in tables)

    @cached_property
    def indicators(self) -> list[NDArray[np.float64]]:
        """The training and the test inputs, with a column for each level."""
        return np.split(pd.get_dummies(self.inputs).to_numpy(float), [len(self.y)])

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
                info = json.loads(run(BIN / "ergon", "info", model, "--json"))
            stated = info["summary"]["predictions"]["model"][0].get("rmse") or np.nan
            runs.append({**scores, "seconds": seconds, "stated": stated})
        keys = ("log_likelihood", "rmse", "mae", "coverage", "log_loss", "seconds", "stated")
        return {key: float(np.mean([one[key] for one in runs])) for key in keys if key in runs[0]}

    def ngboost(self) -> tuple[float, float]:
        """The test loss, and the CPU seconds of the fit alone."""
        order = np.random.default_rng(0).permutation(len(self.y))
        held, rest = np.split(order, [len(order) // 8])
        model = NGBRegressor(n_estimators=2000, learning_rate=0.03, verbose=False, random_state=0)
        x, test_x = self.indicators
        start = time.process_time()
        model.fit(x[rest], self.y[rest], x[held], self.y[held], early_stopping_rounds=50)
        seconds = time.process_time() - start
        densities = model.pred_dist(test_x, model.best_val_loss_itr).logpdf(self.test_y)
        return -float(densities.mean()), seconds

    def lightgbm_errors(self) -> tuple[float, float]:
        model = LGBMRegressor(
            n_estimators=500, learning_rate=0.05, min_child_samples=5, n_jobs=1, verbose=-1
        )
        x, test_x = self.indicators
        errors = model.fit(x, self.y).booster_.predict(test_x) - self.test_y
        return float(np.sqrt(np.mean(errors**2))), float(np.mean(np.abs(errors)))

    def stopped_lightgbm_error(self) -> float:
        """The RMSE, or for two classes the log loss, with its own handling of categories."""
        inputs = self.inputs.astype(
            dict.fromkeys(self.inputs.select_dtypes(exclude="number"), "category")
        )
        inputs.columns = [f"x{j}" for j in range(inputs.shape[1])]
        x, test_x = inputs.iloc[: len(self.y)], inputs.iloc[len(self.y) :]
        order = np.random.default_rng(0).permutation(len(self.y))
        held, rest = np.split(order, [len(order) // 8])
        has_classes = len(np.unique(self.y)) == 2
        kind = LGBMClassifier if has_classes else LGBMRegressor
        model = kind(n_estimators=5000, learning_rate=0.03, n_jobs=1, verbose=-1).fit(
            x.iloc[rest],
            self.y[rest],
            eval_set=[(x.iloc[held], self.y[held])],
            callbacks=[early_stopping(50, verbose=False)],
        )
        if has_classes:
            return float(log_loss(self.test_y, model.predict_proba(test_x)))
        return float(np.sqrt(np.mean((model.predict(test_x) - self.test_y) ** 2)))

    def log_losses(self) -> list[float]:
        x, test_x = self.indicators
        logistic = make_pipeline(StandardScaler(), LogisticRegression())
        return [
            log_loss(self.test_y, model.fit(x, self.y).predict_proba(test_x))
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


def beside_lightgbm(folder: Path, targets: dict[str, str], test: str, seeds: int) -> None:
    print_header("Table", "Error", "LightGBM's", "Ratio", "The verdict's RMSE", "Coverage", "Loss")
    for name, target in targets.items():
        split = Split(folder / f"{name}.train.csv.gz", target, test=test)
        own, theirs = split.ergon(seeds), split.stopped_lightgbm_error()
        error = own.get("rmse") or own["log_loss"]
        print_row(
            f"{name}: {target}",
            *(f"{value:.4g}" for value in (error, theirs)),
            f"{error / theirs:.2f}",
            *([f"{own['stated']:.4g}", f"{own['coverage']:.1%}"] if "rmse" in own else ["", ""]),
            f"{-own['log_likelihood']:.3f}",
        )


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
    parser.add_argument("data", type=Path, help="With regression, mixed, business and later")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        regression(arguments.data / "regression", arguments.seeds)
        mixed(arguments.data / "mixed", arguments.seeds)
        beside_lightgbm(arguments.data / "business", BUSINESS, "test", arguments.seeds)
        beside_lightgbm(arguments.data / "later", LATER, "later", arguments.seeds)


if __name__ == "__main__":
    main()
