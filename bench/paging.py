"""Episodes against labelled incidents: the Numenta benchmark, and application servers."""

import argparse
import csv
import gzip
import json
import math
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from programs import BIN, print_header, print_row, run

RATES = [0.1, 0.03, 0.01, 0.003, 0.001, 0.0001]
TRAINING_SHARE = 0.15
MOST_TRAINING_ROWS = 750
FALSE_COST = 0.11
HALVES = ["Designed on", "Held back"]


def sigmoid(place: float) -> float:
    return 2 / (1 + math.exp(min(5 * place, 50))) - 1


def numenta_points(incidents: NDArray[np.int_], detections: NDArray[np.int_]) -> tuple[float, int]:
    """Under the benchmark's standard profile. Also gives the number of windows."""
    windows = [np.flatnonzero(incidents == k)[[0, -1]] for k in np.unique(incidents[incidents > 0])]
    points = 0.0
    for first, last in windows:
        inside = detections[(detections >= first) & (detections <= last)]
        place = (inside[0] - last - 1) / (last - first + 1) if len(inside) else None
        points += -1 if place is None else sigmoid(place) / sigmoid(-1)
    for row in detections[incidents[detections] == 0]:
        earlier = [(row - last) / (last - first + 1) for first, last in windows if last < row]
        points += FALSE_COST * (sigmoid(earlier[-1]) if earlier else -1)
    return points, len(windows)


def numenta_file(log: Path, folder: Path) -> NDArray[np.float64]:
    """The points and the windows at each rate."""
    header, *lines = gzip.decompress(log.read_bytes()).decode().splitlines(keepends=True)
    count = min(MOST_TRAINING_ROWS, int(TRAINING_SHARE * len(lines)))
    earlier, later, model, rows = (folder / name for name in ("a.csv", "b.csv", "m.pt", "r.csv"))
    earlier.write_text("".join([header, *lines[:count]]))
    later.write_text("".join([header, *lines[count:]]))
    train(earlier, model, "--time", "timestamp", "--ignore", "incident")
    results = []
    for rate in RATES:
        run(
            BIN / "ergon",
            "eval",
            model,
            later,
            "-o",
            rows,
            "-q",
            "--rate",
            rate,
            "--keep",
            "incident",
        )
        with rows.open() as file:
            table = np.array(
                [[row["incident"], row["opened"]] for row in csv.DictReader(file)], int
            )
        results.append(numenta_points(table[:, 0], np.flatnonzero(table[:, 1])))
    return np.array(results)


def train(log: Path, model: Path, *options: str) -> None:
    run(BIN / "ergon", "train", log, "-o", model, "-q", *options)


def numenta(data: Path, folder: Path) -> None:
    results = np.array(
        [
            numenta_file(log, folder)
            for log in sorted(data.glob("*.csv.gz"), key=lambda log: log.name.split(".")[0])
        ]
    )
    print_header("Numenta's score at a rate of", *HALVES, "All")
    for i, rate in enumerate(RATES):
        sums = (results[some, i].sum(0) for some in (np.s_[::2], np.s_[1::2], np.s_[:]))
        print_row(rate, *(f"{50 * (points + windows) / windows:.1f}" for points, windows in sums))


def servers(data: Path, folder: Path) -> None:
    print_header("Server", "Half", "Incidents", "Found", "Paged for", "False episodes a week")
    numbers = sorted(int(log.name.split(".")[0]) for log in data.glob("*.train.csv.gz"))
    for i, number in enumerate(numbers):
        model, later = folder / "m.pt", data / f"{number}.test.csv.gz"
        train(data / f"{number}.train.csv.gz", model, "--time", "time")
        found = json.loads(
            run(BIN / "ergon", "eval", model, later, "--incidents", "incident", "--json")
        )
        print_row(
            number,
            HALVES[i % 2],
            *(found[key] for key in ("incidents", "found", "paged")),
            f"{found['false_episodes_a_week']:.1f}",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="with the folders nab and servers")
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        numenta(data / "nab", Path(folder))
        servers(data / "servers", Path(folder))


if __name__ == "__main__":
    main()
