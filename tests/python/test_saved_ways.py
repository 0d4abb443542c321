"""A table and a log, saved in the ways that people save them, give the clean file's results."""

import csv
import io
import os
import random
import subprocess
import tempfile
import unittest
from datetime import datetime, timedelta
from pathlib import Path

from seeds import SHIFT

START = datetime(2024, 1, 1, 6)


def continental(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


CLEAN = {
    "date": "%Y-%m-%d %H:%M:%S",
    "money": "{:.2f}".format,
    "share": str,
    "length": str,
    "separator": ",",
    "case": str,
    "title": "",
    "end": "\n",
    "encoding": None,
}
WAYS = {
    "american": {
        "date": "%-m/%-d/%y %-I:%M %p",
        "money": lambda x: f"${x:,.2f}" if x >= 0 else f"(${-x:,.2f})",
        "share": "{}%".format,
        "end": "\r\n",
    },
    "british": {"date": "%d/%m/%Y %H:%M", "money": "£{:,.2f}".format, "length": "{} mm".format},
    "german": {
        "date": "%d.%m.%Y %H:%M",
        "money": lambda x: continental(x) + " €",
        "share": lambda x: f"{x} %".replace(".", ","),
        "length": lambda x: str(x).replace(".", ","),
        "separator": ";",
        "encoding": "cp1252",
    },
    "named": {"date": "%a, %d %B %Y %H:%M", "separator": "\t", "encoding": "utf-16"},
    "compact": {"date": "%Y%m%d%H%M", "separator": "|", "title": "Sales\n\n"},
    "zoned": {"date": "%Y-%m-%dt%H:%M:%Sz", "title": "Sales,,,,\n,,,,\n"},
}


class SavedWaysTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        draw = random.Random(SHIFT)
        self.rows = [
            (
                START + timedelta(hours=7 * i),
                draw.choice(["Zürich", "Bern"]),
                round(draw.gauss(1000, 2000), 2),
                round(draw.uniform(0, 100), 1),
                round(draw.gauss(40, 5), 1),
            )
            for i in range(200)
        ]

    def save(self, name, way):
        """Gives the words that name the file."""
        way = CLEAN | way
        text = io.StringIO(way["title"])
        text.seek(0, io.SEEK_END)
        writer = csv.writer(text, delimiter=way["separator"], lineterminator=way["end"])
        writer.writerow(map(way["case"], ["sold", "city", "profit", "share", "length"]))
        for sold, city, profit, share, length in self.rows:
            cells = [way["money"](profit), way["share"](share), way["length"](length)]
            writer.writerow(map(way["case"], [sold.strftime(way["date"]), city, *cells]))
        (self.folder / name).write_bytes(text.getvalue().encode(way["encoding"] or "utf-8"))
        return name + (f" --encoding {way['encoding']}" if way["encoding"] else "")

    def ergon(self, line):
        command = [os.environ["ERGON"], *line.split(), "-q"]
        run = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(run.returncode, 0, f"{line}: {run.stderr}")
        return list(csv.reader(io.StringIO(run.stdout)))

    def check(self, options, use):
        def results(model, data):
            return [row[:3] for row in self.ergon(f"{use} {model} {data} -o -")]

        clean = self.save("clean.csv", {})
        self.ergon(f"train {clean} {options} -o clean.pt")
        expected = results("clean.pt", clean)
        for name, way in WAYS.items():
            with self.subTest(name):
                data = self.save(f"{name}.csv", way)
                self.ergon(f"train {data} {options} -o own.pt")
                self.assertEqual(results("own.pt", clean), expected)
                shouted = self.save("shouted.csv", way | {"case": str.upper})
                self.assertEqual(results("clean.pt", shouted), expected)

    def test_a_density(self):
        self.check("--steps 0", "eval")

    def test_a_predictor(self):
        self.check("--steps 10 --target profit", "predict")

    def test_a_log(self):
        self.check("--time sold", "eval")

    def test_new_values_are_in_the_columns_own_form(self):
        self.ergon(f"train {self.save('us.csv', WAYS['american'])} --steps 0 -o m.pt")
        for sold, _, profit, share, _ in self.ergon("sample m.pt -n 50 -o -")[1:]:
            self.assertRegex(sold, r"^[1-9]\d?/[1-9]\d?/2[34] [1-9]\d?:\d\d [AP]M$")
            self.assertRegex(profit, r"^(\$[\d,]{1,6}\.\d\d+|\(\$[\d,]{1,6}\.\d\d+\))$")
            self.assertRegex(share, r"^[\d.]+%$")
        self.assertEqual(self.ergon("sample m.pt -n 1 --given share=12.5% -o -")[1][3], "12.5%")

        # A filled cell is written as the others in its file are.
        later = "sold;city;profit;share;length\n13.1.2024;Bern;1.200,50 $;;40,5\n;Bern;;3,5 %;41\n"
        (self.folder / "gaps.csv").write_text(later)
        self.ergon("impute m.pt gaps.csv -o filled.csv")
        _, first, second = csv.reader(
            io.StringIO((self.folder / "filled.csv").read_text()), delimiter=";"
        )
        self.assertRegex(first[3], r"^\d+,\d %$")
        self.assertRegex(f"{second[0]} {second[2]}", r"^\d+\.\d\.2024 -?[\d.]+,\d+ \$$")
