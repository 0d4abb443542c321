"""Every kind of model gives what eval and predict give, in LibTorch, ONNX Runtime and C."""

import csv
import ctypes
import json
import os
import subprocess
import tempfile
import unittest
import warnings
from pathlib import Path

import numpy as np
import torch
from routes import COMPILERS, Header, onnx_outputs, script_outputs
from seeds import SHIFT
from test_compatibility import DATA, VERSIONS
from test_torchscript import ergon
from torch import nn

LATEST = VERSIONS[-1]
SCORES = ["energy", "log_prob", "p_value", "anomaly"]
# Those that are trained here, on a fixture's data. The fixtures themselves come beside them.
TRAINED = {
    "layers": ("table.csv", "train --potential layers.pt --over-base --steps 60"),
    "corrected": (
        "table.csv",
        "train --base autoregressive --potential layers.pt --over-base --steps 20",
    ),
    "mlp": ("table.csv", "train --potential mlp --hidden 8 --steps 40"),
    "closed": ("table.csv", "fit gaussian --columns x,y"),
    "field": ("table.csv", "fit mrf --columns u,v"),
    "experts": ("images.npy", "train --potential experts --steps 2"),
    "conv": ("images.npy", "train --potential conv --steps 5"),
    "multiscale": ("whole.npy", "train --potential multiscale --steps 20"),
    "tv": ("images.npy", "train --potential tv"),
    "filters": ("images.npy", "train --potential filters.pt --steps 5"),
}


class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(nn.Linear(2, 12), nn.LayerNorm(12), nn.GELU())
        self.mixer = nn.TransformerEncoderLayer(6, 2, 8, batch_first=True)
        self.second = nn.Sequential(nn.Conv1d(2, 3, 3), nn.BatchNorm1d(3), nn.Softplus())

    def forward(self, x):
        units = self.second(self.mixer(self.first(x).view(x.size(0), 2, 6)))
        return units[:, [0, 2]].mean((1, 2)) + x[:, 0].tanh() / 9


