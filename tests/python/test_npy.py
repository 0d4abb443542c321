"""Ergon reads the .npy files that NumPy writes, and the reverse."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
from seeds import SHIFT


class NpyTest(unittest.TestCase):
    def test_any_type_and_order_comes_through_impute_unchanged(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        table = np.random.default_rng(SHIFT).integers(0, 100, size=(60, 3))

        def ergon(*arguments):
            subprocess.run([os.environ["ERGON"], *arguments, "-q"], check=True, cwd=folder)

        np.save(folder / "in.npy", table)
        ergon("train", "in.npy", "-o", "m.pt", "--steps", "0")
        for dtype, order in [(">f8", "F"), ("<f2", "C"), (">i2", "C"), ("u1", "F"), ("<u8", "C")]:
            with self.subTest(dtype=dtype, order=order):
                np.save(folder / "in.npy", table.astype(dtype, order=order))
                ergon("impute", "m.pt", "in.npy", "-o", "out.npy")
                np.testing.assert_array_equal(np.load(folder / "out.npy")[:, :3], table)
