"""No model or header holds a row of its data, and no file's code reaches outside its tensors."""

import contextlib
import functools
import hashlib
import os
import re
import subprocess
import tempfile
import unittest
import warnings
import zipfile
from pathlib import Path

import numpy as np
import torch
from records import expanded_bytes, stored_tensors
from seeds import SHIFT
from test_compatibility import VERSIONS
from test_own_modules import Quadratic
from test_torchscript import ergon

MODELS = {
    "table": "train d.csv --steps 150",
    "base": "train d.csv --steps 0",
    "mlp": "train d.csv --potential mlp --sampler ula --step-size 1e-12 --steps 5",
    "own": "train d.csv --potential energy.pt --columns x,y --steps 30",
    "log": "train d.csv --time t --steps 30",
    "predictor": "train d.csv --target z --steps 100",
    "normal": "fit normal d.csv",
    "gaussian": "fit gaussian d.csv",
    "network": "fit network d.csv --graph [u][x|u][y|x][z|x:y]",
    "crf": "fit crf d.csv --labels u",
}


class Saves(Quadratic):
    def forward(self, x):
        torch.save(x, "written")
        return self.layer(x).square().sum(1)


class SavesOnLoading(Quadratic):
    @torch.jit.export
    def __getstate__(self) -> tuple[bool, int]:
        return self.training, 0

    @torch.jit.export
    def __setstate__(self, state: tuple[bool, int]):
        self.training = state[0]
        torch.save(state[1], "written")


class Layers(torch.nn.Module):
    def __init__(self):
        super().__init__()
        nn = torch.nn
        self.seed = 1
        self.ops = nn.ModuleList([nn.Linear(2, 8), nn.LayerNorm(8), nn.GELU(), nn.Dropout()])
        self.planes = nn.Sequential(
            nn.Unflatten(1, (2, 2, 2)),
            nn.Upsample(scale_factor=2),
            nn.Conv2d(2, 4, 3, padding=1, padding_mode="reflect"),
            nn.BatchNorm2d(4),
            nn.GroupNorm(2, 4),
            nn.AdaptiveAvgPool2d(2),
            nn.Softplus(),
            nn.Flatten(2),
        )
        self.fork = nn.Tanh()
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True)

    def forward(self, x):
        h = x
        for op in self.ops:
            h = op(h)
        h = self.fork(self.planes(h))
        return self.seed * self.attention(h, h, h)[0].tanh().sum((1, 2)) + x.square().sum(1)


def component_means(tensors):
    means = tensors["proposal.means"]
    return np.pad(means, ((0, 0), (0, tensors["pool"].shape[1] - means.shape[1])))


def rows_found(matrix, rows):
    """How many rows of `matrix` have the first two cells of one of `rows`, side by side."""
    pairs = np.stack([matrix[:, :-1].ravel(), matrix[:, 1:].ravel()], 1) / rows[:, :2].std(0)
    wanted = rows[:, :2] / rows[:, :2].std(0)
    pairs = pairs[np.isin(np.round(pairs[:, 0], 3), np.round(wanted[:, 0], 3))]
    return int((np.abs(pairs[:, None] - wanted).max(2) < 2e-6).any(1).sum())


def rows_in_header(path, rows):
    """A header lays a matrix out by rows, or in panels of 16 rows."""
    text = re.findall(r"-?\d+\.\d+(?:e[-+]?\d+)?|(?<=[ -])0(?=,)", path.read_text())
    numbers = np.array(text, float)
    return sum(rows_found(np.c_[numbers[:-step], numbers[step:]], rows) for step in (1, 16))


