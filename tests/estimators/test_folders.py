"""A folder of Parquet files is one table, and a long table is sampled."""

import contextlib
import json
import os
import re
import subprocess
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from seeds import SHIFT
from support import EstimatorTest, program


class FolderTest(EstimatorTest):
    def setUp(self):
        super().setUp()
        random = np.random.default_rng(SHIFT)
        year = np.repeat([999, 2023, 2024], 200)
        x = random.normal(size=600)
        self.table = pd.DataFrame(
            {
                "x": x,
                "y": x + (year > 2023) + random.normal(size=600) / 4,
                "shop": np.tile(np.repeat(["a b", "d"], 100), 3),
                "year": year,
            }
        )
        self.model, self.parts = self.folder / "m.pt", self.folder / "parts"

    def train(self, data, *options):
        options = ("--target", "y", "--order", "none", "--steps", 20, *options)
        return json.loads(program("train", data, "-o", self.model, "--json", *options))

    def predict(self, data):
        output = self.folder / "out.parquet"
        program("predict", self.model, data, "--keep", "x,shop,year", "-o", output)
        return pd.read_parquet(output)

    def complaint(self, *words):
        run = subprocess.run([os.environ["ERGON"], *words], capture_output=True, text=True)
        self.assertEqual(run.returncode, 2)
        return run.stderr

    def test_parts_in_their_order_give_the_one_files_results(self):
        self.table.to_parquet(self.folder / "one.parquet")
        self.train(self.folder / "one.parquet")
        expected = self.predict(self.folder / "one.parquet")
        frame = dd.from_pandas(self.table, npartitions=12)
        for keys in (None, ["year", "shop"]):
            frame.to_parquet(self.parts, partition_on=keys, overwrite=True)
            (self.parts / "_SUCCESS").touch()
            (self.parts / "plot.png").touch()
            (self.parts / ".part.0.parquet.crc").touch()
            self.train(self.parts)
            pd.testing.assert_frame_equal(self.predict(self.parts), expected)

    def test_linked_folders_are_read_once(self):
        self.table.to_parquet(self.folder / "elsewhere", partition_cols=["year"])
        self.parts.mkdir()
        (self.parts / "data").symlink_to(self.folder / "elsewhere")
        (self.folder / "elsewhere" / "back").symlink_to(self.parts)
        (self.parts / "up").symlink_to(self.folder)
        (self.folder / "elsewhere" / "latest").symlink_to("year=2024")
        self.table.to_parquet(self.folder / "other.parquet")
        self.train(self.parts)
        self.assertEqual(list(self.predict(self.parts).x), list(self.table.x))

    def test_parts_may_differ_in_order_and_in_type(self):
        self.parts.mkdir()
        self.table.loc[:99, "shop"] = None
        first = pa.Table.from_pandas(self.table[:100]).set_column(2, "shop", pa.nulls(100))
        pq.write_table(first, self.parts / "a")
        self.table[:0].to_parquet(self.parts / "b.parquet")
        self.table.loc[100:149, "shop"] = None
        self.table[100:150].assign(shop=np.nan).to_parquet(self.parts / "b2.parquet")
        self.table.iloc[150:, ::-1].astype({"year": float}).to_parquet(self.parts / "c.PARQUET")
        self.train(self.parts)
        kept = self.predict(self.parts)[["x", "shop", "year"]]
        pd.testing.assert_frame_equal(kept, self.table[list(kept)], check_dtype=False)

    def test_what_is_not_one_table_is_refused(self):
        slashed = self.table.assign(shop="a/b")
        slashed.to_parquet(self.folder / "escaped", partition_cols=["shop"])
        dd.from_pandas(slashed).to_parquet(self.folder / "plain", partition_on=["shop"])
        self.table.to_parquet(self.parts, partition_cols=["year"])
        self.train(self.parts)
        self.assertEqual(set(self.predict(self.folder / "escaped").shop), {"a/b"})
        self.assertIn("a slash", self.complaint("eval", self.model, self.folder / "plain"))
        part = next(self.parts.glob("year=2024/*"))
        self.assertIn("also an input", self.complaint("eval", self.model, self.parts, "-o", part))
        inside = self.parts / "out.parquet"
        self.assertIn("is inside", self.complaint("eval", self.model, self.parts, "-o", inside))
        for change, cause in (
            (lambda: self.table.assign(x=np.inf).to_parquet(part), f"{part.name}, row 1"),
            (lambda: self.table.assign(x="a").to_parquet(part), "does not fit the files before"),
            (lambda: self.table.drop(columns="x").to_parquet(part), 'has the column "x"'),
            (lambda: part.write_bytes(b""), part.name),
            ((self.parts / "1.metadata.json").touch, "deleted rows"),
        ):
            change()
            self.assertIn(cause, self.complaint("eval", self.model, self.parts))

    def test_partitions_hide_neither_a_counter_nor_a_clock(self):
        times = pd.date_range("2023-12-20", periods=600, freq="h")
        table = self.table.assign(
            No=range(600), year=times.year, month=times.month, day=times.day, hour=times.hour
        )
        table["shop"] = np.tile(["a", "b"], 300)
        table[["No", "year", "month", "day", "hour", "x", "y", "shop"]].to_parquet(
            self.parts, partition_cols=["shop", "year"]
        )
        for rows in (600, 500):
            options = ("--target", "y", "--steps", 0, "--rows", rows, "--json")
            fitted = json.loads(program("train", self.parts, "-o", self.model, *options))
            self.assertNotIn("No", fitted["columns"])
            self.assertIn("hour", fitted["summary"]["predictions"]["validated_on"])

    def test_a_log_is_scored_only_in_the_order_of_its_time(self):
        times = pd.date_range("2024-01-01", periods=600, freq="h")
        log = self.table[["x", "y"]].assign(time=times, day=times.day, shop=["a", "b"] * 300)
        log.to_parquet(self.parts, partition_cols=["shop"])
        log.to_parquet(self.folder / "days", partition_cols=["day"])
        log.to_parquet(self.folder / "one.parquet")
        options = ("--time", "time", "--columns", "x,y", "--steps", 0)
        program("train", self.parts, "-o", self.model, *options)
        self.assertIn("out of the order", self.complaint("eval", self.model, self.parts))
        one, days = (
            json.loads(program("eval", self.model, self.folder / name, "--json"))["log_likelihood"]
            for name in ("one.parquet", "days")
        )
        self.assertAlmostEqual(one, days)

    def test_a_long_table_is_sampled_from_end_to_end(self):
        data = self.folder / "long.csv"
        self.table.assign(line=range(1, 601)).to_csv(data)
        options = ("--ignore", "y,shop", "--rows", 300, "--steps", 0, "--json")
        fitted = json.loads(program("train", data, "-o", self.model, *options))
        self.assertEqual(fitted["columns"], ["x", "year"])
        self.assertIn("300 of the 600 rows", " ".join(fitted["notices"]))
        program("sample", self.model, "-n", 3000, "-o", self.folder / "drawn.csv")
        shares = pd.read_csv(self.folder / "drawn.csv").year.value_counts(normalize=True)
        np.testing.assert_allclose(shares[[999, 2023, 2024]], 1 / 3, atol=0.1)

        self.table.to_csv(data, index=False)
        self.table[::6].to_csv(self.folder / "held.csv", index=False)
        fitted = self.train(data, "--rows", 300, "--validation", self.folder / "held.csv")
        self.assertEqual(fitted["summary"]["training_rows"], 300)
        self.assertIn("100 rows", fitted["summary"]["predictions"]["validated_on"])

    def test_the_manual_scores_a_dask_frame(self):
        page = (Path(__file__).resolve().parents[2] / "docs" / "scaling.md").read_text()
        (code,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
        self.enterContext(contextlib.chdir(self.folder))
        table = self.table[["x", "y"]]
        dd.from_pandas(table, npartitions=4).to_parquet("readings")
        for scheduler in ("threads", "processes"):
            names = {}
            with dask.config.set(scheduler=scheduler, num_workers=2):
                exec(code, names)
            expected = names["density"].score_samples(table)
            np.testing.assert_allclose(pd.read_parquet("scores").log_density, expected, 1e-9)
