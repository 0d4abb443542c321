"""A monitor that is stopped or killed, and started again, gives what an unbroken one does."""

import contextlib
import csv
import json
import os
import signal
import subprocess
import tempfile
import unittest
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from seeds import SHIFT
from test_live import wait_for
from test_torchscript import ergon

HEADER = "time,machine,flow,heat\n"
WATCH = [os.environ["ERGON"], "eval", "m.pt", "-", "--rate", "0.02", "-q"]


def log(random, count, faults=()):
    """Two machines take turns. The days could be months, and the run passes a midnight."""
    x = random.normal(size=(count, 2))
    for first, end in faults:
        x[first:end, 1] += 6
    times = [datetime(2024, 3, 4, 23, 55) + timedelta(seconds=2 * (i // 2)) for i in range(count)]
    return [
        f"{times[i]:%d/%m/%Y %H:%M:%S},{'ab'[i % 2]},{a:.4f},{b:.4f}\n"
        for i, (a, b) in enumerate(x)
    ]


def cells(text):
    """The last digits depend on how rows fall into blocks."""

    def rounded(cell):
        with contextlib.suppress(ValueError):
            return float(f"{float(cell):.6g}")
        return cell

    return [[rounded(cell) for cell in row] for row in csv.reader(text.splitlines())]


def lines_in(name):
    return Path(name).read_text().count("\n") if Path(name).exists() else 0


class RestartTest(unittest.TestCase):
    def setUp(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        self.random = np.random.default_rng(SHIFT)
        Path("healthy.csv").write_text(HEADER + "".join(log(self.random, 800)))
        ergon("train", "healthy.csv", "--time", "time", "--series", "machine", "-o", "m.pt")
        self.lines = log(self.random, 600, [(100, 260), (480, 600)])
        self.run_on(self.lines, "-o", "whole.csv", "--episodes", "whole-episodes.csv")

    def run_on(self, lines, *options):
        text = HEADER + "".join(lines)
        return subprocess.run([*WATCH, *options], input=text, capture_output=True, text=True)

    def start(self, *options):
        command = [*WATCH, "--state", "state", "--episodes", "episodes.csv", *options]
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        process = self.enterContext(subprocess.Popen(command, bufsize=0, **pipes))
        self.addCleanup(process.kill)
        return process

    def assert_unbroken(self, rows):
        self.assertEqual(cells(rows), cells(Path("whole.csv").read_text()))
        episodes = [cells(Path(f"{own}episodes.csv").read_text()) for own in ("", "whole-")]
        self.assertEqual(*episodes)

    def test_killed_at_random_rows_and_given_the_next_some_or_all_again(self):
        for i, stop in enumerate(sorted(self.random.choice(np.arange(5, 560), 9, replace=False))):
            done = max(0, lines_in("rows.csv") - 1)
            first = (done, max(0, done - 7), 0)[i % 3]
            process = self.start("-o", "rows.csv")
            process.stdin.write(
                (HEADER + "".join(self.lines[first : max(stop, done) + 4])).encode()
            )
            wait_for(lambda stop=stop: lines_in("rows.csv") > stop)
            process.send_signal(signal.SIGTERM if i % 2 else signal.SIGKILL)
            process.wait()
        self.run_on(self.lines, "-o", "rows.csv", "--state", "state", "--episodes", "episodes.csv")
        self.assert_unbroken(Path("rows.csv").read_text())

    def test_killed_as_soon_as_a_pipe_has_its_answers(self):
        rows = []
        for stop in (*sorted(self.random.choice(np.arange(5, 590, 5), 5, replace=False)), 600):
            process = self.start("-o", "-")
            process.stdin.write((HEADER + "".join(self.lines[len(rows) : stop])).encode())
            header = process.stdout.readline()
            rows += [process.stdout.readline() for _ in range(len(rows), stop)]
            process.stdin.close() if stop == 600 else process.kill()
            process.wait()
        self.assert_unbroken(b"".join([header, *rows]).decode())

    def test_rows_that_were_saved_but_not_written_are_written(self):
        options = ["--state", "state", "--episodes", "episodes.csv", "-o", "rows.csv"]
        self.run_on(self.lines[:200], *options)
        text = Path("rows.csv").read_text()
        last = "".join(text.splitlines(keepends=True)[-3:])
        unsent = {"text": last, "header": "", "rows": 3, "start": len(text) - len(last)}
        Path("state").write_text(Path("state").read_text() + json.dumps(unsent) + "\n")
        Path("rows.csv").write_text(text[: -len(last) + 20])
        self.run_on(self.lines[200:], *options)
        self.assert_unbroken(Path("rows.csv").read_text())

    def test_a_file_that_grows_is_followed_however_it_was_left(self):
        # It is sorted by machine, starts with a bad line, and ends within a number.
        def follow(lines, cut=0):
            text = HEADER + "?\n" + "".join(sorted(lines, key=lambda line: line.split(",")[1]))
            Path("log.csv").write_text(text[: len(text) - cut])
            options = ["--rate", "0.02", "--state", "state", "-o", "rows.csv"]
            subprocess.run([WATCH[0], "eval", "m.pt", "log.csv", *options], capture_output=True)

        for count, cut in ((100, 3), (100, 0), (301, 4), (600, 0), (600, 0)):
            follow(self.lines[:count], cut)
        self.assertEqual(self.run_on([], "--state", "state", "-o", "rows.csv").returncode, 0)
        rows = cells(Path("rows.csv").read_text())
        self.assertEqual(rows.pop(1)[0], "NA")
        self.assertCountEqual(rows, cells(Path("whole.csv").read_text()))

    def test_without_a_state_the_episodes_stay_and_none_is_repeated(self):
        for lines in (self.lines[:150], self.lines, self.lines[:520], self.lines):
            self.run_on(lines, "--episodes", "episodes.csv")
        episodes = [cells(Path(f"{own}episodes.csv").read_text()) for own in ("", "whole-")]
        self.assertCountEqual(*episodes)

    def test_files_that_are_something_else_are_refused_and_kept(self):
        Path("other").write_text("a,b\n1,2\n")
        self.run_on(self.lines, "--state", "old")
        ergon("train", "healthy.csv", "--init", "m.pt", "-o", "m.pt")
        for options, cause in (
            ("--state other", "not a state"),
            ("--state old", "another model"),
            ("--episodes other", "not a table of episodes"),
            ("--state new -o other", "other columns"),
            ("--state new -o rows.parquet", "plain text"),
        ):
            run = self.run_on(self.lines, *options.split())
            self.assertEqual(run.returncode, 2)
            self.assertIn(cause, run.stderr)
        self.assertEqual(Path("other").read_text(), "a,b\n1,2\n")
