"""An estimate and a 90% interval from three LightGBM models, each with the default 100 trees.

It fits them, and then prints the seconds from reading a Parquet file to writing another. Those
leave out Python's start, its imports and loading the models.
"""

import sys
import time

import lightgbm
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from numpy.typing import NDArray

OBJECTIVES: dict[str, dict[str, object]] = {
    "estimate": {"objective": "l2"},
    "low": {"objective": "quantile", "alpha": 0.05},
    "high": {"objective": "quantile", "alpha": 0.95},
}


def numbers(table: pa.Table, levels: dict[str, pa.Array]) -> NDArray[np.float64]:
    columns = [
        pc.index_in(table[name], levels[name]) if name in levels else table[name]
        for name in table.column_names
    ]
    return np.column_stack([column.to_numpy() for column in columns]).astype(np.float64, copy=False)


def main() -> None:
    training, target, data, output = sys.argv[1:]
    pa.set_cpu_count(1)
    table = pyarrow.csv.read_csv(training)
    inputs = table.drop_columns(target)
    names = inputs.column_names
    levels = {name: inputs[name].unique() for name in names if inputs[name].type == pa.string()}
    categories = [names.index(name) for name in levels]
    examples = lightgbm.Dataset(
        numbers(inputs, levels), table[target].to_numpy(), categorical_feature=categories
    )
    models = {
        name: lightgbm.train(objective | {"num_threads": 1, "verbose": -1}, examples)
        for name, objective in OBJECTIVES.items()
    }
    start = time.perf_counter()
    rows = numbers(pq.read_table(data, columns=names), levels)
    results = {name: model.predict(rows, num_threads=1) for name, model in models.items()}
    pq.write_table(pa.table(results), output)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
