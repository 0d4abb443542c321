"""Time and peak memory of train and eval on a million generated rows, and on ten million."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from programs import BIN, print_header, print_row, run


def measure(*arguments: object) -> list[str]:
    start = time.perf_counter()
    command = [str(word) for word in (BIN / "ergon", *arguments, "-q")]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise RuntimeError(f"{command} failed")
    return [f"{time.perf_counter() - start:.1f}", f"{usage.ru_maxrss / 1024:.0f}"]


def main() -> None:
    print_header("Rows", "train, s", "train, MB", "eval, s", "eval, MB")
    for rows in (1_000_000, 10_000_000):
        with tempfile.TemporaryDirectory() as folder:
            data, model, out = (Path(folder) / name for name in ("d.csv", "m.pt", "out.csv"))
            run(BIN / "ergon", "toy", "rings", "-n", rows, "-o", data, "-q")
            training = measure("train", data, "-o", model)
            print_row(f"{rows:,}", *training, *measure("eval", model, data, "-o", out))


if __name__ == "__main__":
    main()