class Filters(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(1, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.SiLU())

    def forward(self, x):
        return self.layers(x).square().sum((1, 2, 3)) + x.square().sum((1, 2, 3))


def describe(model):
    return json.loads(subprocess.check_output([os.environ["ERGON"], "info", model, "--json"]))


def rows_of(path, about):
    if path.suffix == ".npy":
        return np.load(path)[:, None].astype(float)
    with open(path) as file:
        lines = list(csv.DictReader(file))

    def number(cell, name, levels):
        if name in about.get("dates", []):
            return np.datetime64(cell).astype(float)
        return levels.index(cell) if levels else float(cell)

    columns = list(zip(about["columns"], about["categories"], strict=True))
    return np.array([[number(line[own[0]], *own) for own in columns] for line in lines], float)


class RoutesTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        warnings.filterwarnings("ignore", message=".*torch.jit.*")
        torch.manual_seed(SHIFT)
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        os.chdir(cls.folder)
        torch.jit.script(Layers()).save("layers.pt")
        torch.jit.script(Filters()).save("filters.pt")
        np.save("whole.npy", np.random.default_rng(SHIFT).random((40, 8, 8), np.float32))
        cls.models = {
            f"{path.stem}{version.name}": (path, version / DATA[path.stem])
            for version in VERSIONS
            for path in version.glob("*.pt")
            if path.stem != "chain"
        }
        for name, (data, command) in TRAINED.items():
            verb, options = command.split(" --", 1)
            path = (cls.folder if data == "whole.npy" else LATEST) / data
            ergon(*verb.split(), path, *f"--{options} -o {name}.model".split())
            cls.models[name] = (cls.folder / f"{name}.model", path)

    def results_of(self, *command):
        ergon(*command, "-o", "results.csv")
        with open("results.csv") as file:
            return {name: column for name, *column in zip(*csv.reader(file), strict=True)}

    def expected(self, model, data, about, x):
        kind = about["kind"]
        has_score = kind in ("table", "graph") and not all(about["categories"])
        options = ["--score"] * has_score + ["--explain", "--rate", 0.99] * (kind == "log")
        found = self.results_of("eval", model, data, *options)

        def numbers(*names):
            return np.array([[float(c or "nan") for c in found[name]] for name in names]).T

        if kind == "image":
            images = torch.tensor(x, requires_grad=True)
            (slopes,) = torch.autograd.grad(torch.jit.load(model).energy(images).sum(), images)
            names = ["energy"] + ["anomaly"] * ("height" in about["architecture"])
            return {name: numbers(name)[:, 0] for name in names} | {"score": -slopes.numpy()}
        found["log_prob"] = found["log_density"]
        expected = {name: numbers(name)[:, 0] for name in SCORES}
        if not about["summary"]["log_z"]["trusted"]:
            del expected["log_prob"]
        if has_score:
            found = {"score_" + name: ["nan"] * len(x) for name in about["columns"]} | found
            expected["score"] = numbers(*("score_" + name for name in about["columns"]))
        if kind == "predictor":
            found = self.results_of("predict", model, data)
            if "paid" in about["targets"]:
                levels = about["categories"][about["columns"].index("paid")]
                found["paid"] = [str(levels.index(cell)) for cell in found["paid"]]
                expected["probabilities"] = numbers(*(f"p_paid_{level}" for level in levels))
            expected["predict"] = numbers(*about["targets"])
            expected["outside"] = numbers("outside")[:, 0]
        return expected

    def from_header(self, header, about, x, expected):
        if about["kind"] != "log":
            work = [np.zeros(header.size("work_size"))] if about["kind"] == "image" else []
            return {k: header.each_row(k, x, v.shape[1:], *work) for k, v in expected.items()}
        state = np.zeros(header.call("state_size", result=ctypes.c_int))
        header.call("start", state)
        states, fields = [], ["log_prob", "p_value", "anomaly", "time", "culprit", "energy"]
        for row in x:
            header.call("step", state, row)
            states.append(state.copy())
        return dict(zip(fields, np.array(states).T, strict=False))

    def test_every_model_by_every_route(self):
        for name, (model, data) in sorted(self.models.items()):
            with self.subTest(name):
                about = describe(model)
                x = rows_of(data, about)
                expected = self.expected(model, data, about, x)
                size = ["--size", "8,8"] * (about["kind"] == "image")
                for ending in (".h", ".onnx"):
                    ergon("export", model, "-o", name + ending, *size)
                # A script of format 1 has no anomaly.
                stored = [k for k in expected if k != "anomaly" or about["format_version"] > 1]
                routes = {"LibTorch": script_outputs(model, stored, x)}
                for compiler in COMPILERS:
                    header = Header(self.folder / f"{name}.h", compiler)
                    routes[compiler] = self.from_header(header, about, x, expected)
                routes["ONNX Runtime"] = onnx_outputs(f"{name}.onnx", x=x)
                for route, found in routes.items():
                    for method in stored if route == "LibTorch" else expected:
                        # An image prior computes in float32.
                        slack = 2e-4 * np.abs(expected[method]).max() if size else 1e-6
                        np.testing.assert_allclose(
                            found[method],
                            expected[method],
                            1e-6,
                            slack,
                            err_msg=f"{route}: {method}",
                        )

    def test_onnx_has_the_columns_and_the_verdict(self):
        model, data = self.models["predictor2"]
        ergon("export", model, "-o", "m.onnx")
        about = describe(model)
        found = onnx_outputs("m.onnx", x=rows_of(data, about)[:0])
        for key in ("columns", "categories", "dates", "targets", "verdict"):
            self.assertEqual(json.loads(str(found[f"about {key}"])), about[key])
        self.assertEqual(found["quantiles"].shape, (0, 2, 3))

    def test_a_header_and_a_script_draw_as_the_program_does(self):
        count, random = 3000, np.random.default_rng(SHIFT)
        for name in (
            f"mixed{LATEST.name}",
            f"graph{LATEST.name}",
            f"networks{LATEST.name}",
            "layers",
            "corrected",
            "field",
            "closed",
        ):
            with self.subTest(name):
                model = self.models[name][0]
                ergon("sample", model, "-n", count, "-o", "draws.csv")
                ergon("export", model, "-o", f"draw-{name}.h")
                header = Header(self.folder / f"draw-{name}.h", COMPILERS[0], "-O2")
                uniforms = random.random((count, header.size("uniform_count")))
                uniforms[0], uniforms[1] = 0, np.nextafter(1, 0)
                script = torch.jit.load(model)

                def statistics(draws, script=script):
                    return np.column_stack([draws, script.p_value(torch.as_tensor(draws)).detach()])

                expected = statistics(rows_of(Path("draws.csv"), describe(model)))
                marks = np.quantile(expected, np.linspace(0.05, 0.95, 7), 0, keepdims=True)
                marks += 1e-9 * (1 + np.abs(marks))
                shape = (header.size("column_count"),)
                for draws in (header.each_row("sample", uniforms, shape), script.sample(count)):
                    # A mean would go by one far draw, so compare the shares under some quantiles.
                    gaps = (statistics(draws) <= marks).mean(1) - (expected <= marks).mean(1)
                    self.assertLess(np.abs(gaps).max(), 4.5 * np.sqrt(0.5 / count))

    def test_a_header_borrows_what_is_too_large_for_a_stack(self):
        random, labels = np.random.default_rng(SHIFT), list("abcdefghij")
        table = np.c_[random.integers(4, size=(60, 10)), random.normal(size=60)]
        np.savetxt("wide.csv", table, "%g", ",", header=",".join([*labels, "x"]), comments="")
        ergon("fit", "crf", "wide.csv", "--labels", ",".join(labels), "--steps", 1, "-o", "wide.pt")
        ergon("export", "wide.pt", "-o", "wide.h")
        header = Header(self.folder / "wide.h", COMPILERS[0])
        x = rows_of(Path("wide.csv"), describe("wide.pt"))[:3]
        found = header.each_row("energy", x, (), np.zeros(header.size("work_size")))
        np.testing.assert_allclose(found, script_outputs("wide.pt", ["energy"], x)["energy"])

    def test_a_table_crf_gives_its_best_labels(self):
        model, data = self.models[f"crf{LATEST.name}"]
        about = describe(model)
        x = rows_of(data, about)
        tagged = self.results_of("tag", model, data)
        expected = x.copy()
        for label in about["labels"]:
            j = about["columns"].index(label)
            expected[:, j] = [about["categories"][j].index(cell) for cell in tagged[label]]
        for ending in (".h", ".onnx"):
            ergon("export", model, "-o", "best" + ending)
        header = Header(self.folder / "best.h", COMPILERS[0])
        np.testing.assert_equal(header.each_row("best", x, x.shape[1:]), expected)
        np.testing.assert_equal(script_outputs(model, ["best"], x)["best"], expected)
        np.testing.assert_equal(onnx_outputs("best.onnx", x=x)["best"], expected)
