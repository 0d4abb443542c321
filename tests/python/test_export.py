"""Exported headers compile cleanly, share one program, and agree with the TorchScript files."""

import csv
import ctypes
import json
import os
import shutil
import subprocess
import tempfile
import unittest
import warnings
from pathlib import Path

import numpy as np
import torch
from routes import onnx_outputs
from seeds import SHIFT
from test_torchscript import ergon

NAMES = ['a "b" \\', "*/ ??/ é {x}", "#error\\", "constant"]
MODELS = {
    "neural": ["train", "numbers.csv", "--steps", 60, "--hidden", "19,9"],
    "mlp": ["train", "numbers.csv", "--steps", 60, "--hidden", 8, "--potential", "mlp"],
    "mixture": ["train", "numbers.csv", "--steps", 20, "--potential", "mixture"],
    "gaussian": ["train", "numbers.csv", "--steps", 200, "--potential", "gaussian"],
    "typed": ["train", "typed.csv", "--steps", 200, "--hidden", "24,9"],
    "networks": ["train", "typed.csv", "--steps", 20, "--hidden", 8, "--base", "autoregressive"],
    "rules": ["train", "rules.csv", "--steps", 20, "--hidden", 8, "--base", "autoregressive"],
    "levels": ["train", "mixed.csv", "--columns", "u,v", "--steps", 20],
    "closed": ["fit", "gaussian", "mixed.csv", "--columns", "x,y"],
    "counts": ["fit", "categorical", "mixed.csv", "--columns", "u,v"],
    "field": ["fit", "mrf", "mixed.csv", "--columns", "u,v"],
    "network": ["fit", "network", "mixed.csv", "--graph", "[u][v|u][x|u][y|x:v]"],
}

PROGRAM = """
#include <cstdio>
#include <string>
%s
#define TRY(m) if (std::string(argv[argc - 1]) == #m) { \\
  for (auto name : all::m::columns) std::fprintf(stderr, "%%s\\n", std::string(name).c_str()); \\
  double row[all::m::column_count], score[all::m::column_count]; \\
  while (std::fread(row, sizeof row, 1, stdin) == 1) { \\
    const double values[] = {all::m::energy(row), all::m::log_prob(row), all::m::p_value(row), \\
                             all::m::anomaly(row)}; \\
    all::m::score(row, score); \\
    std::fwrite(values, sizeof values, 1, stdout); \\
    std::fwrite(score, sizeof score, 1, stdout); \\
  } }
int main(int argc, char** argv) { %s }
"""


class Gamma(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(2))

    def forward(self, x):
        return (3 + (self.scale * x).square()).lgamma().sum(1)


class Branch(Gamma):
    def forward(self, x):
        return (self.scale * x).square().sum(1) if bool(x.isfinite().any()) else x.sum(1)


class Lists(Gamma):
    def forward(self, x):
        cells: list[float] = x.double().flatten().tolist()
        return (self.scale * x).square().sum(1) + (1 if len(cells) > 0 and max(cells) > 1e9 else 0)


class ExportTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        warnings.filterwarnings("ignore", message=".*torch.jit.*")
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        random = np.random.default_rng(SHIFT)
        a, b, c = random.normal(size=(3, 1500))
        cls.write("numbers.csv", NAMES, [np.exp(a), 1e6 + a**2 + b, c, 0 * c + 7.5])
        u, v = np.where(a > 0, 'say "no"', "yes\\"), np.where(a + b > 0, "p", "q")
        cls.write("mixed.csv", "uvxy", [u, v, a, a + c])
        fare = np.round(8 * np.exp(a / 2)) / 2
        tip = np.where((b > 0) & (c > -1), np.round(fare * (0.2 + c**2 / 50), 2), 0)
        day = np.datetime64("2024-03-01T12:00:00") + (2e6 * b + 1e5 * c**2).astype("timedelta64[s]")
        month = day.astype("datetime64[M]").astype(int) % 12 + 1
        total = np.round(fare + tip + 0.5 * (a > c), 2)
        cls.write(
            "typed.csv",
            ["fare", "tip", "total", "month", "paid", "seats", "when"],
            [fare, tip, total, month, np.where(b > 0, "card", "cash"), np.round(abs(c)), day],
        )
        town = random.integers(90, size=1500)
        billed = np.round(50 * np.exp(a), 2)
        paid = np.round(billed * random.uniform(size=1500), 2)
        places = [
            [f"{kind} {number}" for number in n]
            for kind, n in zip("tc", (town, town % 4), strict=True)
        ]
        cls.write("rules.csv", ["town", "country", "billed", "paid"], [*places, billed, paid])
        for name, (*command,) in MODELS.items():
            words = [cls.folder / word if str(word).endswith(".csv") else word for word in command]
            model, header = cls.folder / f"{name}.pt", cls.folder / f"{name}.hpp"
            ergon(*words, "-o", model)
            ergon("export", model, "-o", header, "--namespace", f"all::{name}")
        includes = "".join(f'#include "{name}.hpp"\n' for name in MODELS)
        (cls.folder / "main.cpp").write_text(
            PROGRAM % (includes, " ".join(f"TRY({m})" for m in MODELS))
        )
        (cls.folder / "again.cpp").write_text(2 * includes)

    @classmethod
    def write(cls, name, header, columns):
        with open(cls.folder / name, "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header, *zip(*columns, strict=True)])

    def expected(self, script, x):
        has_score = not all(script.categories)
        score = script.score(x) if has_score else torch.full_like(x, torch.nan)
        methods = (script.energy, script.log_prob, script.p_value, script.anomaly)
        return torch.column_stack([*(method(x) for method in methods), score])

    def odd_rows(self, script, name):
        x = script.sample(40)
        is_continuous = torch.tensor([not levels for levels in script.categories])
        x[:10] += 30 * torch.randn(10, x.shape[1]) * is_continuous
        x[10, 0] = -1 if name == "levels" else torch.nan
        x[15:20, -1] += 4e7 * (name == "typed")  # Later dates.
        x[30:, -3:] = x[20:30, -3:]  # Levels that the data never had together.
        return x

    def check(self, compiler):
        if compiler is None:
            self.skipTest("this compiler is not installed")
        flags = ["-std=c++17", "-O2", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]
        subprocess.run([compiler, *flags, "main.cpp", "again.cpp"], cwd=self.folder, check=True)
        torch.manual_seed(SHIFT)
        for name in MODELS:
            script = torch.jit.load(self.folder / f"{name}.pt")
            x = self.odd_rows(script, name)
            run = subprocess.run(
                [self.folder / "a.out", name], input=x.numpy().tobytes(), capture_output=True
            )
            self.assertEqual(run.stderr.decode().splitlines(), script.columns)
            actual = np.frombuffer(run.stdout).reshape(len(x), -1)
            self.assertTrue(np.isnan(actual[10]).all(), name)
            others = np.arange(len(x)) != 10
            expected = self.expected(script, x[others])
            np.testing.assert_allclose(actual[others], expected, 1e-7, 1e-7, err_msg=name)

    def test_the_script_agrees_with_eval_on_a_mixed_model(self):
        model, rows, scores = (self.folder / name for name in ("typed.pt", "s.csv", "e.npy"))
        script = torch.jit.load(model)
        x = script.sample(200)
        x[:50, 4] = 1 - x[:50, 4]
        cells = [list(column) for column in x.numpy().T]
        cells[4] = [script.categories[4][int(level)] for level in cells[4]]
        cells[6] = np.array(cells[6]).astype("datetime64[s]")
        self.write("s.csv", script.columns, cells)
        ergon("eval", model, rows, "-o", scores)
        np.testing.assert_allclose(self.expected(script, x)[:, :4], np.load(scores), 1e-6, 1e-6)

    def test_c_headers_compile_alone_and_give_the_same_anomaly(self):
        flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-x", "c", "m.h"]
        for name in ("neural", "typed", "levels", "network"):
            ergon("export", self.folder / f"{name}.pt", "-o", self.folder / "m.h")
            for compiler in filter(None, (shutil.which("gcc", path=os.defpath), "clang")):
                subprocess.run([compiler, *flags, "-fsyntax-only"], cwd=self.folder, check=True)
            library = ["-shared", "-fPIC", "-DERGON_API=", "-o", f"{name}.so", "-lm"]
            subprocess.run(["clang", *flags, *library], cwd=self.folder, check=True)
            anomaly = ctypes.CDLL(self.folder / f"{name}.so").ergon_model_anomaly
            anomaly.restype = ctypes.c_double
            script = torch.jit.load(self.folder / f"{name}.pt")
            x = script.sample(20)
            found = [anomaly(row.ctypes) for row in x.numpy()]
            np.testing.assert_allclose(found, script.anomaly(x), 1e-6, 1e-6, err_msg=name)

    def test_onnx_agrees_and_keeps_the_names(self):
        torch.manual_seed(SHIFT)
        for name in ("neural", "typed", "levels", "network"):
            ergon("export", self.folder / f"{name}.pt", "-o", self.folder / "m.onnx")
            script = torch.jit.load(self.folder / f"{name}.pt")
            x = self.odd_rows(script, name)
            found = onnx_outputs(self.folder / "m.onnx", x=x)
            self.assertEqual(json.loads(str(found["about columns"])), script.columns)
            self.assertEqual(json.loads(str(found["about categories"])), script.categories)
            methods = ("energy", "log_prob", "p_value", "anomaly", "score")
            actual = np.column_stack([found[method] for method in methods])
            np.testing.assert_allclose(actual, self.expected(script, x), 1e-7, 1e-7, err_msg=name)

    def test_the_systems_gcc(self):
        self.check(shutil.which("g++", path=os.defpath))

    def test_clang(self):
        self.check(shutil.which("clang++"))

    def test_what_cannot_be_exported_says_why(self):
        def complaint(model, *options):
            command = [os.environ["ERGON"], "export", model, "-o", "no.hpp", *options]
            run = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
            self.assertEqual(run.returncode, 2)
            self.assertFalse((self.folder / "no.hpp").exists())
            return run.stderr

        for name in ("2x", "a b", "class", "a::std", "", "a{}"):
            self.assertIn("cannot be a namespace", complaint("mlp.pt", "--namespace", name))
        fixtures = Path(__file__).resolve().parent.parent / "fixtures" / "1"
        self.assertIn("torch::jit::load", complaint(fixtures / "chain.pt"))
        self.assertIn("--size is for an image prior", complaint("mlp.pt", "--size", "9,9"))
        self.assertIn("each from 8 to 512", complaint(fixtures / "image.pt", "--size", "9,9000"))
        own = self.folder / "own.pt"
        for potential, cause in (
            (Gamma(), "operator lgamma"),
            (Branch(), "plain number"),
            (Lists(), "tolist"),
        ):
            torch.jit.script(potential).save(own)
            options = ["--columns", "x,y", "--potential", own, "--steps", 5]
            ergon("train", self.folder / "mixed.csv", "-o", self.folder / "rare.pt", *options)
            self.assertRegex(complaint("rare.pt"), f"{cause}.*torch::jit::load")
            self.assertTrue(torch.jit.load(self.folder / "rare.pt").sample(3).isfinite().all())

    def test_fast_math_is_refused_and_milder_options_are_right(self):
        ergon("export", self.folder / "typed.pt", "-o", self.folder / "m.h")
        script = torch.jit.load(self.folder / "typed.pt")
        x = script.sample(9)
        x[0, 0] = torch.nan
        for i, compiler in enumerate(filter(None, (shutil.which("gcc", path=os.defpath), "clang"))):
            build = [compiler, "-O2", "-shared", "-fPIC", "-DERGON_API=", "-x", "c", "m.h", "-lm"]
            for flag in ("-ffast-math", "-Ofast", "-ffinite-math-only"):
                run = subprocess.run([*build, flag], cwd=self.folder, capture_output=True)
                self.assertIn(b"wrong numbers", run.stderr)
            mild = ["-fassociative-math", "-freciprocal-math", "-fno-signed-zeros"]
            mild += ["-fno-trapping-math", "-o", f"mild{i}.so"]
            subprocess.run([*build, *mild], cwd=self.folder, check=True)
            anomaly = ctypes.CDLL(self.folder / f"mild{i}.so").ergon_model_anomaly
            anomaly.restype = ctypes.c_double
            actual = [anomaly(row.ctypes) for row in x.numpy()]
            np.testing.assert_allclose(actual, [np.nan, *script.anomaly(x[1:])], 1e-6, 1e-6)
