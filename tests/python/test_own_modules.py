"""Users' own TorchScript modules train and serve as operators, and image priors run in PyTorch."""

import subprocess
import tempfile
import unittest
import warnings
from pathlib import Path

import numpy as np
import torch
from routes import Header, onnx_outputs
from seeds import SHIFT
from test_torchscript import ergon


class Quadratic(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 3)

    def forward(self, x):
        return self.layer(x.view(x.size(0), -1)).square().sum(1) + 0.1 * x.square().sum(1)


class NoisyEdges(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Conv2d(1, 4, 3)

    def forward(self, x, noise):
        return torch.nn.functional.silu(self.layer(x)).sum((1, 2, 3)) / (1 + noise)


class Edges(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Conv2d(1, 4, 3)

    def forward(self, x):
        return self.layer(x).square().sum((1, 2, 3))


class Spring(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.length = torch.nn.Parameter(torch.tensor(3.0))
        self.log_stiffness = torch.nn.Parameter(torch.tensor(0.0))

    def forward(self, x):
        stretch = (x[:, 2] - x[:, 1] - self.length) * self.log_stiffness.exp()
        return (stretch.square() + ((x[:, 1] - 500) / 30).square()) / 2


class Conditional(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(2, 32),
            torch.nn.SiLU(),
            torch.nn.Linear(32, 32),
            torch.nn.SiLU(),
            torch.nn.Linear(32, 1),
        )

    def forward(self, x, context):
        return self.layers(torch.cat([x, context], 1))


class Cube(torch.nn.Module):
    def forward(self, x):
        return x**3


class OwnModulesTest(unittest.TestCase):
    def setUp(self):
        warnings.filterwarnings("ignore", message=".*torch.jit.*")
        torch.manual_seed(SHIFT)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.data, self.path, self.out = (self.folder / name for name in ("d.npy", "m.pt", "o.npy"))

    def saved(self, module):
        torch.jit.script(module).save(self.folder / "own.pt")
        return self.folder / "own.pt"

    def test_a_correction_over_the_base_is_exported_whole(self):
        x = torch.randn(1000, 2).double()
        np.save(self.data, x)
        own = ["--potential", self.saved(Quadratic()), "--over-base", "--steps", 400]
        ergon("train", self.data, "-o", self.path, *own)
        ergon("eval", self.path, self.data, "-o", self.out)
        log_densities = np.load(self.out)[:, 1]
        np.testing.assert_allclose(torch.jit.load(self.path).log_prob(x).detach(), log_densities)
        self.assertAlmostEqual(log_densities.mean(), -np.log(2 * np.pi * np.e), delta=0.3)

    def test_a_conditional_network_finds_two_modes_and_is_exported(self):
        def rows(count):
            context, noise = torch.randn(2, count).double()
            noise = torch.randn(count).sign() + 0.4 * noise
            modes = torch.distributions.Normal(torch.tensor([[-1.0], [1.0]]), 0.4)
            truth = modes.log_prob(noise).logsumexp(0).mean() - np.log(2)
            return torch.stack([context, context.sin() + noise], 1), truth.item()

        np.save(self.data, rows(6000)[0])
        own = ["--potential", self.saved(Conditional()), "--target", "x2"]
        ergon("train", self.data, "-o", self.path, *own)
        x, truth = rows(3000)
        np.save(self.data, x)
        ergon("eval", self.path, self.data, "-o", self.out)
        expected = np.load(self.out)[:, 1]
        self.assertAlmostEqual(expected.mean(), truth, delta=0.03)

        x, expected = x[:20], expected[:20]
        for ending in ("h", "onnx"):
            ergon("export", self.path, "-o", self.folder / f"m.{ending}")
        header = Header(self.folder / "m.h", "clang")
        for found in (
            torch.jit.load(self.path).log_prob(x).detach(),
            onnx_outputs(self.folder / "m.onnx", x=x.numpy())["log_prob"],
            header.each_row("log_prob", x.numpy(), ()),
        ):
            np.testing.assert_allclose(found, expected, 1e-6, 1e-6)

    def test_a_table_potential_and_an_operator(self):
        x = torch.randn(2000, 2).double()
        np.save(self.data, x)
        ergon(
            "train",
            self.data,
            "-o",
            self.path,
            "--potential",
            self.saved(Quadratic()),
            "--steps",
            400,
            "--preprocess",
            "whiten",
        )
        log_probs = torch.jit.load(self.path).log_prob(x)
        self.assertAlmostEqual(log_probs.mean().item(), -np.log(2 * np.pi * np.e), delta=0.08)
        ergon("eval", self.path, self.data, "-o", self.out)
        np.testing.assert_allclose(log_probs, np.load(self.out)[:, 1], atol=1e-8)

        np.save(self.data, [1.0, -0.125])
        ergon(
            "solve",
            self.path,
            self.data,
            "-o",
            self.out,
            "--noise",
            1e-3,
            "--operator",
            f"script:{self.saved(Cube())}",
        )
        np.testing.assert_allclose(np.load(self.out), [[1, -0.5]], atol=1e-3)

    def test_the_wrong_output_shape_is_refused(self):
        np.save(self.data, torch.randn(200, 2))
        with self.assertRaises(subprocess.CalledProcessError) as caught:
            ergon("train", self.data, "-o", self.path, "--potential", self.saved(Cube()))
        self.assertEqual(caught.exception.returncode, 2)

    def test_image_priors(self):
        x = torch.rand(12, 1, 12, 10)
        np.save(self.data, x[:, 0])
        for potential in ["experts", "conv", "tv", self.saved(Edges())]:
            with self.subTest(str(potential)):
                steps = [] if potential == "tv" else ["--steps", 3]
                ergon(
                    "train",
                    self.data,
                    "-o",
                    self.path,
                    "--potential",
                    potential,
                    "--crop",
                    8,
                    *steps,
                )
                ergon("eval", self.path, self.data, "-o", self.out)
                model = torch.jit.load(self.path)
                np.testing.assert_allclose(model(x.double()), np.load(self.out)[:, 0], rtol=1e-4)
                self.assertEqual(model.score(x).shape, x.shape)
                self.assertEqual(model.sample(3).isfinite().sum(), 3 * 8 * 8)

    def test_energies_with_noise_levels_by_each_route(self):
        x = (torch.rand(200, 1, 9, 8) + torch.linspace(0, 1, 8)) / 2
        np.save(self.data, x[:, 0])
        some = x[:3].double().numpy()
        for name, potential, options in (
            ("multiscale", None, []),
            ("plain", Edges(), []),
            ("with noise", NoisyEdges(), []),
            ("on crops", NoisyEdges(), ["--crop", 8]),
        ):
            with self.subTest(name):
                own = ["--potential", self.saved(potential)] if potential else []
                ergon("train", self.data, "-o", self.path, "--steps", 20, *own, *options)
                ergon("eval", self.path, self.data, "-o", self.out)
                rows = np.load(self.out)
                model = torch.jit.load(self.path)
                np.testing.assert_allclose(model(x).detach(), rows[:, 0], 1e-3, 1e-2)
                self.assertAlmostEqual(model.sample(50).mean().item(), 0.5, delta=0.05)
                if options:
                    continue
                np.testing.assert_allclose(model.anomaly(x).detach(), rows[:, 5], atol=0.02)
                onnx = self.path.with_suffix(".onnx")
                ergon("export", self.path, "-o", onnx)
                outputs = onnx_outputs(onnx, x=some)
                np.testing.assert_allclose(outputs["anomaly"], rows[:3, 5], atol=0.02)
                np.testing.assert_allclose(outputs["score"], model.score(x[:3]), 1e-3, 1e-2)

    def test_a_potential_sees_the_datas_own_units_and_every_column(self):
        # A spring of length 4, far from the origin and beside a constant.
        start = 500 + 30 * torch.randn(3000).double()
        x = torch.stack([0 * start + 7, start, start + 4 + 0.5 * torch.randn(3000)], 1)
        np.save(self.data, x)
        ergon("train", self.data, "-o", self.path, "--potential", self.saved(Spring()))
        model = torch.jit.load(self.path)
        self.assertAlmostEqual(model.own.length.item(), 4, delta=0.06)
        self.assertAlmostEqual(model.own.log_stiffness.exp().item(), 2, delta=0.15)
        np.testing.assert_allclose(model.energy(x[:9]), model.own(x[:9]), 1e-6, 1e-6)
