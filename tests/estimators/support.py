"""Generated tables, and the program to compare with."""

import os
import subprocess
import tempfile
import unittest
import warnings
from pathlib import Path

import ergon
import numpy as np
import pandas as pd
from seeds import SHIFT

QUICK = {"random_state": SHIFT, "steps": 30}


def program(*words):
    return subprocess.check_output([os.environ["ERGON"], *map(str, words), "-q"], text=True)


def animals(count=400, seed=0):
    """A column of each type. All but `weighed` go with the species."""
    random = np.random.default_rng(SHIFT + seed)
    kind = random.integers(3, size=count)
    return pd.DataFrame(
        {
            "species": pd.Categorical.from_codes(kind, ["wren", "cat", "horse"], ordered=True),
            "region": np.array(["NA", "EU", "007"])[kind],
            "flies": kind == 0,
            "tame": pd.array(kind > 0, dtype="boolean"),
            "teeth": pd.array(random.poisson(1 + 20 * kind), dtype="Int32"),
            "mass": 10.0**kind * random.lognormal(0, 0.1, count),
            "sleep": pd.to_timedelta(random.normal(600 - 200 * kind, 20).round(), "min"),
            "weighed": pd.Timestamp("2024-03-01", tz="Asia/Tokyo")
            + pd.to_timedelta(random.integers(10**7, size=count), "s"),
        },
        index=pd.Index([f"animal {i}" for i in range(count)], name="tag"),
    )


class EstimatorTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("ignore", ergon.ErgonWarning)
