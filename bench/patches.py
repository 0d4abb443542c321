"""A wide table: 8 × 8 patches of photographs. Ergon, a flow and mixtures get the same CPU time."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from programs import BIN, peer, print_header, print_row, run, run_timed

SIDE = 8


def cut(folder: Path, count: int, seed: int) -> NDArray[np.float32]:
    """Dequantised patches, less their mean and their last pixel."""
    random = np.random.default_rng(seed)
    paths = sorted(folder.glob("*.png"))
    parts = []
    for path, share in zip(paths, np.array_split(np.arange(count), len(paths)), strict=True):
        pixels = np.asarray(Image.open(path).convert("L"))
        windows = np.lib.stride_tricks.sliding_window_view(pixels, (SIDE, SIDE))
        places = random.choice(windows.shape[0] * windows.shape[1], len(share), replace=False)
        parts.append(windows[np.unravel_index(places, windows.shape[:2])].reshape(len(share), -1))
    patches = (np.concatenate(parts) + random.random((count, SIDE * SIDE))) / 256
    centred = patches - patches.mean(1, keepdims=True)
    return random.permutation(centred[:, :-1]).astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help="a folder of PNG files")
    parser.add_argument("test", type=Path)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        train, test, model = (Path(folder) / name for name in ("train.npy", "test.npy", "m.pt"))
        np.save(train, cut(arguments.train, 1_000_000, seed=0))
        np.save(test, cut(arguments.test, 100_000, seed=1))

        print_header("Program", "Test log-likelihood", "CPU seconds", "")
        _, seconds = run_timed(BIN / "ergon", "train", train, "-o", model, "-q")
        ours = json.loads(run(BIN / "ergon", "eval", model, test, "--json", "-q"))
        error = f"log Z ± {ours['log_z_error']:.3f}"
        print_row("Ergon", f"{ours['log_likelihood']:.2f}", f"{seconds:.0f}", error)
        for name, script in (("Flow", "spline_flow.py"), ("Mixture", "mixture.py")):
            theirs = json.loads(run(*peer("torch", script), train, test, "--seconds", seconds))
            likelihood, used = theirs["log_likelihood"], theirs["cpu_seconds"]
            print_row(name, f"{likelihood:.2f}", f"{used:.0f}", theirs["chosen"])


if __name__ == "__main__":
    main()