class LeakTest(unittest.TestCase):
    def setUp(self):
        warnings.filterwarnings("ignore", message=".*torch.jit.*")
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(contextlib.chdir(self.folder))
        self.random = np.random.default_rng(SHIFT)

    def run_ergon(self, *words):
        command = [os.environ["ERGON"], *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True)

    def rows_in(self, path, rows):
        """How many stored rows are the data's: raw, standardised as the file says, or latent."""
        tensors = stored_tensors(path)
        forms = [rows]
        if "neighbours.means" in tensors:
            forms.append(
                (rows[:, :2] - tensors["neighbours.means"][:2]) / tensors["neighbours.scales"][:2]
            )
        if "input_scales" in tensors:
            scaled = (rows[:, :2] - tensors["input_centres"][:2]) / tensors["input_widths"][:2]
            forms.append(scaled * tensors["input_scales"][:2])
        script = torch.jit.load(path)
        matrices = [*tensors.values(), *(value.numpy() for value in script.state_dict().values())]
        if hasattr(script, "_decode"):
            for latent in (tensors["pool"], component_means(tensors)):
                z = torch.tensor(latent)
                matrices.append(script._decode(z, torch.zeros(len(z), script.codecs)).numpy())
        wide = [m.astype(float) for m in matrices if m.ndim == 2 and 1 < m.shape[1] < 20]
        return sum(rows_found(matrix, form) for matrix in wide for form in forms), forms

    def test_no_model_or_header_of_a_table_holds_a_row(self):
        x, y, z = self.random.normal(size=(3, 600))
        rows = np.c_[100 * x, 50 * (y + x * x), 20 * z]
        # A mixture would gladly give each of these a component of its own.
        rows[:6] *= 5
        lines = [f"{a},{b},{c},{'pq'[int(a > 0)]},{t}" for t, (a, b, c) in enumerate(rows)]
        Path("d.csv").write_text("\n".join(["x,y,z,u,t", *lines, ""]))
        torch.jit.script(Quadratic()).save("energy.pt")
        for name, command in MODELS.items():
            with self.subTest(name):
                ergon(*command.split(), "-o", "m.pt")
                count, forms = self.rows_in("m.pt", rows)
                self.assertEqual(count, 0)
                if name not in ("own", "crf"):
                    ergon("export", "m.pt", "-o", "m.h")
                    self.assertEqual(sum(rows_in_header(Path("m.h"), form) for form in forms), 0)

    def test_the_search_finds_the_rows_of_an_old_model_and_the_program_says_so(self):
        old = VERSIONS[1]
        rows = np.loadtxt(old / "table.csv", delimiter=",", skiprows=1, usecols=(0, 1))
        count, forms = self.rows_in(old / "table.pt", rows)
        self.assertGreater(count, 200)
        export = self.run_ergon("export", old / "table.pt", "-o", "m.h")
        self.assertIn("and so does the header", export.stderr)
        self.assertGreater(sum(rows_in_header(Path("m.h"), form) for form in forms), 100)
        for version in VERSIONS:
            for model in version.glob("*.pt"):
                holds = version.name in "12" and model.stem not in ("log", "chain")
                said = "of its training data" in self.run_ergon("info", model).stdout
                self.assertEqual(said, holds, model)

    def test_a_network_holds_no_small_group_and_a_tagger_no_address(self):
        lines = [f"{'pz'[i < 2]},{x}" for i, x in enumerate([400, 100, *self.random.random(50)])]
        Path("d.csv").write_text("\n".join(["g,x", *lines, ""]))
        ergon("fit", "network", "d.csv", "--graph", "[g][x|g]", "-o", "m.pt")
        self.assertFalse(np.isclose(stored_tensors("m.pt")["coefficients"], 250).any())
        Path("d.txt").write_text("O\tw=to\nMAIL\tw=vinonu@example.org\tshape=a@a\n\n" * 9)
        ergon("fit", "crf", "d.txt", "-o", "m.pt")
        self.assertNotIn(b"vinonu", expanded_bytes("m.pt"))
        self.assertIn(b"shape=a@a", expanded_bytes("m.pt"))

    def test_no_prior_holds_an_image(self):
        images = self.random.random((12, 4, 4), np.float32).repeat(4, 1).repeat(4, 2)
        np.save("d.npy", images)
        turned = [np.rot90(x, k, (1, 2)) for x in (images, images[:, ::-1]) for k in range(4)]
        for options in ("--steps 3", "--potential experts --objective contrastive --steps 3"):
            ergon("train", "d.npy", "-o", "m.pt", "--crop", 16, *options.split())
            pool = stored_tensors("m.pt")["pool"].reshape(-1, 256)
            likeness = np.corrcoef(pool, np.concatenate(turned).reshape(-1, 256))
            self.assertLess(np.median(likeness[: len(pool), len(pool) :].max(1)), 0.7, options)

    def with_code(self, source, edit, name="bad.pt"):
        with zipfile.ZipFile(source) as old, zipfile.ZipFile(name, "w") as new:
            for record in old.namelist():
                text = old.read(record)
                new.writestr(record, edit(text.decode()) if record.endswith(".py") else text)
        return name

    def test_code_that_is_not_pure_is_refused_before_it_runs(self):
        np.save("d.npy", self.random.normal(size=(100, 2)))
        for module in (Saves(), SavesOnLoading()):
            torch.jit.script(module).save(f"{type(module).__name__}.pt")
        torch.jit.script(Quadratic()).save("good.pt")

        def first_line(code):
            pattern = r"(Quadratic,\s+x: Tensor\) -> Tensor:\n)"
            return lambda text: re.sub(pattern, rf"\1    {code}\n", text)

        edits = [
            first_line('x.save("written")'),
            first_line('getattr(x, "sa" "ve")("written")'),
            first_line('t = torch\n    t.save(x, "written")'),
            first_line('_ = torch.from_file("written", True, 4)'),
            first_line("print(x)"),
            first_line("classes = __torch__.torch"),
            first_line("ops = x\n    del ops\n    o = ops"),
            first_line('_ = ops.profiler._record_function_enter("a", None)'),
            lambda text: text.replace(
                "x: Tensor)", 'x: Tensor, y: NoneType=torch.save(1, "written"))'
            ),
        ]
        files = [self.with_code("good.pt", edit, f"{i}.pt") for i, edit in enumerate(edits)]
        for file in ("Saves.pt", "SavesOnLoading.pt", *files):
            run = self.run_ergon("train", "d.npy", "--potential", file, "-o", "m.pt", "--steps", 1)
            self.assertEqual(run.returncode, 2, file)
            self.assertIn("only pure tensor operators", run.stderr, file)
        ergon("fit", "normal", "d.npy", "-o", "m.pt")
        run = self.run_ergon(
            "solve", "m.pt", "d.npy", "--noise", 1, "--operator", "script:Saves.pt", "-o", "o.npy"
        )
        self.assertIn("only pure tensor operators", run.stderr)
        self.assertFalse(Path("written").exists())

    def test_a_model_with_such_code_and_a_right_checksum_is_refused(self):
        def digest(data):
            return hashlib.sha1(data).hexdigest()

        with zipfile.ZipFile(VERSIONS[-1] / "custom.pt") as archive:
            records = {name.split("/", 1)[1]: archive.read(name) for name in archive.namelist()}
        code = "code/__torch__.py"
        records[code] = records[code].replace(b"Tensor:\n", b'Tensor:\n    x.save("written")\n')
        text = re.sub(r'"checksum":"\w+",', "", records["extra/ergon.json"].decode())
        signed = text + "".join(
            f"\n{name} {digest(data + b'\n')}"
            for name, data in sorted(records.items())
            if not name.startswith(("extra/ergon.json", "version", "byteorder", ".data/"))
        )
        records["extra/ergon.json"] = f'{{"checksum":"{digest(signed.encode())}",{text[1:]}'
        with zipfile.ZipFile("m.pt", "w") as archive:
            for name, data in records.items():
                archive.writestr(f"archive/{name}", data)
        self.assertIn("only pure tensor operators", self.run_ergon("info", "m.pt").stderr)
        self.assertFalse(Path("written").exists())

    def test_the_usual_layers_are_pure(self):
        np.save("d.npy", self.random.normal(size=(100, 2)))
        trace = functools.partial(
            torch.jit.trace, example_inputs=torch.ones(3, 2), check_trace=False
        )
        for save in (torch.jit.script, trace):
            save(Layers().eval()).save("own.pt")
            ergon("train", "d.npy", "--potential", "own.pt", "-o", "m.pt", "--steps", 1)
            ergon("info", "m.pt")
