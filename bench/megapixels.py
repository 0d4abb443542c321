"""Time and peak memory of denoising one photograph, mirrored out to larger and larger squares."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from programs import BIN, measure, print_header, print_row

NOISE = 25 / 255


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prior", type=Path)
    parser.add_argument("images", type=Path, help="A folder of PNG files, whose first is used")
    arguments = parser.parse_args()
    picture = np.asarray(Image.open(min(arguments.images.glob("*.png"))).convert("L")) / 255

    print_header("Megapixels", "Seconds", "MB")
    for side in (500, 1000, 2000):
        clean = np.pad(picture, (0, side), "reflect")[:side, :side]
        with tempfile.TemporaryDirectory() as folder:
            noisy, out = Path(folder) / "noisy.npy", Path(folder) / "out.npy"
            np.save(noisy, clean + np.random.default_rng(0).normal(0, NOISE, clean.shape))
            used = measure(
                BIN / "ergon", "solve", arguments.prior, noisy, "--noise", NOISE, "-o", out, "-q"
            )
        print_row(side**2 / 1e6, f"{used.seconds:.1f}", f"{used.megabytes:.0f}")


if __name__ == "__main__":
    main()
