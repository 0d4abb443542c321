"""Time and peak memory of train and eval on a million generated rows, and on ten million."""

import tempfile
from pathlib import Path

from programs import BIN, measure, print_header, print_row, run


def cost(*arguments: object) -> list[str]:
    used = measure(BIN / "ergon", *arguments, "-q")
    return [f"{used.seconds:.1f}", f"{used.megabytes:.0f}"]


def main() -> None:
    print_header("Rows", "train, s", "train, MB", "eval, s", "eval, MB")
    for rows in (1_000_000, 10_000_000):
        with tempfile.TemporaryDirectory() as folder:
            data, model, out = (Path(folder) / name for name in ("d.csv", "m.pt", "out.csv"))
            run(BIN / "ergon", "toy", "rings", "-n", rows, "-o", data, "-q")
            training = cost("train", data, "-o", model)
            print_row(f"{rows:,}", *training, *cost("eval", model, data, "-o", out))


if __name__ == "__main__":
    main()
