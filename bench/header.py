"""An exported header beside a release's, and beside the TorchScript file in PyTorch.

The release trains each model, so that both headers are of the same weights.
"""

import argparse
import tempfile
import timeit
from pathlib import Path

import numpy as np
import torch
from programs import BIN, instruction_sets, print_header, print_row, read, run, spread

CANDIDATES = 1024
PROGRAM = """
#include <chrono>
#include <cstdio>
#include <vector>
#include "model.hpp"
int main() {
  static volatile double given[] = {%(row)s};
  std::vector<double> candidates(2 * %(count)d), values(%(count)d);
  for (std::size_t i = 0; i < candidates.size(); ++i) candidates[i] = i * 37 %% 199 / 100.0 - 1;
  volatile double result = 0;
  double row[ergon_model::column_count];
  double fastest = 1e9;
  for (int round = 0; round < %(rounds)d; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < %(repeats)d; ++i) {
      for (std::size_t j = 0; j < ergon_model::column_count; ++j) row[j] = given[j];
      %(work)s
    }
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    if (seconds.count() < fastest) fastest = seconds.count();
  }
  std::printf("%%.17g %%.17g", fastest / %(repeats)d, result);
}
"""
ONE_ROW = "result = ergon_model::log_prob(row);"
EACH_CANDIDATE = """for (std::size_t k = 0; k < values.size(); ++k) {
  row[2] = candidates[2 * k], row[3] = candidates[2 * k + 1];
  result = ergon_model::log_prob(row);
}"""
ALL_CANDIDATES = """ergon_model::log_prob_of(row, candidates.data(), values.size(), values.data());
result = values.back();"""

BEST_ACTION = """ergon_model::mode(row, values.data());
result = values[0];"""


def build(program: Path, folder: Path, name: str, row: list[float], work: str) -> Path:
    run(program, "export", folder / "model.pt", "-o", folder / "model.hpp", "-q")
    rounds, repeats = (500, 200) if work == ONE_ROW else (3, 1)
    facts = {"row": ", ".join(map(str, row)), "count": CANDIDATES, "work": work}
    (folder / "main.cpp").write_text(PROGRAM % {**facts, "rounds": rounds, "repeats": repeats})
    run("g++", "-std=c++17", "-O2", folder / "main.cpp", "-o", folder / name)
    return folder / name


def race(
    name: str, ours: Path, theirs: Path, script_seconds: float, *, compares: bool = True
) -> None:
    for instructions, before in instruction_sets().items():
        rounds = np.array(
            [[run(*before, p).split() for p in (ours, theirs)] for _ in range(7)], float
        )
        times = rounds[:, 0, 0]
        print_row(
            f"{name}, {instructions}",
            spread(list(1e6 * times), 1),
            spread(list(rounds[:, 1, 0] / times)),
            f"{script_seconds / np.median(times):.0f}",
            f"{abs(rounds[0, 0, 1] - rounds[0, 1, 1]):.0e}" if compares else "",
        )


def script_time(folder: Path, rows: torch.Tensor) -> float:
    log_prob = torch.jit.load(folder / "model.pt").log_prob  # type: ignore[no-untyped-call]
    number = 200 // len(rows) + 1
    return min(timeit.repeat(lambda: log_prob(rows), number=number, repeat=5)) / number


def one_row(release: Path, table: Path, folder: Path) -> None:
    run(release, "train", table, "-o", folder / "model.pt", "-q")
    row = read(table)[0].tolist()
    ours = build(BIN / "ergon", folder, "ours", row, ONE_ROW)
    theirs = build(release, folder, "theirs", row, ONE_ROW)
    race(f"A row of {table.name}", ours, theirs, script_time(folder, torch.tensor([row])))


def candidates(release: Path, folder: Path) -> None:
    """Two actions given two states: they lie on either of two arcs, to four decimals."""
    random = np.random.default_rng(0)
    states = random.uniform(-1, 1, (10000, 2))
    angles = random.choice([-1, 1], 10000) * random.uniform(0.5, 1.5, 10000) + states[:, 0]
    radii = 1 + states[:, 1] / 4 + random.uniform(-0.05, 0.05, 10000)
    table = np.column_stack([states, radii * np.cos(angles), radii * np.sin(angles)])
    np.savetxt(folder / "actions.csv", table, "%.4f", ",", header="s,t,a,b", comments="")
    run(
        release, "train", folder / "actions.csv", "--target", "a,b", "-o", folder / "model.pt", "-q"
    )
    row = table[0].tolist()
    ours = build(BIN / "ergon", folder, "ours", row, ALL_CANDIDATES)
    theirs = build(release, folder, "theirs", row, EACH_CANDIDATE)
    script_seconds = script_time(folder, torch.tensor([row] * CANDIDATES))
    race("1,024 candidates", ours, theirs, script_seconds)
    # Each program's own model: the question is how soon its user has an action.
    job = [folder / "actions.csv", "--target", "a,b", "-o", folder / "model.pt", "-q"]
    run(BIN / "ergon", "train", *job)
    ours = build(BIN / "ergon", folder, "ours", row, BEST_ACTION)
    race("A best action, against those candidates", ours, theirs, script_seconds, compares=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="*")
    parser.add_argument("--release", type=Path, default=BIN / "ergon", help="Its program")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    print_header("Job", "Header, µs", "Times the release's", "Times its TorchScript", "Difference")
    with tempfile.TemporaryDirectory() as folder:
        for table in arguments.tables:
            one_row(arguments.release, table, Path(folder))
        candidates(arguments.release, Path(folder))


if __name__ == "__main__":
    main()
