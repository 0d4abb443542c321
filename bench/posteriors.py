"""How much of the truth the 90% intervals of solve --posterior cover, for rows and for images."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from programs import BIN, print_header, print_row, run

ERGON = BIN / "ergon"
ROWS, SUMS, ROW_NOISE = 128, 5, 0.3
CROPS, SIDE, IMAGE_NOISE = 12, 64, 25 / 255


def cover_rows(table: Path, folder: Path) -> float:
    """Draws from a model of the table, seen through noisy sums of their standardised columns."""
    model, draws, matrix, observed, out = (
        folder / name for name in ("m.pt", "x.npy", "a.npy", "b.npy", "out.npy")
    )
    run(ERGON, "train", table, "-o", model, "-q")
    run(ERGON, "sample", model, "-n", ROWS, "-o", draws, "--seed", 1, "-q")
    truth, random = np.load(draws), np.random.default_rng(0)
    mixing = random.normal(size=(SUMS, truth.shape[1])) / truth.std(0)
    np.save(matrix, mixing)
    np.save(observed, truth @ mixing.T + random.normal(0, ROW_NOISE, (ROWS, SUMS)))
    problem = ["--operator", f"matrix:{matrix}", "--noise", ROW_NOISE]
    run(ERGON, "solve", model, observed, *problem, "--posterior", "-o", out, "-q")
    _, _, low, high = np.split(np.load(out), 4, axis=1)
    return float(np.mean((low <= truth) & (truth <= high)))


def cover_image(prior: Path, picture: Path, folder: Path) -> float:
    """The middle of the picture, with noise."""
    whole = np.asarray(Image.open(picture).convert("L")) / 255
    top, left = ((size - SIDE) // 2 for size in whole.shape)
    truth = whole[top : top + SIDE, left : left + SIDE]
    observed, out = folder / "noisy.npy", folder / "x.npy"
    np.save(observed, truth + np.random.default_rng(0).normal(0, IMAGE_NOISE, truth.shape))
    run(ERGON, "solve", prior, observed, "--noise", IMAGE_NOISE, "--posterior", "-o", out, "-q")
    low, high = (np.load(folder / f"x_{end}.npy") for end in ("low", "high"))
    return float(np.mean((low <= truth) & (truth <= high)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("images", type=Path, help="A folder of PNG files")
    parser.add_argument("priors", type=Path, nargs="*")
    arguments = parser.parse_args()
    pictures = sorted(arguments.images.glob("*.png"))[:CROPS]

    print_header("Prior", "Covered")
    with tempfile.TemporaryDirectory() as folder:
        print_row(arguments.table.name, f"{cover_rows(arguments.table, Path(folder)):.1%}")
        for prior in arguments.priors:
            shares = [cover_image(prior, picture, Path(folder)) for picture in pictures]
            print_row(prior.name, f"{np.mean(shares):.1%} ({min(shares):.1%} to {max(shares):.1%})")


if __name__ == "__main__":
    main()
