"""A small scripted network over the base, against the default potential and the base alone."""

import argparse
import json
import tempfile
import warnings
from pathlib import Path

import torch
from programs import BIN, print_header, print_row, read, run, run_timed

WIDTH = 64


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stem", help="STEM.train.csv and STEM.test.csv are the tables")
    stem = parser.parse_args().stem
    train, test = Path(f"{stem}.train.csv"), Path(f"{stem}.test.csv")
    torch.manual_seed(0)
    network = torch.nn.Sequential(
        torch.nn.Linear(read(train).shape[1], WIDTH),
        torch.nn.SiLU(),
        torch.nn.Linear(WIDTH, WIDTH),
        torch.nn.SiLU(),
        torch.nn.Linear(WIDTH, 1),
    )
    print_header("Potential", "Test log-likelihood", "CPU seconds")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        own, model = Path(folder, "own.pt"), Path(folder, "m.pt")
        torch.jit.save(torch.jit.script(network), own)
        choices: dict[str, list[object]] = {
            "The base alone": ["--steps", 0],
            "The default": [],
            "Scripted, over the base": ["--potential", own, "--over-base"],
        }
        for name, options in choices.items():
            _, seconds = run_timed(BIN / "ergon", "train", train, "-o", model, "-q", *options)
            scores = json.loads(run(BIN / "ergon", "eval", model, test, "--json", "-q"))
            print_row(name, f"{scores['log_likelihood']:.3f}", f"{seconds:.0f}")


if __name__ == "__main__":
    main()
