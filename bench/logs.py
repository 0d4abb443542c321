"""False alarms, detection and blame on logs of a water pump and of a chemical plant."""

import argparse
import csv
import gzip
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from programs import BIN, print_header, print_row, run

PUMP_TRAINING_ROWS = 400
PLANT_HEALTHY_ROWS = 160
OUT_OF_BALANCE = ["other-5", "other-7", "other-9"]


class Monitor:
    """Trains on one log, and scores others."""

    def __init__(self, folder: Path, options: list[str]) -> None:
        self.folder = folder
        self.options = options

    def train(self, log: Path, *options: str) -> None:
        model = self.folder / "model.pt"
        run(BIN / "ergon", "train", log, "-o", model, "-q", *options, *self.options)

    def score(self, log: Path, *options: str) -> list[dict[str, str]]:
        model, rows = self.folder / "model.pt", self.folder / "rows.csv"
        run(BIN / "ergon", "eval", model, log, "-o", rows, "-q", "--rate", 0.01, *options)
        with rows.open() as file:
            return list(csv.DictReader(file))

    def split(self, log: Path, rows: int | None = None) -> tuple[Path, Path]:
        """The first rows, or the first two thirds, and the rest."""
        header, *lines = gzip.decompress(log.read_bytes()).decode().splitlines(keepends=True)
        count = rows or 2 * len(lines) // 3
        earlier, later = self.folder / "earlier.csv", self.folder / "later.csv"
        earlier.write_text("".join([header, *lines[:count]]))
        later.write_text("".join([header, *lines[count:]]))
        return earlier, later


def marks(rows: list[dict[str, str]], column: str = "alarm") -> NDArray[np.bool_]:
    return np.array([float(row[column]) > 0 for row in rows])


def pumps(monitor: Monitor, folder: Path) -> None:
    earlier, later = monitor.split(folder / "healthy.csv.gz")
    monitor.train(earlier, "--time", "datetime")
    print_row("Healthy pump, false alarms", f"{marks(monitor.score(later)).mean():.1%}")

    halves: list[list[dict[str, str]]] = [[], []]
    for i, log in enumerate(
        sorted(
            set(folder.glob("*.csv.gz")) - {folder / "healthy.csv.gz"},
            key=lambda log: log.name.split(".")[0],
        )
    ):
        earlier, later = monitor.split(log, PUMP_TRAINING_ROWS)
        monitor.train(earlier, "--time", "datetime", "--ignore", "anomaly,changepoint")
        own = monitor.score(later, "--explain", "--keep", "anomaly")
        halves[i % 2] += own
        if (name := log.name.removesuffix(".csv.gz")) in OUT_OF_BALANCE:
            culprits = np.array([row["culprit"] for row in own])
            blamed = np.char.startswith(culprits[marks(own) & marks(own, "anomaly_")], "Accel")
            print_row(f"{name}, true alarms that blame an accelerometer", f"{blamed.mean():.1%}")
    for title, rows in zip(
        ("designed on", "held back", "all"), (*halves, halves[0] + halves[1]), strict=True
    ):
        alarms, faults = marks(rows), marks(rows, "anomaly_")
        f1 = 2 * (alarms & faults).sum() / (alarms.sum() + faults.sum())
        print_row(
            f"Pumps, {title}", f"F1 {f1:.3f}, with {alarms[~faults].mean():.1%} of false alarms"
        )


def plant(monitor: Monitor, folder: Path) -> None:
    monitor.train(folder / "healthy.train.csv.gz", "--time", "minute")
    healthy = marks(monitor.score(folder / "healthy.test.csv.gz"))
    print_row("Healthy plant, false alarms", f"{healthy.mean():.1%}")
    found = [marks(monitor.score(log))[PLANT_HEALTHY_ROWS:] for log in folder.glob("fault-*")]
    print_row("Plant, faulty rows that raise an alarm", f"{np.mean(found):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to ergon train.")
    parser.add_argument("data", type=Path, help="with the folders pump and plant")
    arguments, options = parser.parse_known_args()
    print_header("At a rate of 1%", "Result")
    with tempfile.TemporaryDirectory() as folder:
        monitor = Monitor(Path(folder), options)
        pumps(monitor, arguments.data / "pump")
        plant(monitor, arguments.data / "plant")


if __name__ == "__main__":
    main()
