"""The best of scikit-learn's Gaussian mixtures. Each size gets all of the CPU seconds."""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

ITERATIONS = 30
PILOT_ROWS = 20000


def fit(rows: NDArray[np.float32], size: int, iterations: int) -> tuple[GaussianMixture, float]:
    # The default floor under the variances is as large as the dequantising noise.
    mixture = GaussianMixture(
        size, max_iter=iterations, reg_covar=1e-7, init_params="random", random_state=0
    )
    start = time.process_time()
    return mixture.fit(rows), time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help=".npy, shuffled")
    parser.add_argument("test", type=Path)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--sizes", type=int, nargs="+", default=[16, 32, 64])
    arguments = parser.parse_args()
    threadpool_limits(1)
    warnings.simplefilter("ignore", ConvergenceWarning)
    validation, rows = np.split(np.load(arguments.train), [PILOT_ROWS])

    fits = []
    for size in arguments.sizes:
        # Starting and finishing cost about one iteration more.
        seconds_a_row = fit(rows[:PILOT_ROWS], size, 4)[1] / 5 / PILOT_ROWS
        count = min(len(rows), int(arguments.seconds / seconds_a_row / (ITERATIONS + 1)))
        mixture, seconds = fit(rows[:count], size, ITERATIONS)
        fits.append((mixture.score(validation), size, count, seconds, mixture))
    _, size, count, seconds, mixture = max(fits)
    result = {
        "log_likelihood": float(mixture.score(np.load(arguments.test))),
        "cpu_seconds": seconds,
        "chosen": f"{size} components, {count} rows",
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
