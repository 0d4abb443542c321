"""Wall time of the commands that use a model. Each figure is of Ergon's whole process."""

import argparse
import pickle
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq
from programs import (
    BIN,
    instruction_sets,
    measure,
    peer,
    print_header,
    print_row,
    read,
    run,
    spread,
)
from sklearn.mixture import GaussianMixture

ROUNDS = 3
ROWS = 1_000_000
WIDE_ROWS = 50_000
DRAWS = 100_000
STARTS = 7
TARGETS = {"adult": "hours", "magic": "fLength"}
ERGON = BIN / "ergon"


def write_wide(folder: Path) -> None:
    """100 noisy, bent views of eight factors, in three clusters."""
    random = np.random.default_rng(0)
    clusters = random.integers(3, size=20_000 + WIDE_ROWS)
    factors = random.normal(size=(len(clusters), 8))
    sums = np.einsum("ni,nij->nj", factors, random.normal(size=(3, 8, 100))[clusters])
    rows = 3 * np.tanh(sums / 4) + clusters[:, None] + 0.3 * random.normal(size=sums.shape)
    training, test = np.split(rows, [20_000])
    np.save(folder / "wide.npy", training)
    np.save(folder / "whole.npy", test)
    np.save(folder / "gaps.npy", np.where(random.random(test.shape) < 0.1, np.nan, test))


class Commands:
    """Trains a model for each job, with no option."""

    def __init__(self, data: Path, folder: Path, release: Path | None) -> None:
        self.folder = folder
        self.release = release
        self.tables = {
            "magic": data / "density" / "magic.train.csv",
            "adult": data / "business" / "adult.train.csv.gz",
        }
        write_wide(folder)
        run(ERGON, "train", folder / "wide.npy", "-o", folder / "wide.pt", "-q")
        for name, table in self.tables.items():
            run(ERGON, "train", table, "-o", folder / f"{name}.pt", "-q")
            target = TARGETS[name]
            run(ERGON, "train", table, "--target", target, "-o", folder / f"{target}.pt", "-q")
            test = pyarrow.csv.read_csv(table.with_name(table.name.replace("train", "test")))
            rows = np.random.default_rng(0).integers(len(test), size=ROWS)
            pq.write_table(test.take(rows), folder / f"{name}.parquet")
        if release:
            old = folder / "release.pt"
            run(release, "train", self.tables["adult"], "--all-columns", "-o", old, "-q")
        mixture = GaussianMixture(32, random_state=0).fit(read(self.tables["magic"]))
        (folder / "mixture.pickle").write_bytes(pickle.dumps(mixture))

    def one_round(self, before: list[str]) -> dict[str, float]:
        folder = self.folder
        out = folder / "out.parquet"

        def seconds(command: str, model: str, *options: object, program: Path = ERGON) -> float:
            return measure(*before, program, command, folder / model, "-q", *options).seconds

        figures = {}
        for name, target in TARGETS.items():
            rows = folder / f"{name}.parquet"
            own = seconds("predict", f"{target}.pt", rows, "-o", out)
            boosting = peer("torch", "boosted_intervals.py")
            theirs = float(run(*before, *boosting, self.tables[name], target, rows, out))
            figures[f"predict on {name}, seconds"] = own
            figures[f"predict on {name}, times LightGBM"] = theirs / own

        rows = folder / "magic.parquet"
        own = seconds("eval", "magic.pt", rows, "-o", out)
        mixture = measure(
            *before, *peer("torch", "mixture_scores.py"), folder / "mixture.pickle", rows, out
        )
        drawing = ("-n", DRAWS, "-o", out)
        drawn = seconds("sample", "adult.pt", *drawing)
        whole = seconds("eval", "wide.pt", folder / "whole.npy", "-o", out)
        starts = [
            seconds("info", "adult.pt") / measure(*before, BIN / "ergon_bench_empty").seconds
            for _ in range(STARTS)
        ]
        figures |= {
            "eval on magic, seconds": own,
            "eval, times scikit-learn": mixture.seconds / own,
            "The same, less Python's start": float(mixture.output) / own,
            "sample on adult, seconds": drawn,
            "info on adult, over an empty program": median(starts),
            "Adult's model, MB": (folder / "adult.pt").stat().st_size / 1e6,
            "Wide eval, seconds": whole,
            "With gaps, times as long": seconds("eval", "wide.pt", folder / "gaps.npy", "-o", out)
            / whole,
        }
        if self.release:
            old = seconds("sample", "release.pt", *drawing, program=self.release)
            figures["sample, times the release"] = old / drawn
        return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that has density/ and business/")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--release", type=Path, help="the last release's program")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        commands = Commands(arguments.data, Path(folder), arguments.release)
        for name, before in instruction_sets().items():
            rounds = [commands.one_round(before) for _ in range(arguments.rounds)]
            print_header(name, "")
            for figure in rounds[0]:
                print_row(figure, spread([one[figure] for one in rounds]))


if __name__ == "__main__":
    main()
