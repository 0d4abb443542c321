"""Microseconds to score one row: an exported header, beside the TorchScript file in PyTorch."""

import argparse
import tempfile
import timeit
from pathlib import Path

import torch
from programs import BIN, instruction_sets, print_header, print_row, read, run, spread

PROGRAM = """
#include <chrono>
#include <cstdio>
#include "model.hpp"
int main() {
  static volatile double given[] = {%s};
  volatile double result = 0;
  double row[ergon_model::column_count];
  double fastest = 1;
  for (int round = 0; round < 500; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < 200; ++i) {
      for (std::size_t j = 0; j < ergon_model::column_count; ++j) row[j] = given[j];
      result = ergon_model::log_prob(row);
    }
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    if (seconds.count() / 200 < fastest) fastest = seconds.count() / 200;
  }
  std::printf("%%.17g %%.17g", fastest, result);
}
"""


def compare(table: Path, folder: Path) -> None:
    run(BIN / "ergon", "train", table, "-o", folder / "model.pt", "-q")
    run(BIN / "ergon", "export", folder / "model.pt", "-o", folder / "model.hpp")
    row = torch.from_numpy(read(table)[:1])
    (folder / "main.cpp").write_text(PROGRAM % ", ".join(map(str, row[0].tolist())))
    run("g++", "-std=c++17", "-O2", folder / "main.cpp", "-o", folder / "main")
    log_prob = torch.jit.load(folder / "model.pt").log_prob  # type: ignore[no-untyped-call]

    for name, before in instruction_sets().items():
        times, ratios = [], []
        for _ in range(5):
            seconds, value = map(float, run(*before, folder / "main").split())
            theirs = min(timeit.repeat(lambda: log_prob(row), number=200, repeat=3)) / 200
            times.append(1e6 * seconds)
            ratios.append(theirs / seconds)
        error = abs(value - log_prob(row).item())
        print_row(f"{table.name}, {name}", spread(times, 1), spread(ratios, 0), f"{error:.0e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="+")
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    print_header("Table", "Header, µs", "Times TorchScript", "Difference")
    for table in parser.parse_args().tables:
        with tempfile.TemporaryDirectory() as folder:
            compare(table, Path(folder))


if __name__ == "__main__":
    main()
