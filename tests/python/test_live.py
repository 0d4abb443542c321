"""eval answers a pipe that stays open, row by row, and outlasts its bad lines."""

import os
import select
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from test_torchscript import ergon


def wait_for(condition):
    end = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.001)


class LiveTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        healthy, today = cls.folder / "healthy.csv", cls.folder / "today.csv"
        ergon("toy", "pump", "-n", 2000, "-o", healthy)
        ergon("toy", "faulty-pump", "-n", 430, "-o", today, "--seed", 1)
        ergon("train", healthy, "-o", cls.folder / "log.pt", "--time", "time", "--steps", 0)
        ergon("train", healthy, "-o", cls.folder / "table.pt", "--steps", 0)
        cls.header, *cls.lines = today.read_text().splitlines(keepends=True)

    def start(self, model, *options, job="eval", output="-"):
        command = [os.environ["ERGON"], job, model, "-", "-o", output, *options]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = self.enterContext(
            subprocess.Popen(command, cwd=self.folder, bufsize=0, **pipes)
        )
        self.addCleanup(self.process.kill)

    def ask(self, text, answers=1):
        self.process.stdin.write(text.encode())
        self.assertTrue(select.select([self.process.stdout], [], [], 60)[0], f"none to {text!r}")
        return [self.process.stdout.readline().decode() for _ in range(answers)][-1]

    def finish(self):
        rest, notices = self.process.communicate(timeout=60)
        self.assertEqual(rest, b"")
        return self.process.returncode, notices.decode()

    def anomalies(self, rows):
        return [round(float(row.split(",")[3]), 6) for row in rows]

    def from_a_file(self, model):
        ergon("eval", self.folder / model, self.folder / "today.csv", "-o", self.folder / "o.csv")
        return self.anomalies((self.folder / "o.csv").read_text().splitlines()[1:40])

    def test_each_row_is_answered_as_in_a_file(self):
        def local(line):
            return line.replace(",", ";").replace(".", ",").replace("\n", "\r\n")

        for model, spell in (("log.pt", str), ("table.pt", str), ("log.pt", local)):
            self.start(model)
            rows = [self.ask("A title\n" + spell(self.header + self.lines[0]), 2)]
            rows += [self.ask(spell(line)) for line in self.lines[1:39]]
            self.assertEqual(self.finish()[0], 0)
            self.assertEqual(self.anomalies(rows), self.from_a_file(model))

    def test_a_bad_line_gets_na_and_a_notice(self):
        good = self.lines[50]
        bad = ["1,2\n", good[:-1] + ",9\n", good.replace(",3", ',"3', 1), self.header]
        bad += ["\0\n", "x" * 9_000_000 + "\n"]
        for model in ("log.pt", "table.pt"):
            if model == "table.pt":
                bad += [good.replace(",3", ",x", 1), good[:-1] + "e999\n"]
            self.start(model, "--rate", "0.01", "--explain")
            self.ask(self.header + self.lines[0], 2)
            for line, other in zip(bad, self.lines[1:], strict=False):
                self.assertEqual(self.ask(line).split(",")[:6], ["NA"] * 6, line[:99])
                self.assertLess(self.anomalies([self.ask(other)])[0], 5)
            status, notices = self.finish()
            self.assertEqual(status, 2)
            for number in range(3, 3 + 2 * len(bad), 2):
                self.assertIn(f"line {number}", notices)

    def test_a_bad_cell_does_not_hide_the_rest_of_a_logs_row(self):
        self.start("log.pt", "--explain")
        self.ask(self.header + "".join(self.lines[:50]), 51)
        cells = self.lines[50].split(",")
        answer = self.ask(",".join([cells[0], "ERR", *cells[2:4], "9\n"]))
        self.assertEqual(answer.split(",")[4], "vibration")
        status, notices = self.finish()
        self.assertEqual(status, 2)
        self.assertIn("line 52", notices)

    def test_a_stray_quote_does_not_hold_up_the_rows_that_follow(self):
        self.start("log.pt")
        self.ask(self.header + self.lines[0], 2)
        for line in ['1,"2\n', *self.lines[1:]]:
            self.process.stdin.write(line.encode())
            if select.select([self.process.stdout], [], [], 0.002)[0]:
                return
        self.fail("no answer came while rows did")

    def test_a_signal_ends_it_with_the_open_episode(self):
        self.start("log.pt", "--episodes", "runs.csv", "--rate", "0.0001")
        self.ask(self.header + "".join(self.lines), 1 + len(self.lines))
        before = (self.folder / "runs.csv").read_text()
        self.assertTrue(before.startswith("start,end,peak,culprit,rows,kind,culprits\n"))
        self.assertNotIn("00:07:09", before)
        self.process.send_signal(signal.SIGTERM)
        self.assertEqual(self.process.wait(60), 130)
        self.assertIn("00:07:09", (self.folder / "runs.csv").read_text())

    def test_a_file_grows_with_the_pipe_and_keeps_its_rows_at_a_signal(self):
        healthy = self.folder / "healthy.csv"
        ergon("train", healthy, "-o", self.folder / "flow.pt", "--target", "flow", "--steps", 5)
        for job, model in (
            ("eval", "log.pt"),
            ("eval", "table.pt"),
            ("predict", "flow.pt"),
            ("impute", "table.pt"),
        ):
            output = self.folder / "live.csv"
            output.unlink(missing_ok=True)
            self.start(model, job=job, output=output)
            self.process.stdin.write((self.header + "".join(self.lines)).encode())
            wait_for(lambda o=output: o.exists() and o.read_text().count("\n") > len(self.lines))
            self.process.send_signal(signal.SIGTERM)
            self.assertEqual(self.process.wait(60), 130, job)
            self.assertEqual(output.read_text().count("\n"), 1 + len(self.lines))

    def test_parquet_is_finished_at_a_signal(self):
        self.start("log.pt", "--episodes", "-", "--rate", "1e-4", output="live.parquet")
        # The healthy rows close the episode.
        self.ask(self.header + "".join(self.lines + self.lines[:100]), 2)
        self.process.send_signal(signal.SIGTERM)
        self.assertEqual(self.process.wait(60), 130)
        self.assertTrue((self.folder / "live.parquet").read_bytes().endswith(b"PAR1"))
