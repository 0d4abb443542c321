"""Each family that `ergon fit` knows runs in plain PyTorch."""

import tempfile
import unittest
import warnings
from pathlib import Path

import numpy as np
import torch
from seeds import SHIFT
from test_torchscript import ergon

WIDE = [f"w{j}" for j in range(22)]
FAMILIES = {
    "normal": ["normal", "--columns", "u,v"],
    "gaussian": ["gaussian", "--columns", "u,v"],
    "categorical": ["categorical", "--columns", "a,b"],
    "network": ["network", "--graph", "[v|a:u][u|b][a][b|a]"],
    "field": ["mrf", "--cliques", "a:b:w0,w0:w1"],
    "wide field": ["mrf", "--columns", ",".join(WIDE), "--steps", 1000],
}


class FamiliesTest(unittest.TestCase):
    def test_each_gives_the_same_log_prob_and_samples(self):
        warnings.filterwarnings("ignore", message=".*torch.jit.load.*")
        torch.set_num_threads(1)
        torch.manual_seed(SHIFT)
        random = np.random.default_rng(SHIFT)
        a = random.integers(3, size=2000)
        b = (random.random(2000) < 0.2 + 0.3 * a).astype(int)
        u = b + random.normal(size=2000)
        table = {"a": a, "b": b, "u": u, "v": a * u + random.normal(size=2000)}
        table |= {name: b ^ (random.random(2000) < 0.35) for name in WIDE}

        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        data, path, out = folder / "data.csv", folder / "model.pt", folder / "out.npy"
        np.savetxt(data, np.stack([*table.values()], 1), delimiter=",", header=",".join(table))
        for name, (family, *options) in FAMILIES.items():
            with self.subTest(name):
                ergon("fit", family, data, "-o", path, *options)
                model = torch.jit.load(path)
                x = torch.tensor(np.stack([table[c] for c in model.columns], 1)).double()
                continuous = [j for j, levels in enumerate(model.categories) if not levels]
                ergon("eval", path, data, "-o", out, *(["--score"] if continuous else []))
                self.check_rows(model, x, continuous, torch.from_numpy(np.load(out)))
                ergon("sample", path, "-n", 4000, "-o", out)
                self.check_samples(model.sample(4000), torch.from_numpy(np.load(out)))

    def check_rows(self, model, x, continuous, written):
        with torch.inference_mode():
            torch.testing.assert_close(model.log_prob(x), written[:, 1], rtol=1e-12, atol=1e-12)
            torch.testing.assert_close(model.log_prob(x[:1].float()), written[:1, 1].float())
            torch.testing.assert_close(model.p_value(x), written[:, 2])
            torch.testing.assert_close(model.anomaly(x), written[:, -1])
            if continuous:
                torch.testing.assert_close(model.score(x)[:, continuous], written[:, 3:-1])
        self.assertTrue(model.energy(x[:1] * torch.nan).isnan().all())
        if len(continuous) < x.shape[1]:
            with self.assertRaisesRegex(torch.jit.Error, "level's index"):
                model.energy(x + 0.5)

    def check_samples(self, drawn, expected):
        def products(rows):
            rows = torch.cat([torch.ones_like(rows[:, :1]), rows], 1)
            return rows[:, :, None] * rows[:, None, :]

        gaps = (products(drawn).mean(0) - products(expected).mean(0)).abs()
        self.assertTrue((gaps <= 5 * products(expected).std(0) * (2 / len(drawn)) ** 0.5).all())
