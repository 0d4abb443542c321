"""The package among threads, signals, other processes and notebooks; and its documentation."""

import contextlib
import doctest
import importlib
import io
import pkgutil
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import ergon
import numpy as np
from seeds import SHIFT
from sklearn.model_selection import cross_val_score
from support import QUICK, EstimatorTest, animals

ROOT = Path(__file__).resolve().parents[2]
ROWS = np.random.default_rng(SHIFT).normal(size=(300, 2))
BESIDE_TORCH = """
import {}, numpy as np
torch.set_num_threads(2)
x = np.random.default_rng(0).normal(size=(100, 2))
with torch.inference_mode():
    density = ergon.Density(steps=5, n_jobs=1).fit(x)
    density.save("m.pt")
assert torch.get_num_threads() == 2
scripted = torch.jit.load("m.pt").log_prob(torch.tensor(x))
np.testing.assert_allclose(scripted, density.score_samples(x))

def results():
    density = ergon.Density(steps=5, random_state=0).fit(x)
    regressor = ergon.Regressor(steps=5, random_state=0).fit(x[:, :1], x[:, 1])
    return np.c_[density.score_samples(x), density.sample(100), regressor.predict(x[:, :1])]

usual = results()
torch.set_default_dtype(torch.float64)
with torch.autocast("cpu"):
    np.testing.assert_array_equal(results(), usual)
    assert torch.is_autocast_enabled("cpu") and torch.get_default_dtype() == torch.float64
"""


class ProcessTest(EstimatorTest):
    def test_another_thread_can_interrupt_a_fit(self):
        # The timer runs only if the fit has released the GIL.
        threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
        self.addCleanup(
            signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler)
        )
        density = ergon.Density(steps=10**8, verbose=True)
        with (
            self.assertRaises(KeyboardInterrupt),
            contextlib.redirect_stderr(io.StringIO()) as shown,
        ):
            density.fit(ROWS)
        self.assertRegex(shown.getvalue(), "training|base")
        self.assertFalse(hasattr(density, "verdict_"))

    def test_beside_pytorch_in_either_order(self):
        for order in ("torch, ergon", "ergon, torch"):
            subprocess.run(
                [sys.executable, "-W", "ignore", "-c", BESIDE_TORCH.format(order)],
                cwd=self.folder,
                check=True,
            )

    def test_joblibs_workers(self):
        alone, shared = (
            cross_val_score(ergon.Density(**QUICK), ROWS, cv=2, n_jobs=jobs) for jobs in (1, 2)
        )
        np.testing.assert_allclose(shared, alone)

    def test_a_notebook_shows_the_verdict_and_the_report_as_text(self):
        frame = animals()[["mass", "teeth"]].assign(**{"<script>": 1.0})
        with self.assertWarnsRegex(ergon.ErgonWarning, "<script>"):
            density = ergon.Density(**QUICK).fit(frame)
        self.assertIn("Verdict", density._repr_mimebundle_()["text/html"])
        self.assertIn("Verdict", density._repr_html_())
        page = density.report(frame)
        self.assertIn("<th>&lt;script&gt;</th>", page.html)
        self.assertNotIn("<script>", page._repr_html_())

    def test_the_docstrings(self):
        modules = [
            ergon,
            *(
                importlib.import_module(f"ergon.{found.name}")
                for found in pkgutil.iter_modules(ergon.__path__)
            ),
        ]
        results = [doctest.testmod(module) for module in modules]
        self.assertEqual(sum(result.failed for result in results), 0)
        self.assertGreater(sum(result.attempted for result in results), 20)

    def test_the_stub_has_the_extensions_names(self):
        stub = (Path(ergon.__file__).parent / "_core.pyi").read_text()
        declared = set(
            re.findall(
                r"(?:def |class |^ *)([a-zA-Z]\w*)(?:\(|:$|: (?:float|int \| None)$)",
                stub,
                re.MULTILINE,
            )
        )
        found = {
            name for own in (ergon._core, ergon._core.Handle) for name in dir(own) if name[0] != "_"
        }
        self.assertEqual(declared, found)

    def test_the_manual(self):
        self.enterContext(contextlib.chdir(self.folder))
        with_gaps = animals()[["species", "teeth", "mass"]].mask(np.eye(400, 3, dtype=bool))
        with_gaps.to_csv("animals.csv", index=False)
        names = {}
        for page in ("README.md", "docs/python.md"):
            blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
            self.assertTrue(blocks)
            for block in blocks:
                exec(block, names)
