"""A chain CRF's fitting and tagging against python-crfsuite's.

Ergon's fit is its whole process: starting, reading and saving. The peer's leaves out reading.
"""

import argparse
import json
import tempfile
from pathlib import Path

from programs import BIN, measure, peer, print_header, print_row, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help="In CRFsuite's format, gzipped")
    parser.add_argument("test", type=Path)
    parser.add_argument("--penalty", nargs=2, default=[0, 1], metavar=("C1", "C2"))
    arguments = parser.parse_args()
    ergon = BIN / "ergon"
    c1, c2 = arguments.penalty

    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.pt"
        theirs = json.loads(
            run(*peer("torch", "crfsuite.py"), arguments.train, arguments.test, model, c1, c2)
        )
        idle = measure(ergon, "--version").megabytes
        print_header(
            "Program",
            "Features",
            "Objective",
            "Fit, s",
            "Ratio",
            "MB above idle",
            "Tagging, s",
            "Ratio",
        )
        print_row(
            "python-crfsuite",
            theirs["features"],
            f"{theirs['objective']:.3f}",
            f"{theirs['fitting']:.1f}",
            1,
            "",
            f"{theirs['tagging']:.3f}",
            1,
        )
        for threads in (1, 2):
            options = ["--threads", threads, "--json", "-q"]
            cost = measure(
                ergon, "fit", "crf", arguments.train, "-o", model, "--c1", c1, "--c2", c2, *options
            )
            fit = json.loads(cost.output)["summary"]["fit"]
            tagged = run(ergon, "tag", model, arguments.test, "-o", f"{folder}/tags.txt", *options)
            tagging = json.loads(tagged)["seconds"]["tagging"]
            print_row(
                f"Ergon, --threads {threads}",
                fit["free_parameters"],
                f"{fit['objective']:.3f}",
                f"{cost.seconds:.1f}",
                f"{theirs['fitting'] / cost.seconds:.1f}",
                f"{cost.megabytes - idle:.0f}",
                f"{tagging:.3f}",
                f"{theirs['tagging'] / tagging:.1f}",
            )


if __name__ == "__main__":
    main()
