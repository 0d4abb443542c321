"""A CRF's model file tags in plain PyTorch as the program does."""

import random
import tempfile
import unittest
import warnings
from pathlib import Path

import numpy as np
import torch
from seeds import SHIFT
from test_torchscript import ergon


class CrfTest(unittest.TestCase):
    def setUp(self):
        warnings.filterwarnings("ignore", message=".*torch.jit.load.*")
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.data, self.path = self.folder / "data.txt", self.folder / "model.pt"
        random.seed(SHIFT)

    def fit_and_tag(self, sequences, *options):
        self.data.write_text(
            "".join("".join("\t".join(row) + "\n" for row in rows) + "\n" for rows in sequences)
        )
        ergon("fit", "crf", self.data, "-o", self.path, *options)
        ergon("tag", self.path, self.data, "-o", self.folder / "tags.txt")
        blocks = (self.folder / "tags.txt").read_text().strip().split("\n\n")
        return torch.jit.load(self.path), [
            [line.split("\t")[-1] for line in block.split("\n")] for block in blocks
        ]

    def test_attributes(self):
        def row():
            return [
                random.choice("abc"),
                f"é\\:{random.randrange(9)}",
                f"v:{random.random()}",
                "bias",
                "h\\\\:1.9",
            ]

        sequences = [[row() for _ in range(random.randint(1, 6))] for _ in range(40)]
        for options in [[], ["--c1", 0.3], ["--hidden", "8,8", "--steps", 100]]:
            with self.subTest(options):
                model, expected = self.fit_and_tag(sequences, *options)
                tags = [model.tag([[*row[1:], "unknown"] for row in rows]) for rows in sequences]
                self.assertEqual(tags, expected)
                self.assertEqual(model([]), [])

    def test_columns(self):
        sequences = [
            [[random.choice("pq:rs"), random.choice("tuv"), random.choice("abc")] for _ in range(5)]
            for _ in range(40)
        ]
        template = self.folder / "template"
        template.write_text("U0:%x[-2,0]/%x[1,1]\nU1:%x[0,0]\nB2:%x[0,1]\nB\n")
        model, expected = self.fit_and_tag(sequences, "--template", template)
        self.assertEqual(
            [model.tag(model.expand([row[:2] for row in rows])) for rows in sequences], expected
        )

    def test_table(self):
        noise = np.random.default_rng(SHIFT).normal(size=(300, 6))
        table = np.hstack([np.digitize(noise[:, :4] + noise[:, 4:5], [-1, 1]), noise[:, :2]])
        data, out = self.folder / "data.csv", self.folder / "out.npy"
        np.savetxt(data, table, delimiter=",", header="a,b,c,d,u,v", comments="")
        ergon("fit", "crf", data, "-o", self.path, "--labels", "a,b,c,d", "--cliques", "grid:2x2")
        model, x = torch.jit.load(self.path), torch.tensor(table)
        ergon("eval", self.path, data, "-o", out)
        np.testing.assert_allclose(model.log_prob(x), np.load(out)[:, 1], atol=1e-8)
        ergon("tag", self.path, data, "-o", out)
        np.testing.assert_array_equal(model.best(x)[:, :4], np.load(out))
