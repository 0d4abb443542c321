"""Monitoring where the truth is known: a nonlinear system, and tables with one corrupted cell."""

import tempfile
from pathlib import Path

import numpy as np
from logs import Monitor, marks
from numpy.typing import NDArray
from programs import print_header, print_row

Array = NDArray[np.float64]
ROWS = 4000
NOISE = 0.2
PUSH_EVERY = 50


def write(path: Path, rows: Array) -> Path:
    names = ",".join(f"c{j}" for j in range(rows.shape[1]))
    np.savetxt(path, rows, delimiter=",", header=names, comments="")
    return path


def nonlinear_log(seed: int, push: float = 0) -> Array:
    x = NOISE * np.random.default_rng(seed).normal(size=(ROWS, 3))
    for t in range(1, ROWS):
        a, b, _ = x[t - 1]
        x[t] += 2.2 * np.sin(1.7 * a) + 0.3 * b, 0.6 * b + 0.8 * np.cos(2 * a), a * b
        if t % PUSH_EVERY == 0:
            x[t, t % 3] -= np.copysign(push, x[t, t % 3])
    return np.column_stack([np.arange(ROWS), x])


def nonlinear(monitor: Monitor) -> None:
    print_header("Model", "Log-likelihood", "False alarms", "Pushes found")
    print_row("The truth", f"{-1.5 * np.log(2 * np.pi * np.e * NOISE**2):.2f}", "", "")
    log = monitor.folder / "log.csv"
    for title, potential in (("Linear context", "gaussian"), ("With the networks", "neural")):
        monitor.train(write(log, nonlinear_log(0)), "--time", "c0", "--potential", potential)
        healthy = monitor.score(write(log, nonlinear_log(1)))
        pushed = marks(monitor.score(write(log, nonlinear_log(2, push=6.5 * NOISE))))
        print_row(
            title,
            f"{np.mean([float(row['log_density']) for row in healthy]):.2f}",
            f"{marks(healthy).mean():.1%}",
            f"{pushed[PUSH_EVERY::PUSH_EVERY].mean():.0%}",
        )


def corrupted(monitor: Monitor) -> None:
    print_header("Columns", "Corrupted rows that raise an alarm", "Of those, blamed rightly")
    random = np.random.default_rng(0)
    for columns in (5, 10, 30):
        factors = random.normal(size=(ROWS + 500, 2)) @ random.normal(size=(2, columns))
        x = factors + 0.3 * np.sin(2 * factors) + NOISE * random.normal(size=factors.shape)
        train, test = x[:ROWS], x[ROWS:]
        cells = random.integers(columns, size=len(test))
        test[np.arange(len(test)), cells] += random.choice([-3, 3], len(test)) * x.std(0)[cells]
        monitor.train(write(monitor.folder / "table.csv", train))
        rows = monitor.score(write(monitor.folder / "table.csv", test), "--explain")
        right = np.array([row["culprit"] == f"c{j}" for row, j in zip(rows, cells, strict=True)])
        print_row(columns, f"{marks(rows).mean():.1%}", f"{right[marks(rows)].mean():.1%}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        monitor = Monitor(Path(folder), [])
        nonlinear(monitor)
        corrupted(monitor)


if __name__ == "__main__":
    main()
