"""Files that each format version wrote still open, and give what they gave then."""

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
from test_torchscript import ergon

VERSIONS = sorted((Path(__file__).resolve().parent.parent / "fixtures").glob("[0-9]*"))
DATA = {
    "table": "table.csv",
    "custom": "table.csv",
    "mixed": "mixed.csv",
    "networks": "table.csv",
    "log": "log.csv",
    "predictor": "mixed.csv",
    "later": "mixed.csv",
    "graph": "table.csv",
    "crf": "table.csv",
    "chain": "sequences.txt",
    "image": "images.npy",
    "multiscale": "shapes.npy",
}
FIRST_VERSIONS = {"mixed": 2, "log": 2, "predictor": 2, "networks": 3, "later": 3, "multiscale": 3}


class CompatibilityTest(unittest.TestCase):
    def setUp(self):
        warnings.filterwarnings("ignore", message=".*torch.jit.*")
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_the_present_format_has_fixtures(self):
        ergon("fit", "normal", VERSIONS[0] / "table.csv", "-o", self.folder / "m.pt")
        command = [os.environ["ERGON"], "info", self.folder / "m.pt", "--json"]
        version = json.loads(subprocess.check_output(command))["format_version"]
        self.assertIn(str(version), [folder.name for folder in VERSIONS])

    def test_models_score_as_they_did(self):
        for version in VERSIONS:
            for kind, data in DATA.items():
                if int(version.name) < FIRST_VERSIONS.get(kind, 1):
                    continue
                with self.subTest(f"{version.name}/{kind}"):
                    ergon(
                        "eval", version / f"{kind}.pt", version / data, "-o", self.folder / "o.npy"
                    )
                    expected = np.load(version / f"{kind}.expected.npy")
                    old_columns = np.load(self.folder / "o.npy")[:, : expected.shape[1]]
                    np.testing.assert_allclose(old_columns, expected, 1e-4, 1e-6)

    def test_scripts_score_as_they_did(self):
        for version in VERSIONS:
            rows = torch.tensor(
                np.loadtxt(version / "table.csv", delimiter=",", skiprows=1, usecols=(0, 1))
            )
            images = torch.tensor(np.load(version / "images.npy")).unsqueeze(1)
            for kind, x in (("table", rows), ("custom", rows), ("image", images)):
                expected = np.load(version / f"{kind}.expected.npy")[:, 0]
                np.testing.assert_allclose(
                    torch.jit.load(version / f"{kind}.pt").energy(x).detach(), expected, 1e-4
                )

    def test_checkpoints_resume_to_the_same_model(self):
        for version in VERSIONS:
            model, data = self.folder / "m.pt", version / "table.csv"
            shutil.copy(version / "table.checkpoint", self.folder / "m.pt.checkpoint")
            command = [os.environ["ERGON"], "train", data, "-o", model, "--resume"]
            run = subprocess.run(
                [*command, "--config", version / "table.toml"], capture_output=True, text=True
            )
            self.assertIn("Resumed from the checkpoint.", run.stderr)
            ergon("eval", model, data, "-o", self.folder / "o.npy")
            expected = np.load(version / "table.expected.npy")[:, 1].mean()
            # Another processor goes on to other weights, and two such runs deviate by 0.025.
            self.assertAlmostEqual(
                np.load(self.folder / "o.npy")[:, 1].mean(), expected, delta=0.08
            )
