"""Mean PSNR of an image prior's MAP, against total variation at its best weight.

The noise is not clipped, and the estimate is.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from programs import BIN, print_header, print_row, run
from scipy.ndimage import gaussian_filter

Pixels = NDArray[np.float64]
Degraded = tuple[Pixels, str]


def blur(clean: Pixels, _: Path) -> Degraded:
    return gaussian_filter(clean, 1.6), "blur:1.6"


def drop_half(clean: Pixels, stem: Path) -> Degraded:
    mask = np.random.default_rng(1).random(clean.shape) < 0.5
    np.save(f"{stem}.mask.npy", mask)
    return clean * mask, f"mask:{stem}.mask.npy"


def average(clean: Pixels, _: Path) -> Degraded:
    return clean.reshape(len(clean) // 2, 2, -1, 2).mean((1, 3)), "downsample:2"


def keep(clean: Pixels, _: Path) -> Degraded:
    return clean, "identity"


# Each has its noise out of 255, and a weight from which to search for total variation's best.
PROBLEMS: dict[str, tuple[Callable[[Pixels, Path], Degraded], float, float]] = {
    "noise15": (keep, 15, 0.5),
    "noise25": (keep, 25, 0.36),
    "noise50": (keep, 50, 0.23),
    "blur": (blur, 2.55, 0.25),
    "half": (drop_half, 2.55, 0.5),
    "downsample": (average, 2.55, 0.5),
}


def prepare(images: list[Path], problem: str, folder: Path) -> list[list[object]]:
    degrade, level, _ = PROBLEMS[problem]
    cases: list[list[object]] = []
    for seed, path in enumerate(images):
        clean = np.asarray(Image.open(path).convert("L")) / 255
        if degrade is average:
            clean = clean[: len(clean) // 2 * 2, : clean.shape[1] // 2 * 2]
        stem = folder / path.stem
        observed, operator = degrade(clean, stem)
        np.save(f"{stem}.clean.npy", clean)
        np.save(
            f"{stem}.npy",
            observed + np.random.default_rng(seed).normal(0, level / 255, observed.shape),
        )
        cases.append(
            [
                f"{stem}.npy",
                "--clean",
                f"{stem}.clean.npy",
                "--operator",
                operator,
                "--noise",
                level / 255,
                "-o",
                folder / "estimate.npy",
            ]
        )
    return cases


def mean_psnr(model: object, cases: list[list[object]], *options: object) -> float:
    outputs = [
        run(BIN / "ergon", "solve", model, *case, "--json", "-q", *options) for case in cases
    ]
    return float(np.mean([json.loads(output)["psnr"] for output in outputs]))


def best_total_variation(cases: list[list[object]], start: float) -> float:
    tried: dict[int, float] = {}
    best = 0
    while not {best - 1, best, best + 1} <= tried.keys():
        for step in {best - 1, best, best + 1} - tried.keys():
            tried[step] = mean_psnr("tv", cases, "--prior-weight", start * 1.25**step)
        best = max(tried, key=lambda step: tried[step])
    return tried[best]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to ergon solve.")
    parser.add_argument("model", type=Path)
    parser.add_argument("images", type=Path, help="A folder of PNG files")
    parser.add_argument("--first", type=int, default=12, help="How many of them to use")
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=PROBLEMS)
    parser.add_argument("--alone", action="store_true", help="Leave total variation out")
    arguments, options = parser.parse_known_args()
    images = sorted(arguments.images.glob("*.png"))[: arguments.first]

    print_header("Problem", "Ergon", "Seconds an image", "Total variation")
    for problem in arguments.problems:
        with tempfile.TemporaryDirectory() as folder:
            cases = prepare(images, problem, Path(folder))
            started = time.perf_counter()
            own = mean_psnr(arguments.model, cases, *options)
            seconds = (time.perf_counter() - started) / len(cases)
            rival = (
                ""
                if arguments.alone
                else f"{best_total_variation(cases, PROBLEMS[problem][2]):.2f}"
            )
            print_row(problem, f"{own:.2f}", f"{seconds:.1f}", rival)


if __name__ == "__main__":
    main()
