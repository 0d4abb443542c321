"""How long eval takes to answer each row of a pipe that stays open, beside cat."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from programs import BIN, print_header, print_row, run

ROWS = 2000


def milliseconds(command: list[object], lines: list[str]) -> list[float]:
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as pipe:
        assert pipe.stdin and pipe.stdout
        time.sleep(3)  # For the program to load.
        waits = []
        for text in [lines[0] + lines[1], *lines[2:]]:
            start = time.perf_counter()
            pipe.stdin.write(text)
            pipe.stdin.flush()
            for _ in text.splitlines():
                pipe.stdout.readline()
            waits.append(1000 * (time.perf_counter() - start))
    return waits


def main() -> None:
    print_header("Model", "Median, ms", "99th percentile", "Longest")
    with tempfile.TemporaryDirectory() as name:
        healthy, today, model = (Path(name) / file for file in ("a.csv", "b.csv", "m.pt"))
        run(BIN / "ergon", "toy", "pump", "-n", 5000, "-o", healthy)
        run(BIN / "ergon", "toy", "faulty-pump", "-n", ROWS, "-o", today, "--seed", 1)
        lines = today.read_text().splitlines(keepends=True)

        def show(title: str, *command: object) -> None:
            waits = milliseconds(list(command), lines)
            print_row(title, *(f"{wait:.2f}" for wait in np.percentile(waits, [50, 99, 100])))

        show("cat", "cat")
        live = (BIN / "ergon", "eval", model, "-", "-o", "-", "-q")
        run(BIN / "ergon", "train", healthy, "-o", model, "-q", "--time", "time")
        show("A log, with --explain", *live, "--explain")
        run(BIN / "ergon", "train", healthy, "-o", model, "-q")
        show("A table", *live)
        show("A table, with --explain", *live, "--explain")


if __name__ == "__main__":
    main()
