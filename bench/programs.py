"""Where the benchmarks find Ergon and its peers, and how they run them."""

import resource
import subprocess
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
BIN = ROOT / "build" / "bin"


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


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))
