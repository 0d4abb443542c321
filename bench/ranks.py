"""Wall time and test likelihood of one table's training, on more threads and on more ranks."""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import median

from programs import BIN, ROOT, measure, print_header, print_row, run, spread

STEPS = 10000
SEEDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="NAME, for NAME.train.csv and NAME.test.csv")
    name = parser.parse_args().data

    def train(launcher: list[object], *options: object) -> tuple[float, float]:
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder) / "model.pt"
            command = [BIN / "ergon", "train", f"{name}.train.csv", "-o", model, "-q"]
            seconds = measure(*launcher, *command, "--base", "mixture", *options).seconds
            result = run(BIN / "ergon", "eval", model, f"{name}.test.csv", "--json", "-q")
        return seconds, json.loads(result)["log_likelihood"]

    mpirun = ROOT / "scripts" / "mpirun-local"
    runs: dict[str, list[tuple[float, float]]] = {
        "One rank": [],
        "Two ranks": [],
        "Two threads": [],
    }
    for seed in range(SEEDS):
        options = ["--steps", STEPS, "--seed", seed]
        runs["One rank"].append(train([], *options))
        runs["Two ranks"].append(train([mpirun, "-n", 2], *options))
        runs["Two threads"].append(train([], *options, "--threads", 2))

    print_header(f"{STEPS} steps", "Seconds", "Times one rank", "Test log-likelihood")
    for workers, results in runs.items():
        seconds, likelihoods = zip(*results, strict=True)
        ratios = [alone / s for (alone, _), s in zip(runs["One rank"], seconds, strict=True)]
        print_row(workers, f"{median(seconds):.1f}", spread(ratios), spread(likelihoods, 3))
    seconds_taken, likelihood = train([], "--threads", 2, "--time-limit", 600)
    print_row("Two threads, --time-limit 600", f"{seconds_taken:.1f}", "", f"{likelihood:.3f}")


if __name__ == "__main__":
    main()
