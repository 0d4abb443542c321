"""For each kind of target, both headers and TorchScript give what predict and eval give."""

import csv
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
from routes import Header, onnx_outputs
from seeds import SHIFT
from test_log_export import WARNINGS
from test_torchscript import ergon

PROGRAM = """
#include <stdio.h>
#include "model%s"
#ifdef __cplusplus
#define NAME(name) shop::name
#else
#define NAME(name) shop_##name
#endif
int main(void) {
  const double shares[] = {0.02, 0.5, 0.9};
  double row[NAME(column_count)], out[64];
  while (fread(row, sizeof row, 1, stdin) == 1) {
    const int targets = NAME(target_count)();
    int count = 4 + 4 * targets;
    out[0] = NAME(log_prob)(row), out[1] = NAME(p_value)(row), out[2] = NAME(anomaly)(row);
    out[3] = NAME(outside)(row);
    NAME(predict)(row, out + 4);
    NAME(quantiles)(row, shares, 3, out + 4 + targets);
    NAME(probabilities)(row, out + count);
    for (int t = 0; t < targets; ++t) {
      const int j = NAME(target_column)(t);
      count += (int)(NAME(first_category)[j + 1] - NAME(first_category)[j]);
    }
    fwrite(out, sizeof(double), (size_t)count, stdout);
  }
  return 0;
}
"""
SHARES = [0.02, 0.5, 0.9]
INPUTS = ["a", "size", "kind", "when"]
LEVELS = {"kind": ["p", "q", "new"], "label": ["x", "y", "z", "zz"]}
# The targets, and how log Z is found.
MODELS = {
    "edge": "quadrature",
    "zeros,label": "quadrature",
    "zeros,edge,stars": "importance",
    "count": "",
    "label": "construction",
    "stars": "construction",
}


def blocks(shares):
    """Flat blocks with gaps between, which a mixture alone fits poorly."""
    return shares + np.floor(4 * shares) / 4


def generate(count, seed):
    random = np.random.default_rng(SHIFT + seed)
    a, size, noise = random.random(count), random.lognormal(0, 1.5, count), random.random(count)
    kind = random.integers(2, size=count)
    return {
        "a": a,
        "edge": a / 4 + blocks(noise) - 1,
        "size": size,
        "kind": 1.0 * kind,
        "when": 1.7e9 + random.integers(10**8, size=count),
        "zeros": np.round(
            (random.random(count) > a / 5) * (3 + a / 4 + blocks(random.random(count))), 2
        ),
        "count": 1.0 * random.poisson(20 * a),
        "stars": np.round(1 + 3 * a + noise),
        "label": np.floor(1.5 * (a + noise)),
    }


def number(name, cell):
    return LEVELS[name].index(cell) if name in LEVELS else float(cell)


def write(path, table):
    def spell(name, value):
        if np.isnan(value):
            return "NA"
        if name == "when":
            return str(np.datetime64(int(value), "s"))
        return LEVELS[name][int(value)] if name in LEVELS else str(value)

    columns = [[name, *(spell(name, value) for value in values)] for name, values in table.items()]
    path.write_text("".join(",".join(row) + "\n" for row in zip(*columns, strict=True)))


class PredictorExportTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        warnings.filterwarnings("ignore", message=".*torch.jit.*")
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        torch.manual_seed(SHIFT)
        table = cls.table = generate(70, 1)
        for name, row, value in [
            ("a", 0, 50),
            ("size", 1, -1e300),
            ("kind", 2, 2),
            ("label", 3, 3),
            ("zeros", 4, -2),
            ("stars", 5, 2.5),
            ("edge", 6, 1e4),
        ]:
            table[name][row] = value
        for values in table.values():
            values[30:][np.random.default_rng(int(values[9] * 1e3) % 99).random(40) < 0.3] = np.nan
        write(cls.folder / "a.csv", generate(3000, 0))
        write(cls.folder / "b.csv", table)

    def expected(self, model, targets):
        """In the order of the program's results."""
        rows, predictions = self.folder / "rows.npy", self.folder / "predictions.npy"
        ergon("eval", model, self.folder / "b.csv", "-o", rows)
        options = [] if targets == ["label"] else ["--quantiles", ",".join(map(str, SHARES))]
        ergon("predict", model, self.folder / "b.csv", "-o", predictions, *options)
        found = np.load(predictions)
        # Each target has an estimate, and then three quantiles or three probabilities.
        own = dict(zip(targets, np.split(found[:, :-1], len(targets), 1), strict=True))
        return np.column_stack(
            [np.load(rows)[:, 1:4], found[:, -1]]
            + [part[:, 0] for part in own.values()]
            + [part[:, 1:] * (np.nan if name == "label" else 1) for name, part in own.items()]
            + [part[:, 1:] for name, part in own.items() if name == "label"]
        )

    def from_header(self, model, x, compiler, ending, *language):
        ergon("export", model, "-o", model.with_suffix(ending), "--namespace", "shop")
        (self.folder / "main.c").write_text(PROGRAM % ending)
        subprocess.run(
            [compiler, *WARNINGS, *language, "main.c", "-lm"], cwd=self.folder, check=True
        )
        output = subprocess.check_output(self.folder / "a.out", input=x.tobytes())
        return np.frombuffer(output).reshape(len(x), -1)

    def from_script(self, script, x):
        inputs = x[:, [name in INPUTS for name in script.columns]]
        quantiles = script.quantiles(inputs, torch.tensor(SHARES, dtype=torch.float64))
        scores = script.log_prob(x), script.p_value(x), script.anomaly(x), script.outside(x)
        return np.column_stack(
            [*scores, script.predict(inputs), quantiles.flatten(1), script.probabilities(x)]
        )

    def from_onnx(self, found, x):
        names = [
            "log_prob",
            "p_value",
            "anomaly",
            "outside",
            "predict",
            "quantiles",
            "probabilities",
        ]
        return np.column_stack([found[name].reshape(len(x), -1) for name in names if name in found])

    def check_candidates_and_draws(self, header, script, x):
        """Each route's own, for one row's inputs."""
        places = [script.columns.index(name) for name in script.targets]
        rows = np.repeat(x[10:11], len(x), 0)
        rows[:, places] = candidates = x[:, places].copy()
        found = np.zeros(len(x))
        header.call("log_prob_of", rows[0], candidates, len(x), found)
        expected = script.log_prob(torch.tensor(rows))
        np.testing.assert_allclose(found, expected, 1e-6, 1e-6)
        both = script.log_prob_of(torch.tensor(x[9:11]), torch.tensor(candidates))
        np.testing.assert_allclose(both[1], expected, 1e-6, 1e-6)

        count, many = 1500, torch.tensor(rows[:1]).expand(1500, -1)
        draws = np.zeros((count, len(places)))
        uniforms = np.random.default_rng(SHIFT).random((count, header.size("uniform_count")))
        for own, draw in zip(uniforms, draws, strict=True):
            header.call("sample_targets", rows[0], own, draw)
        means = script.mean(many[:1])[0].numpy().copy()
        for found in (draws, script.sample_targets(many).numpy()):
            if "label" in script.targets:  # The last, whose first level's share is checked.
                found[:, -1], means[-1] = found[:, -1] == 0, script.probabilities(many[:1])[0, 0]
            errors = found.std(0) / np.sqrt(count) + 1 / count
            np.testing.assert_array_less(np.abs(found.mean(0) - means), 5 * errors)

    def check_estimates(self, model, header, script, in_onnx, x):
        for name in ("mean", "mode"):
            path = self.folder / "estimates.csv"
            ergon("predict", model, self.folder / "b.csv", "-o", path, "--estimate", name)
            with path.open() as file:
                rows = list(csv.DictReader(file))
            expected = [[number(t, row[t]) for t in script.targets] for row in rows]
            found = np.zeros((len(x), len(script.targets)))
            for row, out in zip(x, found, strict=True):
                header.call(name, row, out)
            for own in (found, getattr(script, name)(torch.tensor(x)), in_onnx[name]):
                # A near tie between two points may go either way.
                is_same = np.isclose(np.reshape(own, found.shape), expected, 1e-6, 1e-6).all(1)
                self.assertGreater(is_same.mean(), 0.95, name)
        names = [[*script.columns, ""][int(j)] for j in script.outside_column(torch.tensor(x))]
        self.assertEqual(names, [row["outside_column"] for row in rows])

    def test_every_route_agrees(self):
        model = self.folder / "model.pt"
        gcc = shutil.which("gcc", path=os.defpath) or "clang"
        # Each compiler builds half of the models with the loops that an older processor runs.
        loops = [[], ["-DERGON_NO_DISPATCH"]]
        for targets, method in MODELS.items():
            loops.reverse()
            with self.subTest(targets):
                options = ["--columns", ",".join(INPUTS), "--target", targets, "--hidden", "13,9"]
                options += ["--steps", 500, "--batch", 16]
                ergon("train", self.folder / "a.csv", "-o", model, *options)
                info = subprocess.check_output([os.environ["ERGON"], "info", model, "--json"])
                self.assertIn(method, json.loads(info)["summary"]["log_z"]["method"])
                script = torch.jit.load(model)
                x = np.column_stack([self.table[name] for name in script.columns])
                expected = self.expected(model, targets.split(","))
                for name in ("m.onnx", "plain.h"):
                    ergon("export", model, "-o", self.folder / name)
                in_onnx = onnx_outputs(self.folder / "m.onnx", x=x, shares=SHARES)
                in_cpp = ["-std=c++17", "-x", "c++"]
                for found in (
                    self.from_script(script, torch.tensor(x)),
                    self.from_onnx(in_onnx, x),
                    self.from_header(model, x, gcc, ".h", "-std=c99", *loops[0]),
                    self.from_header(model, x, "clang++", ".hpp", *in_cpp, *loops[1]),
                ):
                    np.testing.assert_allclose(found, expected, 1e-6, 1e-6)
                header = Header(self.folder / "plain.h", "clang")
                self.check_estimates(model, header, script, in_onnx, x)
                self.check_candidates_and_draws(header, script, x)
