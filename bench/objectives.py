"""Test likelihood and CPU time of each objective and sampler, after the same number of steps."""

import argparse
import json
import tempfile
from pathlib import Path

from programs import BIN, print_header, print_row, run, run_timed

CHOICES = [
    *(("--sampler", name) for name in ("mala", "hmc", "underdamped")),
    *(("--objective", name) for name in ("cd", "denoising", "sliced", "score-matching")),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", help="The path of NAME.train.csv and NAME.test.csv, up to NAME")
    parser.add_argument("--steps", type=int, default=600)
    arguments = parser.parse_args()
    train, test = (f"{arguments.table}.{part}.csv" for part in ("train", "test"))

    print_header("Option", "Test log-likelihood", "Gain over the base", "CPU seconds")
    for choice in CHOICES:
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder) / "model.pt"
            options = ["--base", "mixture", "--steps", arguments.steps, *choice, "--json", "-q"]
            output, seconds = run_timed(BIN / "ergon", "train", train, "-o", model, *options)
            scores = json.loads(run(BIN / "ergon", "eval", model, test, "--json", "-q"))
        gain = json.loads(output)["summary"]["gain"]["value"]
        likelihood = f"{scores['log_likelihood'] or float('nan'):.3f}"
        print_row(f"`{' '.join(choice)}`", likelihood, f"{gain:+.3f}", f"{seconds:.1f}")


if __name__ == "__main__":
    main()
