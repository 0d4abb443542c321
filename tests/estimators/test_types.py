"""Columns of the types that pandas, Polars, Arrow and NumPy really give."""

import uuid

import ergon
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from seeds import SHIFT
from support import QUICK, EstimatorTest


class TypesTest(EstimatorTest):
    def setUp(self):
        super().setUp()
        self.random = np.random.default_rng(SHIFT)
        self.x = self.random.normal(size=200)
        self.gaps = np.arange(200) % 10 == 0

    def test_each_type_is_filled_and_comes_back(self):
        ids = np.array([uuid.uuid5(uuid.NAMESPACE_DNS, name) for name in "ab"])
        frame = pd.DataFrame(
            {
                "x": self.x,
                "cut": pd.cut(self.x, 3),
                "qcut": pd.qcut(self.x, 4),
                "month": pd.period_range("2020-01", periods=20, freq="M").repeat(10),
                "id": ids[(self.x > 0).astype(int)],
            }
        )
        holed = frame.copy()
        holed.loc[self.gaps, frame.columns[1:]] = None
        imputer = ergon.Imputer(**QUICK).fit(holed)
        filled = imputer.transform(holed)
        pd.testing.assert_frame_equal(filled[~self.gaps], frame[~self.gaps])
        self.assertFalse(filled.isna().any(axis=None))
        self.assertGreater((filled.id == frame.id)[self.gaps].mean(), 0.6)
        drawn = ergon.Density(**QUICK).fit(holed).sample(5)
        self.assertEqual(list(drawn.dtypes[:4]), list(frame.dtypes[:4]))

        table = pa.Table.from_pandas(holed).append_column(
            "view", pa.array(np.where(self.x > 0, "up", "down"), mask=self.gaps).cast("string_view")
        )
        filled = ergon.Imputer(**QUICK).fit_transform(table)
        self.assertEqual(filled.schema.types, table.schema.types)
        self.assertEqual(sum(column.null_count for column in filled.columns), 0)

    def test_byte_order_does_not_matter(self):
        frame = pd.DataFrame({"x": self.x, "n": np.arange(200) % 7})
        swapped = frame.astype({"x": ">f8", "n": ">i4"})
        scores = [ergon.Density(**QUICK).fit(one).score(one) for one in (frame, swapped)]
        self.assertEqual(*scores)
        labels = (self.x > 0).astype(">i4")
        model = ergon.Classifier(**QUICK).fit(self.x[:, None].astype(">f4"), labels)
        self.assertEqual(list(model.classes_), [0, 1])

    def test_text_is_read_as_the_program_reads_it(self):
        prices = np.round(1500 + 300 * self.x, 2)
        days = pd.Timestamp("2024-01-01") + pd.to_timedelta(
            self.random.integers(300, size=200), "D"
        )
        plain = pd.DataFrame(
            {"x": np.where(self.gaps, np.nan, prices), "y": self.x.round(2), "day": days}
        )
        plain["y"] = self.random.permutation(plain.y) + 0.0  # Text has no negative zero.
        written = pd.DataFrame(
            {
                "x": np.where(self.gaps, np.repeat([" ", "NA"], 100), prices.astype(str)),
                "y": [f"{y:.2f} mm" for y in plain.y],
                "day": days.strftime("%Y%m%d").astype(int),
            }
        )
        expected = ergon.Density(**QUICK).fit(plain).score(plain)
        for table in (written, pl.from_pandas(written)):
            density = ergon.Density(**QUICK).fit(table)
            self.assertEqual((density.score(table), density.score(plain)), (expected, expected))
            drawn = density.sample(5)
            self.assertRegex(drawn["y"][0], r"^-?\d\.\d\d mm$")
            self.assertRegex(str(drawn["day"][0]), r"^202[34][01]\d[0-3]\d$")

    def test_text_may_have_a_decimal_comma(self):
        rents = np.round(1500 + 300 * self.x)
        frame = pd.DataFrame({"rent": [f"{rent:,.0f} €".replace(",", ".") for rent in rents]})
        with self.assertRaisesRegex(ValueError, "decimal"):
            ergon.Density(**QUICK).fit(frame)
        density = ergon.Density(decimal="comma", **QUICK).fit(frame)
        self.assertEqual(density.score(frame), density.score(pd.DataFrame({"rent": rents})))
        self.assertRegex(density.sample(1).rent[0], r"^(\d\.)?\d{3} €$")
        prices = [f"{rent / 100:.2f}".replace(".", ",") for rent in rents]
        regressor = ergon.Regressor(**QUICK).fit(self.x[:, None], prices)
        self.assertAlmostEqual(regressor.predict([[0.0]])[0], 15, delta=1)

    def test_plain_numbers_are_checked_against_per_cents(self):
        shares = self.random.uniform(0, 1, 200).round(2)
        density = ergon.Density(**QUICK).fit(pd.DataFrame({"a": [f"{s:.0%}" for s in shares]}))
        with self.assertRaisesRegex(ValueError, "per cent"):
            density.score(pd.DataFrame({"a": shares}))

    def test_dates_in_doubt_take_a_format(self):
        frame = pd.DataFrame(
            {"x": self.x, "day": [f"{1 + i % 12}/{1 + i % 11}/2024" for i in range(200)]}
        )
        with self.assertRaisesRegex(ValueError, "date_format"):
            ergon.Density(**QUICK).fit(frame)
        density = ergon.Density(date_format="%d/%m/%Y", **QUICK).fit(frame)
        dated = frame.assign(day=pd.to_datetime(frame.day, dayfirst=True))
        self.assertEqual(density.score(frame), density.score(dated))

    def test_a_record_batchs_columns_are_checked(self):
        batch = pa.record_batch({"a": self.x, "b": 100 + self.random.normal(size=200)})
        for fitted in (batch, batch.to_pandas()):
            density = ergon.Density(**QUICK).fit(fitted)
            self.assertEqual(density.score(batch), density.score(batch.to_pandas()))
            with self.assertRaisesRegex(ValueError, "same order"):
                density.score(batch.select(["b", "a"]))

    def test_an_arrays_columns_have_one_set_of_names(self):
        imputer = ergon.Imputer(**QUICK).fit(self.random.normal(size=(50, 2)))
        self.assertEqual(list(imputer.get_feature_names_out()), imputer.description_["columns"])

    def test_fit_predict_judges_rows_as_new_ones(self):
        rows = self.random.normal(size=(600, 12))
        rows[:4] = 4 * self.random.choice([-1, 1], size=(4, 12))
        detector = ergon.Detector(rate=0.1, **QUICK)
        flagged = detector.fit_predict(rows) == -1
        self.assertAlmostEqual(flagged.mean(), 0.1, delta=0.06)
        self.assertEqual(set(np.argsort(-detector.training_anomaly_)[:4]), {0, 1, 2, 3})
        np.testing.assert_array_equal(flagged, detector.training_anomaly_ > 1)
