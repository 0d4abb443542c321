"""Scores a Parquet file with a stored scikit-learn mixture, and prints the seconds that it took.

They run from reading the rows to writing the scores, and leave out Python's start and its imports.
"""

import pickle
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

if __name__ == "__main__":
    model, data, output = sys.argv[1:]
    pa.set_cpu_count(1)
    mixture = pickle.loads(Path(model).read_bytes())
    start = time.perf_counter()
    rows = np.column_stack([column.to_numpy() for column in pq.read_table(data).columns])
    pq.write_table(pa.table({"log_density": mixture.score_samples(rows)}), output)
    print(time.perf_counter() - start)
