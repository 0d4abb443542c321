"""The program agrees with the files that pandas, Arrow, Pillow and tifffile write and read."""

import datetime
import decimal
import json
import os
import subprocess
import tempfile
import unittest
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import tifffile
from PIL import Image, ImageOps
from seeds import SHIFT

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
ORIENTATION = 274


class FormatTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.random = np.random.default_rng(SHIFT)

    def ergon(self, line):
        command = [os.environ["ERGON"], *line.split(), "--json"]
        return json.loads(subprocess.run(command, cwd=self.folder, capture_output=True).stdout)

    def test_units_of_time_do_not_matter(self):
        waits = pd.to_timedelta(self.random.integers(1, 10**6, 200), "ms")
        times = pd.Timestamp("2024-03-09", tz="Europe/Oslo") + pd.to_timedelta(np.cumsum(waits))
        for unit in ("ms", "us", "ns"):
            columns = {"wait": waits.as_unit(unit), "at": times.as_unit(unit)}
            pd.DataFrame(columns).to_parquet(self.folder / f"{unit}.parquet")
        fitted = self.ergon("fit normal ms.parquet -o normal.pt")
        self.assertAlmostEqual(fitted["parameters"]["mean"][0], np.mean(waits.total_seconds()))
        self.ergon("train ms.parquet --steps 0 -o table.pt")
        self.ergon("train ms.parquet --time at -o log.pt")
        for model in ("normal", "table", "log"):
            scores = [self.ergon(f"eval {model}.pt {unit}.parquet") for unit in ("ms", "us", "ns")]
            self.assertEqual(len({score["log_likelihood"] for score in scores}), 1, model)

    def test_a_model_of_format_1_says_that_it_counts_a_durations_units(self):
        table = pd.read_csv(FIXTURES / "1" / "table.csv")
        name = table.columns[0]
        table[name] = table[name].round().astype(int)
        table.to_parquet(self.folder / "plain.parquet")
        table[name] = table[name].astype("timedelta64[ms]")
        table.to_parquet(self.folder / "timed.parquet")
        model = FIXTURES / "1" / "table.pt"
        plain, timed = (self.ergon(f"eval {model} {kind}.parquet") for kind in ("plain", "timed"))
        self.assertEqual(timed["log_likelihood"], plain["log_likelihood"])
        self.assertIn("duration[ms]", " ".join(timed["notices"]))

    def test_a_stored_index_is_left_out_unless_it_is_named(self):
        values = self.random.normal(size=40)
        for index in (
            pd.Index(values * 2, name="depth"),
            pd.Index(values * 2),
            pd.period_range("2020-01", periods=80, freq="M", name="month")[::2],
            pd.MultiIndex.from_arrays([values * 2, values * 3], names=["depth", "width"]),
        ):
            pd.DataFrame({"a": values}, index).to_parquet(self.folder / "d.parquet")
            self.assertEqual(self.ergon("fit normal d.parquet -o m.pt")["columns"], ["a"])
        named = self.ergon("fit normal d.parquet --columns a,width -o m.pt")
        self.assertEqual(named["columns"], ["a", "width"])
        months = pd.PeriodIndex.from_ordinals(self.random.integers(600, 606, 40), freq="M")
        pd.DataFrame({"a": values, "month": months}).to_parquet(self.folder / "d.parquet")
        self.assertEqual(self.ergon("fit normal d.parquet -o m.pt")["columns"], ["a"])

    def test_impute_keeps_the_index_the_schema_and_every_other_value(self):
        count, draw = 300, self.random
        frame = pd.DataFrame(
            {
                "huge": pd.array(2**60 + draw.integers(0, 2**50, count), "Int64"),
                "small": pd.array(draw.integers(0, 200, count), "UInt8"),
                "single": draw.normal(size=count).astype("float32"),
                "price": [
                    decimal.Decimal(int(cents)) / 100 for cents in draw.integers(0, 9999, count)
                ],
                "size": pd.Categorical(
                    draw.choice(["s", "l"], count), ["s", "m", "l"], ordered=True
                ),
                "word": draw.choice(["x", "y"], count),
                "flag": pd.array(draw.random(count) < 0.5, "boolean"),
                "wait": pd.to_timedelta(draw.integers(1, 10**9, count), "ns"),
                "at": pd.to_datetime(draw.integers(1.6e18, 1.7e18, count), utc=True),
                "day": pd.to_datetime(draw.integers(19000, 19900, count), unit="D").date,
            },
            pd.Index(draw.normal(size=count), name="depth"),
        )
        frame.attrs["source"] = "a test"
        gaps = draw.random(frame.shape) < 0.05
        frame.mask(gaps).to_parquet(self.folder / "d.parquet")
        self.assertNotIn("error", self.ergon("train d.parquet --steps 0 -o m.pt"))
        self.assertEqual(self.ergon("impute m.pt d.parquet -o o.parquet")["filled"], gaps.sum())

        before, after = (pq.read_table(self.folder / name) for name in ("d.parquet", "o.parquet"))
        self.assertTrue(after.select(before.column_names).schema.equals(before.schema, True))
        for name in before.column_names:
            known = before[name].is_valid()
            self.assertEqual(after[name].filter(known), before[name].filter(known), name)
            self.assertEqual(after[name].null_count, 0, name)
        filled = pd.read_parquet(self.folder / "o.parquet")
        pd.testing.assert_index_equal(filled.index, frame.index)
        for name in ("small", "price", "wait", "at", "day"):
            self.assertTrue(filled[name].between(frame[name].min(), frame[name].max()).all(), name)

        self.ergon("impute m.pt d.parquet -o o.csv")
        text = pd.read_csv(self.folder / "o.csv", dtype=str)["huge"]
        exact = before["huge"].cast(pa.string()).drop_null().to_pylist()
        self.assertEqual(list(text[~gaps[:, 0]]), exact)

    def test_impute_says_when_a_type_cannot_hold_a_value(self):
        pd.DataFrame({"a": self.random.normal(2, 0.1, 50)}).to_parquet(self.folder / "d.parquet")
        self.ergon("fit normal d.parquet -o m.pt")
        column = pa.array([None, decimal.Decimal("0.5")], pa.decimal128(2, 2))
        pq.write_table(pa.table({"a": column}), self.folder / "d.parquet")
        self.assertIn("cannot hold", self.ergon("impute m.pt d.parquet -o o.parquet")["notices"][0])
        self.assertEqual(pq.read_table(self.folder / "o.parquet")["a"][0].as_py() * 100, 99)

    def restored(self, name, output="o.npy"):
        result = self.ergon(f"solve tikhonov {name} --noise 1e-5 -o {output}")
        self.assertNotIn("error", result)
        return (np.load if output == "o.npy" else tifffile.imread)(self.folder / output)

    def test_a_rotation_tag_is_applied(self):
        pixels = self.random.integers(0, 256, (9, 14, 3), np.uint8)
        for orientation in range(1, 9):
            name = ("a.jpg", "a.png", "a.tif")[orientation % 3] if orientation != 6 else "a.jpg"
            exif = Image.Exif()
            exif[ORIENTATION] = orientation
            Image.fromarray(pixels).save(self.folder / name, exif=exif)
            shown = np.asarray(ImageOps.exif_transpose(Image.open(self.folder / name)))
            np.testing.assert_allclose(self.restored(name) * 255, shown, atol=0.1)

    def test_tiff_comes_back_with_its_type_and_its_pages(self):
        grey, colour = self.random.random((2, 20, 35)), self.random.random((20, 35, 3))
        deep = (grey * 65535).astype("uint16")
        for pixels, options in (
            (deep, {"imagej": True}),
            (deep, {"photometric": "minisblack", "planarconfig": "separate"}),
            (deep[0], {"byteorder": ">", "tile": (16, 16), "compression": "zlib"}),
            (2 * grey.astype("float32") - 0.5, {"bigtiff": True, "rowsperstrip": 3}),
            ((colour * 255).astype("uint8"), {"photometric": "rgb"}),
        ):
            tifffile.imwrite(self.folder / "a.tif", pixels, **options)
            restored = self.restored("a.tif", "o.tif")
            self.assertEqual(restored.dtype, pixels.dtype)
            np.testing.assert_allclose(restored, pixels, atol=1e-4)

        palette = Image.fromarray((colour * 255).astype("uint8")).quantize(16)
        palette.save(self.folder / "p.tif", compression="tiff_lzw")
        np.testing.assert_allclose(self.restored("p.tif") * 255, palette.convert("RGB"), atol=1)
        tifffile.imwrite(self.folder / "a.tif", deep)
        self.assertIn("stack", self.ergon("solve tv a.tif --noise 0.1 -o o.png")["error"])
        (self.folder / "cut.tif").write_bytes((self.folder / "a.tif").read_bytes()[:2000])
        self.assertIn("damaged", self.ergon("solve tv cut.tif --noise 0.1 -o o.tif")["error"])

    def test_tiff_gives_its_own_pixels_or_a_cause(self):
        grey = self.random.integers(256, size=(5, 16, 32), dtype=np.uint8)
        green = np.zeros((3, 256), np.uint16)
        green[1] = np.arange(256) * 257
        deep = grey.astype(">u2") * np.array(256, ">u2")
        signed = (grey[0] % 7).astype(np.int8) - 3
        for values, options, expected in [
            (deep, {"imagej": True, "truncate": True, "byteorder": ">"}, deep / 65535),
            (grey[0], {"imagej": True, "colormap": green}, grey[0] / 255),
            (grey[0], {"photometric": "palette", "colormap": green[[1, 1, 1]]}, grey[0] / 255),
            (grey[0], {"photometric": "miniswhite", "tile": (16, 16)}, 1 - grey[0] / 255),
            (grey[0] > 99, {"photometric": "miniswhite", "tile": (16, 16)}, grey[0] <= 99),
            (signed, {}, signed),
        ]:
            with self.subTest(list(options)):
                tifffile.imwrite(self.folder / "in.tif", values, **options)
                np.testing.assert_allclose(self.restored("in.tif").squeeze(), expected, atol=1e-3)
        four = np.moveaxis(grey[:4], 0, 2)
        tifffile.imwrite(self.folder / "in.tif", four, photometric="rgb", extrasamples=[0])
        self.assertIn("4 channels", str(self.ergon("solve tikhonov in.tif --noise 0.1 -o o.npy")))

    def test_uuids_and_far_times_survive_parquet(self):
        ids = [uuid.uuid5(uuid.NAMESPACE_DNS, name) for name in "ab"]
        x = self.random.normal(size=100)
        kinds = [None if i == 0 else ids[int(value > 0)].bytes for i, value in enumerate(x)]
        ends = [datetime.datetime(9999, 12, 31)] * 100
        table = pa.table({"x": x, "kind": pa.array(kinds, pa.uuid()), "end": ends})
        for keeps_schema in (True, False):
            path = self.folder / "t.parquet"
            pq.write_table(
                table, path, use_deprecated_int96_timestamps=True, store_schema=keeps_schema
            )
            self.ergon("train t.parquet --ignore end --steps 0 -o m.pt")
            self.ergon("impute m.pt t.parquet -o out.csv")
            self.ergon("impute m.pt t.parquet -o out.parquet")
            text = pd.read_csv(self.folder / "out.csv")
            typed = pq.read_table(self.folder / "out.parquet")
            self.assertEqual(set(text.kind), set(map(str, ids)))
            self.assertEqual(list(map(str, typed["kind"].to_pylist())), list(text.kind))
            self.assertEqual(typed["kind"].type, pa.uuid())
            self.assertEqual((text.end[0][:10], typed["end"].to_pylist()), ("9999-12-31", ends))

    def test_a_workbook_is_its_table(self):
        seconds = pd.to_timedelta(self.random.integers(10**7, size=100), "s")
        frame = pd.DataFrame(
            {
                "at": pd.Timestamp("2024-03-09") + seconds,
                "x": self.random.normal(size=100).round(6),
                "zip": self.random.choice(["02134", "94110"], 100),
                "paid": self.random.random(100) > 0.5,
            }
        )
        frame.loc[3, "x"] = None
        frame.to_csv(self.folder / "t.csv", index=False)
        with pd.ExcelWriter(self.folder / "t.xlsx") as book:
            pd.DataFrame({"note": ["see Sales"]}).to_excel(book, sheet_name="Notes")
            frame.to_excel(book, sheet_name="Sales", index=False, startrow=2, startcol=1)
            book.sheets["Sales"]["B1"] = "Sales of 2024"
        self.ergon("train t.xlsx --sheet sales --steps 0 -o m.pt")
        scores = [self.ergon(f"eval m.pt {name}") for name in ("t.csv", "t.xlsx --sheet Sales")]
        self.assertEqual(scores[0]["log_likelihood"], scores[1]["log_likelihood"])
        self.assertEqual(self.ergon("info m.pt")["columns"], list(frame.columns))
