"""Test likelihood and CPU time of `ergon train`, beside zuko's spline flow."""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import median

from programs import BIN, peer, print_header, print_row, run, run_timed


def train_and_test(train: Path, test: Path, options: list[str]) -> tuple[float, float, int]:
    """Return the test likelihood, the run's CPU seconds and its rollbacks."""
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.pt"
        output, seconds = run_timed(
            BIN / "ergon", "train", train, "-o", model, "--json", "-q", *options
        )
        result = json.loads(run(BIN / "ergon", "eval", model, test, "--json", "-q"))
    return result["log_likelihood"], seconds, json.loads(output)["summary"]["rollbacks"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to ergon train.")
    parser.add_argument("data", type=Path, help="a folder of NAME.train.csv and NAME.test.csv")
    parser.add_argument("--only", default="*", help="a pattern for NAME")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--no-flow", action="store_true")
    arguments, options = parser.parse_known_args()

    flow_columns = [] if arguments.no_flow else ["Flow", "Flow's CPU s", "Share of that"]
    print_header("Table", "Ergon (range)", "Rollbacks", "Most CPU s", *flow_columns)
    for train in sorted(arguments.data.glob(f"{arguments.only}.train.csv")):
        name = train.name.removesuffix(".train.csv")
        test = train.with_name(f"{name}.test.csv")
        runs = [
            train_and_test(train, test, [*options, "--seed", str(seed)])
            for seed in range(arguments.seeds)
        ]
        likelihoods, seconds, rollbacks = zip(*runs, strict=True)
        cells = [
            f"{median(likelihoods):.3f} ({min(likelihoods):.3f} to {max(likelihoods):.3f})",
            str(sum(rollbacks)),
            f"{max(seconds):.1f}",
        ]
        if not arguments.no_flow:
            flow = json.loads(run(*peer("torch", "spline_flow.py"), train, test))
            cells += [
                f"{flow['log_likelihood']:.3f}",
                f"{flow['cpu_seconds']:.1f}",
                f"{max(seconds) / flow['cpu_seconds']:.2f}",
            ]
        print_row(name, *cells)


if __name__ == "__main__":
    main()
