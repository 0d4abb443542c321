"""Where the benchmarks find Ergon and its peers, and how they run them."""

import os
import resource
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
BIN = ROOT / "build" / "bin"
ONLY_AVX2 = f"LD_PRELOAD={ROOT / 'build' / 'bench' / 'libonly_avx2.so'}"

# Every program gets one thread, unless it is told otherwise.
os.environ["OMP_NUM_THREADS"] = "1"


def instruction_sets() -> dict[str, list[str]]:
    """What to put before a command, for each instruction set that it can be held to."""
    flags = Path("/proc/cpuinfo").read_text().split()
    if "avx512f" not in flags:
        return {"AVX2" if "avx2" in flags else "No AVX2": []}
    return {"AVX-512": []} | ({"AVX2": ["env", ONLY_AVX2]} if "cpuid_fault" in flags else {})


def peer(environment: str, script: str) -> list[object]:
    return [ROOT / ".env" / environment / "bin" / "python", ROOT / "bench" / "peers" / script]


def read(table: Path) -> NDArray[np.float64]:
    return np.loadtxt(table, delimiter=",", skiprows=1, ndmin=2)


def run(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def run_timed(*command: object) -> tuple[str, float]:
    """Return the output, and the CPU seconds of the whole process."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = run(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return output, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


class Cost(NamedTuple):
    output: str
    seconds: float
    megabytes: float


def measure(*command: object) -> Cost:
    """Return the output, the wall time and the peak memory."""
    start = time.perf_counter()
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        output = "".join(process.stdout or [])
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise RuntimeError(f"{words} failed")
    return Cost(output, time.perf_counter() - start, usage.ru_maxrss / 1024)


def spread(values: Sequence[float], digits: int = 2) -> str:
    """The median, and the range."""
    return f"{median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))
