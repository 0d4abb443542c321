"""Langevin steps and whole updates a second, beside JAX, eager PyTorch and the machine's sgemm."""

import os
from itertools import pairwise
from statistics import median

from programs import BIN, instruction_sets, peer, print_header, print_row, run, spread

Size = tuple[int, int, int]
SIZES: list[Size] = [(2, 64, 2), (11, 128, 2), (43, 256, 3)]
ROUNDS = 3
CORES = sorted(os.sched_getaffinity(0))
INSTRUCTIONS = instruction_sets()


def rate(command: list[object], threads: int, instructions: str) -> float:
    # XLA sizes its thread pool from the affinity, which children inherit.
    os.sched_setaffinity(0, CORES[:threads])
    return float(run(*INSTRUCTIONS[instructions], *command))


def ergon(work: str, size: Size, threads: int, instructions: str) -> float:
    return rate([BIN / "ergon_bench", work, *size, threads], threads, instructions)


def flops_a_step(inputs: int, width: int, layers: int) -> int:
    """In the layers' products alone, there and back."""
    return sum(4 * a * b for a, b in pairwise([inputs] + [width] * layers))


def label(size: Size) -> str:
    return f"{size[0]}, {size[1]} × {size[2]}"


def compare_steps(instructions: str) -> None:
    print_header(
        f"Steps ({instructions})", "Ergon, M/s", "Times JAX", "Share of sgemm", "Two threads"
    )
    for size in SIZES:
        rounds = []
        for _ in range(ROUNDS):
            jax = rate([*peer("jax", "jax_speed.py"), "langevin", *size], 1, instructions)
            one = ergon("langevin", size, 1, instructions)
            two = ergon("langevin", size, 2, instructions)
            sgemm = ergon("sgemm", size, 1, instructions)
            rounds.append((one / 1e6, one / jax, one * flops_a_step(*size) / sgemm, two / one))
        ours, *ratios = zip(*rounds, strict=True)
        print_row(label(size), f"{median(ours):.3g}", *map(spread, ratios))


def compare_updates(instructions: str) -> None:
    print_header(f"Updates ({instructions})", "Ergon, a second", "Times JAX", "Times eager PyTorch")
    for size in SIZES:
        rounds = []
        for _ in range(ROUNDS):
            jax = rate([*peer("jax", "jax_speed.py"), "update", *size], 1, instructions)
            one = ergon("update", size, 1, instructions)
            eager = rate([*peer("torch", "eager_update.py"), *size], 1, instructions)
            rounds.append((one, one / jax, one / eager))
        ours, *ratios = zip(*rounds, strict=True)
        print_row(label(size), f"{median(ours):.0f}", *map(spread, ratios))


if __name__ == "__main__":
    for name in INSTRUCTIONS:
        compare_steps(name)
        compare_updates(name)
