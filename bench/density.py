"""Test likelihood and CPU time of `ergon train`, beside zuko's spline flow."""

import argparse
import json
import tempfile
from pathlib import Path

from matplotlib.figure import Figure
from programs import BIN, peer, print_header, print_row, run, run_timed, spread

Point = tuple[float, float]  # CPU seconds, and the test likelihood.
SEEDS = 3


def train_and_test(train: Path, test: Path, *options: object) -> Point:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.pt"
        _, seconds = run_timed(BIN / "ergon", "train", train, "-o", model, "-q", *options)
        result = json.loads(run(BIN / "ergon", "eval", model, test, "--json", "-q"))
    return seconds, result["log_likelihood"]


def plot(curves: dict[str, tuple[list[Point], list[Point]]], path: Path) -> None:
    figure = Figure(figsize=(2.6 * len(curves), 2.8), layout="constrained")
    for place, (name, (ours, theirs)) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(1, len(curves), place, xscale="log", xlabel="CPU seconds")
        axes.set_xlim(1, 1.2 * max(seconds for seconds, _ in theirs))
        axes.tick_params(which="minor", labelbottom=False)
        axes.set_title(name, parse_math=False)
        axes.plot(*zip(*sorted(ours), strict=True), "o-", label="Ergon")
        axes.plot(*zip(*theirs, strict=True), label="Spline flow")
    figure.axes[0].set_ylabel("Test log-likelihood")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of NAME.train.csv and NAME.test.csv")
    parser.add_argument("plot", type=Path, help="the picture to write")
    arguments = parser.parse_args()

    print_header(
        "Table", "Flow", "Flow, s", "Ergon", "Share of that", "With a limit", "Share of that"
    )
    curves = {}
    for train in sorted(arguments.data.glob("*.train.csv")):
        name = train.name.removesuffix(".train.csv")
        test = train.with_name(f"{name}.test.csv")
        flow = json.loads(run(*peer("torch", "spline_flow.py"), train, test))
        cells = [f"{flow['log_likelihood']:.3f}", f"{flow['cpu_seconds']:.0f}"]
        points = [train_and_test(train, test, "--steps", 0)]
        for options in ([], ["--time-limit", 0.03 * flow["cpu_seconds"]]):
            runs = [train_and_test(train, test, *options, "--seed", seed) for seed in range(SEEDS)]
            shares = [seconds / flow["cpu_seconds"] for seconds, _ in runs]
            cells += [spread([likelihood for _, likelihood in runs], 3), spread(shares, 3)]
            points.append(runs[0])
        curves[name] = (points, flow["curve"])
        print_row(name, *cells)
    plot(curves, arguments.plot)


if __name__ == "__main__":
    main()
