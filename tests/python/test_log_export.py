"""On a log, both headers, ONNX and TorchScript give what eval gives, row for row."""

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
from routes import COMPILERS, Header, onnx_outputs
from seeds import SHIFT
from test_torchscript import ergon

PROGRAM = """
#include <stdio.h>
#include "%s"
#ifdef __cplusplus
#define NAME(name) plant::pump::name
#else
#define NAME(name) plant_pump_##name
#endif
int main(void) {
  NAME(state) state;
  double row[NAME(column_count)];
  NAME(start)(&state);
  while (fread(row, sizeof row, 1, stdin) == 1) {
    const double anomaly = NAME(step)(&state, row);
    const double results[] = {state.log_density, state.p_value, anomaly};
    fwrite(results, sizeof results, 1, stdout);
  }
  return 0;
}
"""
WARNINGS = ["-O2", "-Wall", "-Wextra", "-pedantic", "-Wshadow", "-Werror"]


def generate(count, seed):
    """Time; numbers that curve, drift, wander and skew; a mode; a constant; a job; and a total."""
    random = np.random.default_rng(SHIFT + seed)
    x = random.normal(size=(count, 9))
    x[:, 0] = np.arange(count)
    x[:, 7] += 20 * ((x[:, 0] + 5 * seed) % 24 < 2)
    x[:, 8] = (4 + x[:, 8] / 2).reshape(-1, 50).cumsum(1).ravel()
    x[:, 5] = (random.random(count) < 0.03).cumsum() % 2
    for t in range(1, count):
        x[t, 1] = 2.2 * np.sin(1.7 * x[t - 1, 1]) + x[t, 5] + 0.1 * x[t, 1]
    x[:, 2] += x[:, 0] / 200
    x[:, 3] = x[:, 3].cumsum() + x[:, 0] / 10
    x[:, 4] = np.exp(1.5 * x[:, 4])
    x[:, 6] = 7
    return x


class LogExportTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        warnings.filterwarnings("ignore", message=".*torch.jit.*")
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        x = cls.x = generate(400, 1)
        x[50:, 0] += 4  # Skipped rows, a gap and a restart.
        x[150:, 0] += 500
        x[250:, 0] -= 700
        x[100:130, 2] += 8
        x[200, 1], x[210, 5], x[220, 6], x[250, 2] = 1e4, 2, 8, 1e5
        x[300:][np.random.default_rng(SHIFT + 2).random((100, 9)) < 0.2] = np.nan
        x[0, 3:6] = np.nan
        for name, rows in (("a.csv", generate(4000, 0)), ("b.csv", x)):
            cells = rows.astype(str).astype(object)
            cells[:, 5] = [{0: "off", 1: "on", 2: "new"}.get(mode, "NA") for mode in rows[:, 5]]
            np.savetxt(cls.folder / name, cells, "%s", ",", header="t,a,b,c,d,e,f,g,h", comments="")
        cls.expected = {}
        for name, steps in (("linear", 0), ("neural", 1500)):
            model, scores = cls.folder / f"{name}.pt", cls.folder / "scores.npy"
            options = ["--time", "t", "--steps", steps, "--hidden", "30,13"]
            ergon("train", cls.folder / "a.csv", "-o", model, *options)
            ergon("eval", model, cls.folder / "b.csv", "-o", scores)
            cls.expected[name] = np.load(scores)[:, 1:4]
            for ending in (".h", ".hpp"):
                ergon(
                    "export", model, "-o", model.with_suffix(ending), "--namespace", "plant::pump"
                )

    def compare(self, name, actual):
        np.testing.assert_allclose(actual, self.expected[name], 1e-7, 1e-7, err_msg=name)

    def check(self, compiler, ending, *language):
        if compiler is None:
            self.skipTest("this compiler is not installed")
        for name in self.expected:
            (self.folder / "main.c").write_text(PROGRAM % (name + ending))
            command = [compiler, *WARNINGS, *language, "main.c", "-lm"]
            subprocess.run(command, cwd=self.folder, check=True)
            output = subprocess.check_output(self.folder / "a.out", input=self.x.tobytes())
            self.compare(name, np.frombuffer(output).reshape(-1, 3))

    def test_c_with_the_systems_gcc(self):
        self.check(shutil.which("gcc", path=os.defpath), ".h", "-std=c99")

    def test_c_with_clang(self):
        self.check(shutil.which("clang"), ".h", "-std=c99")

    def test_cpp(self):
        for ending in (".hpp", ".h"):
            self.check(shutil.which("clang++"), ending, "-std=c++17", "-x", "c++")

    def test_another_language(self):
        command = ["cc", "-shared", "-fPIC", "-DERGON_API=", "-x", "c", "neural.h", "-o", "m.so"]
        subprocess.run([*command, "-lm"], cwd=self.folder, check=True)
        library = ctypes.CDLL(self.folder / "m.so")
        library.plant_pump_step.restype = ctypes.c_double
        state = (ctypes.c_double * library.plant_pump_state_size())()
        library.plant_pump_start(state)
        found = [library.plant_pump_step(state, row.ctypes) for row in self.x]
        np.testing.assert_allclose(found, self.expected["neural"][:, 2], 1e-7, 1e-7)
        readings = [*self.expected["neural"][-1], self.x[~np.isnan(self.x[:, 0]), 0][-1]]
        np.testing.assert_allclose(state[:4], readings, 1e-7, 1e-7)

    def test_onnx_goes_on_from_its_state(self):
        for name in self.expected:
            path = self.folder / f"{name}.onnx"
            ergon("export", self.folder / f"{name}.pt", "-o", path)
            first = onnx_outputs(path, x=self.x[:120])
            rest = onnx_outputs(path, x=self.x[120:], state=first["next_state"])
            methods = ("log_prob", "p_value", "anomaly")
            self.compare(name, np.column_stack([np.r_[first[own], rest[own]] for own in methods]))

    def test_every_route_names_the_culprit_that_eval_does(self):
        model, rows = self.folder / "neural.pt", self.folder / "rows.csv"
        ergon("eval", model, self.folder / "b.csv", "-o", rows, "--explain")
        with open(rows) as file:
            blamed = np.array([line["culprit"] for line in csv.DictReader(file)])
        self.assertGreater(len(set(blamed)), 3)
        for ending in (".h", ".onnx"):
            ergon("export", model, "-o", self.folder / f"culprit{ending}")
        header, script = Header(self.folder / "culprit.h", COMPILERS[0]), torch.jit.load(model)
        state = np.zeros(header.call("state_size", result=ctypes.c_int))
        header.call("start", state)
        place = script.readings.index("culprit")
        for found in (
            [(header.call("step", state, row), state[place])[1] for row in self.x],
            script.culprit(torch.tensor(self.x)),
            onnx_outputs(self.folder / "culprit.onnx", x=self.x)["culprit"],
        ):
            names = np.array(script.columns)[np.array(found, int)]
            np.testing.assert_equal(names[blamed != ""], blamed[blamed != ""])

    def test_every_route_pages_as_eval_does(self):
        model, rows = self.folder / "neural.pt", self.folder / "rows.csv"
        for ending in (".h", ".onnx"):
            ergon("export", model, "-o", self.folder / f"pages{ending}")
        header, script = Header(self.folder / "pages.h", COMPILERS[0]), torch.jit.load(model)
        names = ["episode", "opened", "closed", "learnt"]
        places = [script.readings.index(name) for name in names]
        for rate in (0.01, 0.1):
            ergon("eval", model, self.folder / "b.csv", "-o", rows, "--rate", rate)
            with open(rows) as file:
                expected = np.array(
                    [[line[n] for n in names] for line in csv.DictReader(file)], int
                )
            self.assertGreater(np.count_nonzero(expected[:, 2]), 1)
            first = script.start()
            first[script.readings.index("rate")] = rate
            state, own, by_header, by_script = first.numpy().copy(), first, [], []
            for row in self.x:
                header.call("step", state, row)
                own = script.step(own, torch.tensor(row))[0]
                by_header.append(state[places])
                by_script.append(own[places].numpy())
            by_onnx = onnx_outputs(self.folder / "pages.onnx", x=self.x, state=first.numpy())
            for found in (by_header, by_script, np.column_stack([by_onnx[n] for n in names])):
                np.testing.assert_equal(np.array(found), expected)

    def test_torchscript(self):
        x = torch.tensor(self.x)
        for name in self.expected:
            script = torch.jit.load(self.folder / f"{name}.pt")
            info = [os.environ["ERGON"], "info", self.folder / f"{name}.pt", "--json"]
            network = json.loads(subprocess.check_output(info))["network"]
            self.assertEqual(network is not None, name == "neural")
            codes = json.loads(subprocess.check_output(info))["summary"]["notice_codes"]
            self.assertLessEqual({"cycle", "totals"}, set(codes))
            state, found = script.start(), []
            for row in x:
                state, anomaly = script.step(state, row)
                found.append(anomaly)
            self.compare(name, np.c_[script.log_prob(x), script.p_value(x), torch.stack(found)])
