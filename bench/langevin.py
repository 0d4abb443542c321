"""Langevin steps a second on one core: Ergon's kernel beside JAX's jit over scan."""

import os
from statistics import median

from programs import BIN, peer, print_header, print_row, run

SIZES = [(2, 64, 2), (11, 128, 2), (43, 256, 3)]
ROUNDS = 5


def main() -> None:
    # XLA sizes its thread pool from the affinity, which children inherit.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print_header("Inputs, layers", "Ergon", "JAX", "Ratio (range)", "Default potential, MALA")
    for inputs, width, layers in SIZES:
        ours, theirs = [], []
        for _ in range(ROUNDS):
            ours.append(float(run(BIN / "ergon_bench", "mlp", "ula", inputs, width, layers)))
            theirs.append(float(run(*peer("jax", "jax_langevin.py"), inputs, width, layers)))
        ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
        mala = float(run(BIN / "ergon_bench", "neural", "mala", inputs, width, layers))
        print_row(
            f"{inputs}, {layers} of {width}",
            f"{median(ours):.3g}",
            f"{median(theirs):.3g}",
            f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
            f"{mala:.3g}",
        )


if __name__ == "__main__":
    main()
