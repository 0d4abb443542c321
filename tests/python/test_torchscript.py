"""A model file runs in plain PyTorch, and agrees with the program that wrote it."""

import json
import os
import subprocess
import tempfile
import unittest
import warnings
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from records import stored_tensors
from seeds import SHIFT


def ergon(*arguments):
    subprocess.run([os.environ["ERGON"], *map(str, arguments), "--quiet"], check=True)


class TorchScriptTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        warnings.filterwarnings("ignore", message=".*torch.jit.load.*")
        torch.set_num_threads(1)
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        data, cls.path, rows = folder / "data.csv", folder / "model.pt", folder / "rows.csv"

        # Skewed and dependent columns of very different scales, exact in both float types.
        a, b, c = np.random.default_rng(SHIFT).normal(size=(3, 10000))
        table = np.stack([1e-5 * np.exp(a), 1e6 * (a * a + 0.3 * b), 40 + c * np.exp(b / 2)], 1)
        cls.x = torch.from_numpy(table).float().double()
        np.savetxt(data, cls.x, delimiter=",", header="a,b,c", comments="")
        ergon("train", data, "-o", cls.path, "--base", "gaussian", "--steps", 400)
        ergon("eval", cls.path, data, "-o", rows, "--score")
        written = torch.from_numpy(np.loadtxt(rows, delimiter=",", skiprows=1))
        cls.expected = {
            "forward": written[:, 0],
            "energy": written[:, 0],
            "log_prob": written[:, 1],
            "score": written[:, 3:-1],
            "anomaly": written[:, -1],
        }
        cls.p_values = written[:, 2]
        cls.model = torch.jit.load(cls.path)

    def check(self, rows, dtype):
        for method, expected in self.expected.items():
            with torch.no_grad():
                actual = getattr(self.model, method)(self.x[:rows].to(dtype))
                self.assertFalse(torch.is_grad_enabled())
            self.assertEqual(actual.dtype, dtype)
            torch.testing.assert_close(actual.double(), expected[:rows], rtol=1e-6, atol=1e-6)

    def test_agrees_at_both_batch_sizes_in_both_types(self):
        for rows in (1, 10000):
            for dtype in (torch.float32, torch.float64):
                self.check(rows, dtype)

    def test_agrees_from_several_threads(self):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self.check, [1, 50, 700] * 8, [torch.float32, torch.float64] * 12))

    def test_p_values_agree(self):
        torch.testing.assert_close(self.model.p_value(self.x), self.p_values, rtol=0, atol=1e-12)

    def test_score_is_the_gradient_of_log_prob(self):
        x = self.x[:20].clone().requires_grad_()
        (gradient,) = torch.autograd.grad(self.model.log_prob(x).sum(), x)
        torch.testing.assert_close(gradient, self.expected["score"][:20])

    def test_works_under_inference_mode(self):
        with torch.inference_mode():
            self.check(5, torch.float64)
            self.assertEqual(self.model.sample(2).shape, (2, 3))

    def test_samples_have_the_medians_of_the_programs(self):
        torch.manual_seed(SHIFT)
        drawn = self.path.with_name("drawn.npy")
        ergon("sample", self.path, "-n", 20000, "-o", drawn)
        below = self.model.sample(4000) < torch.tensor(np.load(drawn)).median(0).values
        self.assertLess((below.double().mean(0) - 0.5).abs().max(), 0.04)

    def test_weights_can_be_read_without_torchscript(self):
        with zipfile.ZipFile(self.path) as archive:
            description = json.loads(archive.read("archive/extra/ergon.json"))
        self.assertEqual(description["columns"], self.model.columns)
        values = stored_tensors(self.path)["potential.network.readout"]
        self.assertIn(values.tolist(), [buffer.tolist() for buffer in self.model.buffers()])
