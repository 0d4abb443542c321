"""What the peers of speed.py share. The constants are Ergon's defaults, or speed.cpp's."""

import time
from collections.abc import Callable

CHAINS = 256
TURNS = 16
ROWS = 64 * CHAINS
COMPONENTS = 32
JUMPS = 2
MALA_STEPS = 3
BOUND = 16


def calls_a_second(work: Callable[[], object]) -> float:
    """The best of a second's repeats, after one call that may compile."""
    work()
    fastest, end = float("inf"), time.perf_counter() + 1
    while (start := time.perf_counter()) < end:
        work()
        fastest = min(fastest, time.perf_counter() - start)
    return 1 / fastest
