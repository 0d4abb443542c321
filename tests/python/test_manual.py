"""Every ergon command that the manual or a --help shows runs, on generated files of those names."""

import os
import pty
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
from seeds import SHIFT

ROOT = Path(__file__).resolve().parents[2]
COMMANDS = [
    "train",
    "eval",
    "predict",
    "sample",
    "impute",
    "solve",
    "tag",
    "report",
    "export",
    "info",
    "toy",
    "completion",
]
SIZES = ["bill_length", "bill_depth", "flipper_length"]
FAMILIES = ["normal", "gaussian", "categorical", "network", "mrf", "crf"]
BIF = """network clinic {}
variable age { type discrete [2] {old, young}; }
variable smoker { type discrete [2] {no, yes}; }
probability (age) { table 0.5, 0.5; }
probability (smoker | age) { (old) 0.7, 0.3; (young) 0.6, 0.4; }
"""


class ManualTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.environment = {
            **os.environ,
            "PATH": f"{Path(os.environ['ERGON']).parent}:{os.environ['PATH']}",
        }
        random = np.random.default_rng(SHIFT)
        x, y = random.normal(size=(2, 300))

        def table(name, **columns):
            rows = [columns, *zip(*columns.values(), strict=True)]
            (cls.folder / name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))

        def choice(*levels):
            return random.choice(levels, len(x))

        for name in ("sensors.csv", "today.csv", "data.csv"):
            table(name, temperature=60 + 5 * x, pressure=x * x + y)
        table("plant.csv", time=range(len(x)), machine=choice("a", "b"), flow=x)
        age = choice("old", "young")
        table("patients.csv", age=age, smoker=choice("no", "yes"), pressure=120 + 9 * x)
        table(
            "survey.csv",
            age=age,
            **{name: choice("a", "b") for name in ("alcohol", "tobacco", "sex")},
        )
        table(
            "counts.csv",
            age=age,
            **{name: choice("a", "b") for name in ("alcohol", "tobacco", "sex")},
            Freq=choice(1, 2, 3),
        )
        table("songs.csv", tempo=x, **{name: choice(0, 1) for name in ("calm", "happy", "sad")})
        for name in ("homes.csv", "listed.csv"):
            table(
                name,
                id=range(len(x)),
                area=np.round(90 + 9 * x),
                price=np.round(300 + 30 * (x + y)),
            )
        table(
            "penguins.csv",
            species=choice("Adelie", "Chinstrap", "Gentoo"),
            island=choice("Biscoe", "Dream"),
            **{f"{size}_mm": np.round(random.normal(40, 5, len(x)), 1) for size in SIZES},
            body_mass_g=np.round(42 + 5 * (x + y)) * 100,
            sex=choice("female", "male", "NA"),
            year=choice(2007, 2008),
        )
        table("drives.csv", x=x, dx=np.round(x + y, 2), dy=np.round(x * y, 2))
        table("tiles.csv", shade=x, **{name: choice(0, 1) for name in "abcdef"})
        (cls.folder / "clinic.bif").write_text(BIF)
        (cls.folder / "chunk.tpl").write_text("U0:%x[0,0]\nB\n")
        (cls.folder / "train.conll").write_text("the B-NP\ncat I-NP\nsat B-VP\n\n" * 9)
        for name in ("tagged.txt", "train.txt", "new.txt"):
            (cls.folder / name).write_text("B-NP\tw=the\nI-NP\tw=cat\nB-VP\tw=sat\n\n" * 9)

        (cls.folder / "listings").mkdir()
        cls.shell("ergon fit normal listed.csv --columns area -o area.pt")
        cls.shell("ergon sample area.pt -o listings/0.parquet")
        (cls.folder / "photos").mkdir()
        for name in ("noisy", "blurred", *(f"photos/{i}" for i in range(3))):
            np.save(cls.folder / "image.npy", random.random((2, 2)).repeat(8, 0).repeat(8, 1))
            cls.shell(f"ergon solve tikhonov image.npy --noise 0.01 -o {name}.png")
        shutil.copytree(cls.folder / "photos", cls.folder / "slices")
        clothes = random.random((40, 2, 2)).repeat(4, 1).repeat(4, 2)
        for name, array in {
            "clothes": clothes,
            "classes": np.arange(40) % 2,
            "today": clothes[:5],
            "half": np.where(np.arange(8) < 4, clothes[0], np.nan),
            "image": 0.1 + np.eye(8),
            "kspace": np.fft.fft2(random.random((8, 8)), norm="ortho"),
            "sinogram": np.full((8, 12), 3.0),
        }.items():
            np.save(cls.folder / f"{name}.npy", array)
        cls.shell("ergon solve tikhonov image.npy --noise 0.01 -o mask.png")
        subprocess.run(
            [sys.executable, ROOT / "examples" / "potential.py", "energy.pt"],
            cwd=cls.folder,
            check=True,
        )

    @classmethod
    def shell(cls, line):
        run = subprocess.run(
            ["bash", "-c", line],
            cwd=cls.folder,
            env=cls.environment,
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, f"{line}\n{run.stderr}"
        return run.stdout

    def run_shown(self, line):
        if not line.startswith("ergon") or " | " in line:
            self.shell(line.replace(" -f", "", 1))
            return
        words = shlex.split(line, comments=True)
        # Few steps show that a command works as well as many do.
        self.shell(shlex.join(words + (["--steps", "30"] if words[1] == "train" else [])))

    def test_the_manual_and_then_the_help(self):
        lines = []
        for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))):
            for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL):
                lines += re.findall(
                    r"^(?:mpirun .*? |srun \S+ )?((?:tail .*)?ergon .*|printf .*|head .*)",
                    block,
                    re.MULTILINE,
                )
        self.assertGreater(len(lines), 20)
        lines.append("ergon train homes.csv --target price -o price.pt")
        for command in (*COMMANDS, *(f"fit {family}" for family in FAMILIES)):
            (example,) = re.findall(r"Example: (.*)", self.shell(f"ergon {command} --help"))
            self.assertTrue(example.startswith(f"ergon {command} "), example)
            lines.append(example)
        for line in dict.fromkeys(lines):
            with self.subTest(line):
                self.run_shown(line)

    def test_links_lead_somewhere(self):
        for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
            text = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
            for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
                target = page.parent / name if name else page
                self.assertTrue(target.exists(), f"{page.name}: {name}")
                if anchor:
                    headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                    anchors = [re.sub(r"[^\w -]", "", own).replace(" ", "-") for own in headings]
                    self.assertIn(anchor, anchors, page.name)

    def test_completion(self):
        (self.folder / "completion").write_text(self.shell("ergon completion bash"))

        def offers(*words):
            line = f"COMP_WORDS=(ergon {shlex.join(words)}); COMP_CWORD={len(words)}"
            return self.shell(f"source completion; {line}; _ergon; echo ${{COMPREPLY[*]}}").split()

        self.assertEqual(offers("t"), ["train", "tag", "toy"])
        self.assertEqual(offers("fit", "n"), ["normal", "network"])
        self.assertEqual(
            offers("fit", "crf", "d.txt", "--all"), ["--all-states", "--all-transitions"]
        )
        self.assertEqual(
            offers("train", "d.csv", "--base", ""), ["mixture", "gaussian", "autoregressive"]
        )
        self.assertEqual(offers("toy", "r"), ["rings", "ripples"])
        self.assertEqual(offers("train", "d"), [])

    @unittest.skipUnless(shutil.which("zsh"), "needs zsh")
    def test_tab_completes_in_zsh(self):
        keys = (
            "source <(ergon completion zsh); ergon() { echo $* > typed; exit }\n"
            "ergon fi\t net\t --estim\t me\t\n"
        )
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        os.write(keyboard, keys.encode())
        subprocess.run(
            ["zsh", "--no-rcs", "-i"],
            stdin=terminal,
            stdout=terminal,
            stderr=terminal,
            cwd=self.folder,
            env={**self.environment, "HOME": str(self.folder), "TERM": "vt100"},
            start_new_session=True,
            timeout=120,
            check=True,
        )
        self.assertEqual((self.folder / "typed").read_text(), "fit network --estimate mean\n")
