"""Time and peak memory of train and eval on a generated Parquet folder, and on one ten times as
long. Two ranks then score each.
"""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from programs import BIN, ROOT, measure, print_header, print_row

PART_ROWS = 500_000


def write_part(path: Path, seed: int) -> None:
    """Eight bent views of three factors, and two categories that go with them."""
    mixing = np.random.default_rng(0).normal(size=(3, 10))
    random = np.random.default_rng([1, seed])
    views = np.sinh(random.normal(size=(PART_ROWS, 3)) @ mixing / 2)
    views += 0.2 * random.normal(size=views.shape)
    columns = {f"x{j}": views[:, j] for j in range(8)}
    for name, view in zip(("kind", "grade"), views.T[8:], strict=True):
        columns[name] = np.array(list("abcd"))[np.digitize(view, [-1, 0, 1])]
    pq.write_table(pa.table(columns), path)


def main() -> None:
    print_header("Rows", "train, s", "train, MB", "eval, s", "eval, MB", "Two ranks over one")
    for parts in (4, 40):
        with tempfile.TemporaryDirectory() as folder:
            data, model, out = (Path(folder) / name for name in ("parts", "m.pt", "out.parquet"))
            data.mkdir()
            for part in range(parts):
                write_part(data / f"{part}.parquet", part)
            score = [BIN / "ergon", "eval", model, data, "-o", out, "-q"]
            costs = [measure(BIN / "ergon", "train", data, "-o", model, "-q"), measure(*score)]
            shared = measure(ROOT / "scripts" / "mpirun-local", "-n", 2, *score)
            print_row(
                f"{parts * PART_ROWS:,}",
                *(f"{figure:.0f}" for cost in costs for figure in (cost.seconds, cost.megabytes)),
                f"{costs[1].seconds / shared.seconds:.2f}",
            )


if __name__ == "__main__":
    main()
