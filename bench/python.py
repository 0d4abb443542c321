"""The Python package's scoring of a million rows, beside the library's own time for them.

Run it with .env/python/bin/python.
"""

import argparse
import tempfile
import time
from pathlib import Path

import ergon
import numpy as np
import pandas as pd
from programs import BIN, print_header, print_row, run, spread

ROWS = 1_000_000
ROUNDS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="a CSV file of numbers, with a header")
    density = ergon.Density(random_state=0, steps=300).fit(pd.read_csv(parser.parse_args().table))
    rows = density.sample(ROWS)
    with tempfile.TemporaryDirectory() as folder:
        model, data = Path(folder) / "model.pt", Path(folder) / "rows.npy"
        density.save(model)
        np.save(data, rows.to_numpy())
        times, ratios = [], []
        for _ in range(ROUNDS):
            library = float(run(BIN / "ergon_bench", "log_prob", model, data))
            start = time.perf_counter()
            density.score_samples(rows)
            times.append(time.perf_counter() - start)
            ratios.append(times[-1] / library)
    print_header("score_samples, seconds", "Times Model::log_prob's")
    print_row(spread(times), spread(ratios))


if __name__ == "__main__":
    main()
