"""The CPU time of training with no options, on tables of every shape."""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
from programs import BIN, print_header, print_row, run_timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to ergon train.")
    parser.add_argument("data", type=Path, help="NAME.npz, each with an array called train")
    arguments, options = parser.parse_known_args()

    print_header("Table", "Rows", "Columns", "Steps", "The network's gain", "CPU seconds")
    times = []
    for path in sorted(arguments.data.glob("*.npz")):
        rows = np.load(path)["train"]
        with tempfile.TemporaryDirectory() as folder:
            table, model = Path(folder) / "rows.npy", Path(folder) / "model.pt"
            np.save(table, rows)
            output, seconds = run_timed(
                BIN / "ergon", "train", table, "-o", model, "--json", "-q", *options
            )
        summary = json.loads(output)["summary"]
        gain = f"{summary['gain']['value']:.2f}"
        print_row(path.stem, *rows.shape, summary["steps"], gain, f"{seconds:.1f}")
        times.append(seconds)
    print_row("Median", "", "", "", "", f"{median(times):.1f}")


if __name__ == "__main__":
    main()
