"""MRI and CT of brains: a prior's MAP and posterior, against total variation at its best weight.

NumPy and scikit-image make the observations, so they check Ergon's operators too.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from programs import BIN, print_header, print_row, run_timed
from scipy.ndimage import binary_fill_holes, gaussian_gradient_magnitude
from skimage.transform import radon

type Pixels = NDArray[np.float64]

MRI_NOISE = 0.01
CT_NOISE = 0.3  # About 1% of a ray's mean through the head.
VIEWS = 30
WEIGHTS = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4)


def pixels_of(path: Path) -> Pixels:
    return np.asarray(Image.open(path).convert("L")) / 255


def observe(problem: str, clean: Pixels, mask: Path, file: Path) -> list[object]:
    """Write the observation, and give the arguments that describe it."""
    random = np.random.default_rng(0)
    if problem == "MRI":
        noise = random.normal(0, MRI_NOISE, (*clean.shape, 2)) @ [1, 1j]
        np.save(file, (np.fft.fft2(clean, norm="ortho") + noise) * (pixels_of(mask) > 0))
        return [file, "--operator", f"fourier:{mask}", "--noise", MRI_NOISE]
    sinogram = radon(clean, np.arange(VIEWS) * 180 / VIEWS, circle=False)
    np.save(file, sinogram + random.normal(0, CT_NOISE, sinogram.shape))
    shape = ",".join(map(str, clean.shape))
    return [file, "--operator", f"radon:{VIEWS}", "--noise", CT_NOISE, "--shape", shape]


def psnr(estimate: Pixels, clean: Pixels) -> float:
    return float(-10 * np.log10(np.mean((estimate.clip(0, 1) - clean) ** 2)))


class Scans:
    def __init__(self, problem: str, images: list[Pixels], mask: Path, folder: Path) -> None:
        self.images = images
        self.folder = folder
        self.arguments = [
            observe(problem, clean, mask, folder / f"observed{i}.npy")
            for i, clean in enumerate(images)
        ]

    def solve(self, prior: object, *options: object) -> tuple[float, float]:
        """Give the mean PSNR, and the mean CPU seconds."""
        results = []
        for i, (clean, arguments) in enumerate(zip(self.images, self.arguments, strict=True)):
            output = self.folder / f"{i}.npy"
            _, seconds = run_timed(
                BIN / "ergon", "solve", prior, *arguments, "-o", output, "--quiet", *options
            )
            results.append((psnr(np.load(output), clean), seconds))
        quality, seconds = np.mean(results, axis=0)
        return float(quality), float(seconds)

    def best_variation(self) -> float:
        """Walk up the weights, past the peak."""
        best = 0.0
        for weight in WEIGHTS:
            quality, _ = self.solve("tv", "--prior-weight", weight)
            if quality < best:
                break
            best = quality
        return best

    def coverage(self) -> list[str]:
        """Inside the head, and then in its flatter and its busier half."""
        shares = []
        for i, clean in enumerate(self.images):
            low, high = (np.load(self.folder / f"{i}_{end}.npy") for end in ("low", "high"))
            head = binary_fill_holes(clean > 0.1)
            covered = ((low <= clean) & (clean <= high))[head]
            slopes = gaussian_gradient_magnitude(clean, 1.5)[head]
            is_flat = slopes < np.median(slopes)
            shares.append([covered.mean(), covered[is_flat].mean(), covered[~is_flat].mean()])
        return [f"{share:.1%}" for share in np.mean(shares, axis=0)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prior", type=Path)
    parser.add_argument("brains", type=Path, help="a folder with test/ and mask.png")
    parser.add_argument("--posteriors", type=int, default=2, help="of so many of the last images")
    arguments = parser.parse_args()
    images = [pixels_of(path) for path in sorted((arguments.brains / "test").glob("*.png"))]
    mask = arguments.brains / "mask.png"
    print_header(
        "", "Total variation", "MAP", "Mean less MAP", "Covered", "Flat", "Busy", "Seconds"
    )
    for problem in ("MRI", "CT"):
        with tempfile.TemporaryDirectory() as folder:
            scans = Scans(problem, images, mask, Path(folder))
            qualities = (scans.best_variation(), scans.solve(arguments.prior)[0])
            some = Scans(problem, images[-arguments.posteriors :], mask, Path(folder))
            likeliest, quick = some.solve(arguments.prior)
            mean, slow = some.solve(arguments.prior, "--posterior")
            print_row(
                problem,
                *(f"{quality:.2f}" for quality in (*qualities, mean - likeliest)),
                *some.coverage(),
                f"{quick:.0f} and {slow:.0f}",
            )


if __name__ == "__main__":
    main()
