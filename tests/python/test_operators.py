"""Seeded random graphs: each operator, and its gradient, is LibTorch's by every route."""

import os
import random
import subprocess
import tempfile
import unittest
import warnings
from pathlib import Path

import numpy as np
import torch
from routes import COMPILERS, Header, onnx_outputs, script_outputs
from seeds import SHIFT
from torch import nn
from torch.nn import functional as f

SHAPE = (1, 2, 4, 6)
torch.set_default_dtype(torch.float64)
torch.manual_seed(SHIFT)
WEIGHT = torch.randn(6, 37)
TRIANGLE = torch.randn(48, 48).triu()
KNOTS = torch.randn(300).sort().values
PICKS = torch.tensor([3, 0, 3, 1])


def layer(module):
    with torch.no_grad():
        for values in (*module.parameters(), *module.buffers()):
            values.copy_(torch.rand(values.shape) + 0.2)
    return module.eval().requires_grad_(False)


def places(y):
    """Indices from 0 to 3 that depend on the row."""
    return (2 + 2 * y.tanh()).long()


def written(x, y):
    x = x.clone()
    x[:, 1, 1::2] *= y[:, 0, :2]
    x[..., 0] = 3
    return f.silu(x.add_(y, alpha=2), inplace=True)


# Each takes one or two tensors of SHAPE.
UNARY = "abs neg sign exp expm1 exp2 sin cos tan atan sinh cosh tanh asinh erf erfc sigmoid"
ALONG_AXIS = "sum mean amax amin var std logsumexp softmax log_softmax cumsum"
STEPS = "floor ceil round trunc frac reciprocal"
ACTIVATIONS = "relu relu6 leaky_relu elu selu celu gelu silu mish softplus softsign logsigmoid"
OPERATORS = {
    **{name: getattr(torch, name) for name in f"{UNARY} {STEPS}".split()},
    **{name: getattr(f, name) for name in f"{ACTIVATIONS} hardtanh hardswish glu".split()},
    **{
        name: lambda x, name=name: getattr(x.abs(), name)()
        for name in ["sqrt", "rsqrt", "log", "log1p", "log2", "log10"]
    },
    **{
        name: lambda x, name=name: getattr(x.tanh() / 2, name)()
        for name in ["asin", "acos", "atanh"]
    },
    **{
        name: lambda x, name=name: getattr(x, name)(random.randrange(1, 4))
        for name in ALONG_AXIS.split()
    },
    "far": lambda x: torch.cat([(900 * x).sigmoid(), (-400 * x.abs()).exp(), (2e3 * x).sin()]),
    "tails": lambda x: (
        f.softplus(x - 40).log() + (-(-(x - 40).exp()).expm1()).log() + (x + 6).erfc().log()
    ),
    "edges": lambda x: x * ((0 * x + 1) % 0.1 + (0 * x + 1).detach() // 0.1 + ((x > 0) + (x > 1))),
    "gelu_tanh": lambda x: f.gelu(x, approximate="tanh"),
    "powers": lambda x: x**2 + x**3 + x**4 + x.abs() ** 1.5 + 2**x + (1 - x) + 1 / (3 + x * x),
    "norms": lambda x: x.norm(dim=1) + x.norm(1, 1) + x.norm(torch.inf, 1) + x.norm(3, 1),
    "whole": lambda x: x.detach().max() + x.amin() * x.mean((1, 3)).sum(),
    "max": lambda x: x.max(2).values * x.argmax(2) + x.min(2).values * x.argmin(2),
    "truths": lambda x: x.sum(3) * ((x > 1).any(3) ^ ~(x < 1.5).all(3)),
    "clamp": lambda x: x.clamp(-0.5, 1) + x.clamp_min(0.2) * x.clamp_max(-0.1),
    "nan": lambda x: (y := x.masked_fill(x > 1, torch.nan)).nan_to_num(2) + y.nansum(1),
    "product": lambda x: x @ WEIGHT + (WEIGHT.T @ x.mT).mT + x @ WEIGHT[:, :1],
    "triangle": lambda x: x.flatten(1) @ TRIANGLE + x.tril().flatten(1),
    "topk": lambda x: x.topk(2).values + x.relu().topk(2, 3, False)[0] * x.sort(2)[0][..., :2],
    "search": lambda x: (
        x * torch.bucketize(x, KNOTS) / 99 + torch.bucketize(x, KNOTS[:7], right=True)
    ),
    "index": lambda x: x[:, :, PICKS] + x.index_select(2, PICKS) * x.flip(2, 3) + x.roll(2, 3),
    "mask": lambda x: x[..., WEIGHT[:, 0] > WEIGHT[:, 0].min()],
    "slices": lambda x: x[:, 1, ::2, 1::2] * x.diagonal(0, 2, 3)[:, :, :3] + x.diff()[:, 0, :2, :3],
    "joins": lambda x: torch.stack([*x.chunk(2, 3), x[..., :1].repeat(1, 1, 1, 3)], 2),
    "pads": lambda x: sum(
        f.pad(x, (1, 2, 2, 0), mode) for mode in ("constant", "reflect", "replicate", "circular")
    ),
    "assigned": lambda x: x.index_put([x < 0], torch.tensor(0.5)),
    "nearest": nn.Upsample(scale_factor=1.5),
    "bilinear": nn.Upsample((7, 5), mode="bilinear"),
    "adaptive_pool": nn.AdaptiveAvgPool2d((3, 4)),
    "shuffle": nn.Sequential(nn.PixelUnshuffle(2), nn.Softmax(2), nn.PixelShuffle(2)),
    "linear": layer(nn.Linear(6, 5)),
    "prelu": layer(nn.PReLU(2)),
    "conv": layer(nn.Conv2d(2, 3, 3, padding=1)),
    "strided": layer(nn.Conv2d(2, 4, (2, 3), stride=(2, 1), padding=1, dilation=2, groups=2)),
    "conv1d": layer(nn.Sequential(nn.Flatten(2), nn.Conv1d(2, 3, 5, stride=3))),
    "transposed": layer(nn.ConvTranspose2d(2, 3, 3, stride=2, padding=1, output_padding=1)),
    "layer_norm": layer(nn.LayerNorm([4, 6])),
    "rms_norm": layer(nn.RMSNorm(6)),
    "group_norm": layer(nn.GroupNorm(1, 2)),
    "batch_norm": layer(nn.BatchNorm2d(2)),
    "instance_norm": layer(nn.InstanceNorm2d(2, affine=True)),
    "weight_norm": layer(nn.utils.parametrizations.weight_norm(nn.Linear(6, 5))),
    "average_pool": nn.AvgPool2d(3, 2, 1, count_include_pad=False),
    "largest_pool": nn.MaxPool2d(2),
    "global_pool": nn.AdaptiveAvgPool2d(1),
}
BINARY = "add sub mul div maximum minimum hypot atan2 logaddexp copysign remainder fmod"
OF_TWO = {
    **{name: getattr(torch, name) for name in BINARY.split()},
    "compare": lambda x, y: torch.where((x < y) & (y <= 1) | (x >= 1) & (x != y), x, y * y),
    "fused": lambda x, y: x.addcmul(x, y, value=2).lerp(y, 0.3).addcdiv(x, 2 + y.abs()),
    "power": lambda x, y: x.abs() ** y.tanh(),
    "attention": lambda x, y: (x @ y.mT).softmax(-1) @ y,
    "fused_attention": lambda x, y: f.scaled_dot_product_attention(x, y, x * y, is_causal=True),
    "cdist": lambda x, y: torch.cdist(x, y) + torch.cdist(y, x, 1),
    "losses": lambda x, y: (
        f.mse_loss(x, y) + f.smooth_l1_loss(x, y, reduction="none") * f.huber_loss(x, y)
    ),
    "two_sided": lambda x, y: f.bilinear(x, y, WEIGHT[:, :36].reshape(6, 6, 6)),
    "einsum": lambda x, y: torch.einsum("ncij,ncik->njk", x, y),
    "distances": lambda x, y: (x[0, 0, :, None] - y[0, 0]).square().sum(2).sqrt(),
    "gather": lambda x, y: x.gather(2, places(y)),
    "take": lambda x, y: x.take(places(y) - 2),
    "scatter": lambda x, y: y.scatter_add(2, places(y), x),
    "index_add": lambda x, y: x.index_add(2, PICKS, y).index_fill(3, PICKS, 1),
    "lookup": lambda x, y: (
        x[:, :, places(y)[0, 0, 0] - 4] * f.embedding(places(y), WEIGHT)[..., 0].sum()
    ),
    "written": written,
}
VIEWS = [
    lambda x: x,
    lambda x: x.view(1, 6, 4, 2).permute(0, 3, 2, 1),
    lambda x: x.view(1, 4, 2, 6).transpose(1, 2),
    lambda x: x.repeat(1, 1, 1, 2)[..., 3:9],
]
SMOOTH = [lambda x: x, torch.sin, f.silu, lambda x: x * x.flip(3).cos(), lambda x: x - x.mean()]


def random_graph(name, seed):
    """The operator, on differently laid out functions of the row, and with another after it."""

    def graph(row):
        random.seed(seed)
        x, y = (
            random.choice(VIEWS)(random.choice(SMOOTH)(values.reshape(SHAPE)).contiguous())
            for values in (row, 0.7 * row.roll(5, 1) + 0.1)
        )
        result = OF_TWO[name](x, y) if name in OF_TWO else OPERATORS[name](x)
        return (result * random.choice([1, row[0, 0], result.cos()])).reshape(1, -1)

    return graph


def export(folder, graphs):
    for name, graph in graphs.items():
        traced = torch.jit.trace(graph, torch.randn(1, 48), check_trace=False)
        traced.save(str(folder / name))
    command = [os.environ["EXPORT_FUNCTIONS"], "48", *graphs]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def values_and_gradient(graph, rows):
    rows = rows.clone().requires_grad_()
    values = torch.cat([graph(row) for row in rows.split(1)])
    (gradient,) = torch.autograd.grad(values.sin().sum(), rows)
    return values.detach().numpy(), gradient.numpy()


class OperatorsTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        warnings.simplefilter("ignore")
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        names = [*OPERATORS, *OF_TWO]
        graphs = {name: random_graph(name, SHIFT + i) for i, name in enumerate(names)}
        run = export(cls.folder, graphs)
        assert run.returncode == 0, run.stderr
        rows = torch.randn(5, 48)
        # A header's own sine and exponential are good to about this.
        nudged = [rows * (1 + 1e-13 * torch.randn_like(rows)) for _ in range(4)]
        cls.x, cls.expected, cls.rounding, cls.names = rows.numpy(), {}, {}, {}
        for i, (name, graph) in enumerate(graphs.items()):
            runs = [values_and_gradient(graph, x) for x in (rows, *nudged)]
            for letter, (exact, *others) in zip("fg", zip(*runs, strict=True), strict=True):
                cls.expected[f"{letter}{i}"] = exact
                # Near a pole, a value's last bits decide its sine.
                cls.rounding[f"{letter}{i}"] = np.abs(np.array(others) - exact).max((0, 2))
            cls.names |= {f"f{i}": name, f"g{i}": f"the gradient of {name}"}

    def check(self, found):
        for method, expected in self.expected.items():
            with self.subTest(self.names[method]):
                self.assertTrue(np.isfinite(expected).all())
                loose = 1e-10 * (1 + np.abs(expected).max()) + 10 * self.rounding[method]
                for own, exact, slack in zip(found[method], expected, loose, strict=True):
                    np.testing.assert_allclose(own, exact, 1e-6, slack)

    def test_torchscript(self):
        self.check(script_outputs(self.folder / "all.pt", self.expected, self.x))

    def test_onnx(self):
        self.check(onnx_outputs(self.folder / "all.onnx", x=self.x))

    def test_c(self):
        for compiler in COMPILERS:
            header = Header(self.folder / "all.h", compiler, "-O1")
            shapes = {name: values.shape[1:] for name, values in self.expected.items()}
            self.check({name: header.each_row(name, self.x, shapes[name]) for name in shapes})

    def test_what_has_no_rule_is_named(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        graphs = {
            "lgamma": lambda x: x.lgamma(),
            "nonzero": lambda x: x.nonzero().sum().view(1, 1) * x,
            "index": lambda x: x[x > 0].sum().view(1, 1),
            "rand_like": lambda x: x + torch.rand_like(x),
            "random": lambda x: x + torch.rand(48),
        }
        for name, line in zip(graphs, export(folder, graphs).stderr.splitlines(), strict=True):
            self.assertIn(name, line.partition(" uses ")[2])
