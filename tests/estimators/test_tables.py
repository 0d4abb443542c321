"""Tables keep their names, types and index, and give the program's results."""

import pickle

import ergon
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from seeds import SHIFT
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from support import QUICK, EstimatorTest, animals, program


def with_gaps(frame):
    holed = frame.copy()
    for j, name in enumerate(frame.columns.drop("flies")):
        holed.loc[holed.index[j::9], name] = None
    return holed


class TypesTest(EstimatorTest):
    def test_draws_have_the_types_of_the_fitted_table(self):
        frame = animals()
        density = pickle.loads(pickle.dumps(ergon.Density(**QUICK).fit(with_gaps(frame))))
        draws = density.sample(400)
        pd.testing.assert_series_equal(draws.dtypes, frame.dtypes)
        self.assertEqual(list(draws.index), list(range(400)))
        self.assertEqual(set(draws.region), {"NA", "EU", "007"})
        self.assertGreater(((draws.species == "wren") == draws.flies).mean(), 0.95)
        self.assertLess(abs(draws.weighed.mean() - frame.weighed.mean()), pd.Timedelta(days=9))
        given = density.sample(50, given={"species": "cat", "tame": True})
        self.assertAlmostEqual(given.mass.median(), 10, delta=1)
        self.assertAlmostEqual(given.sleep.median().total_seconds() / 60, 400, delta=20)
        with self.assertRaisesRegex(ValueError, "did not see"):
            density.sample(given={"species": "dog"})

    def test_people_stay_out_of_the_model_unless_named_as_categories(self):
        frame = animals()[["species", "mass"]]
        frame.insert(0, "keeper", [f"k{i % 9}@example.org" for i in range(len(frame))])
        frame.insert(2, "phone", 2025550100 + np.arange(len(frame)) % 9)
        for table in (frame, pl.from_pandas(frame), pa.table(frame.reset_index(drop=True))):
            with self.assertWarnsRegex(ergon.ErgonWarning, "e-mail"):
                density = ergon.Density(**QUICK).fit(table)
            self.assertNotIn(b"k3@example", pickle.dumps(density))
            self.assertEqual(pa.table(density.sample(5)).column_names, ["species", "mass"])
            self.assertEqual(density.score_samples(table).shape, (len(frame),))
        holed = frame.assign(mass=frame.mass.where(np.arange(len(frame)) > 5))
        filled = ergon.Imputer(**QUICK).fit_transform(holed)
        pd.testing.assert_frame_equal(filled.drop(columns="mass"), frame.drop(columns="mass"))
        self.assertFalse(filled.mass.isna().any())
        self.assertIn("keeper", ergon.Density(categorical=["keeper"], **QUICK).fit(frame).sample())

    def test_gaps_are_filled_and_other_cells_stay(self):
        frame = animals()
        holed = with_gaps(frame)
        imputer = ergon.Imputer(**QUICK).fit(holed)
        filled = imputer.transform(holed)
        self.assertFalse(filled.isna().any(axis=None))
        pd.testing.assert_frame_equal(
            filled.mask(holed.isna()).drop(columns="flies"), holed.drop(columns="flies")
        )
        self.assertGreater((filled.region == frame.region).mean(), 0.99)

        gaps = holed.mass.isna()
        new = animals(seed=1)
        low, high = imputer.intervals(new.assign(mass=np.nan), 0.8)
        self.assertAlmostEqual(new.mass.between(low.mass, high.mass).mean(), 0.8, delta=0.08)
        draws = np.array([draw.mass for draw in imputer.sample(holed, 20)])
        np.testing.assert_array_equal(draws[:, ~gaps], np.tile(frame.mass[~gaps], (20, 1)))
        self.assertAlmostEqual(np.median(np.log(draws[:, gaps]).std(axis=0)), 0.11, delta=0.04)

        for table in (pl.from_pandas(holed), pa.Table.from_pandas(holed, preserve_index=False)):
            own = imputer.transform(table)
            self.assertIs(type(own), type(table))
            self.assertEqual(list(own["mass"].to_numpy()), list(filled.mass))
            if isinstance(own, pl.DataFrame):
                self.assertEqual(own.schema, table.schema)

    def test_one_row_need_not_show_its_types(self):
        frame = animals()[["region", "mass"]]
        imputer = ergon.Imputer(**QUICK).fit(frame)
        for gap in (None, np.nan):
            row = pd.DataFrame({"region": [gap], "mass": [100]})
            self.assertEqual(imputer.transform(row).region.item(), "007")

    def test_gaps_however_they_are_written(self):
        days = np.datetime64("2024-01-01") + np.arange(200) * 7 % 200
        table = pl.DataFrame(
            {"day": ["", *map(str, days[1:])], "grade": [1.0, 2.0, 2.0, np.nan] * 50}
        )
        imputer = ergon.Imputer(categorical=[False, True], **QUICK).fit(table)
        self.assertEqual(imputer.description_["dates"], ["day"])
        self.assertEqual(imputer.description_["categories"], [[], ["1", "2"]])
        imputer.save(self.folder / "m.pt")
        wider = table.with_columns(note=pl.lit("kept")).select("note", "grade", "day")
        filled = ergon.load(self.folder / "m.pt").transform(wider)
        self.assertEqual(filled.schema, wider.schema)
        self.assertEqual(set(filled["grade"]), {1, 2})
        self.assertRegex(filled["day"][0], r"^2024-\d\d-\d\d$")

    def test_a_pipeline(self):
        numbers = animals()[["teeth", "mass"]].astype(float)
        holed = numbers.mask(np.eye(400, 2, dtype=bool))
        pipeline = make_pipeline(ergon.Imputer(**QUICK), LinearRegression()).set_output(
            transform="pandas"
        )
        self.assertGreater(pipeline.fit(holed, numbers.mass).score(holed, numbers.mass), 0.99)
        self.assertEqual(list(pipeline[-1].feature_names_in_), ["teeth", "mass"])

    def test_classes_keep_their_type_and_order(self):
        frame = animals()
        for labels in ([10, 9, -1], ["10.0", " 9", "NA"], [True, False, False]):
            y = np.array(labels)[frame.species.cat.codes]
            fitted = ergon.Classifier(random_state=SHIFT, steps=100).fit(
                frame[["mass", "region"]], y
            )
            fitted.save(self.folder / "m.pt")
            for classifier in (fitted, ergon.load(self.folder / "m.pt")):
                self.assertEqual(classifier.classes_.tolist(), sorted(set(labels)))
                self.assertGreater(classifier.score(frame[["mass", "region"]], y), 0.98)

    def test_bad_input_names_its_cause(self):
        numbers = animals()[["mass"]]
        for options, table, cause in (
            ({"batch": 0}, numbers, "`batch` is 0"),
            ({"steps": "many"}, numbers, "`steps` cannot be 'many'"),
            ({"continuous": "mas"}, numbers, "mas"),
            ({}, numbers.assign(read=[*map(str, range(399)), "none"]), "row 400.*read"),
            ({}, numbers.head(5), "at least 20"),
            ({}, numbers.assign(far=[1.0] * 399 + [np.inf]), "row 400.*far"),
            ({}, numbers.assign(odd=[1, "a"] * 200), "'odd' has cells of several types"),
        ):
            with self.subTest(cause), self.assertRaisesRegex(ValueError, cause):
                ergon.Density(**options).fit(table)


class ProgramTest(EstimatorTest):
    def setUp(self):
        super().setUp()
        self.data, self.model, self.out = (
            self.folder / name for name in ("d.csv", "m.pt", "o.csv")
        )
        animals()[["species", "flies", "teeth", "mass"]].to_csv(self.data, index=False)
        self.frame = self.read(self.data)

    def read(self, path):
        return pd.read_csv(path, float_precision="round_trip")

    def test_a_density_both_ways(self):
        program("train", self.data, "-o", self.model, "--steps", 30, "--seed", 7)
        program("eval", self.model, self.data, "-o", self.out)
        expected = self.read(self.out)
        detector = ergon.Detector(steps=30, random_state=SHIFT + 7, rate=0.05).fit(self.frame)
        np.testing.assert_allclose(detector.anomaly(self.frame), expected.anomaly, atol=1e-9)
        shuffled = self.frame[self.frame.columns[::-1]].assign(other=1)
        np.testing.assert_allclose(
            ergon.load(self.model).score_samples(shuffled), expected.log_density
        )

        detector.save(self.model)
        program("eval", self.model, self.data, "-o", self.out)
        pd.testing.assert_frame_equal(self.read(self.out), expected)
        self.assertEqual(ergon.load(self.model).get_params(), detector.get_params())
        detector.export(self.folder / "m.h", "animals")
        self.assertIn("animals_anomaly(", (self.folder / "m.h").read_text())

    def test_a_regressor(self):
        program("train", self.data, "-o", self.model, "--target", "mass", "--steps", 30)
        program("predict", self.model, self.data, "-o", self.out)
        expected = self.read(self.out)
        X, y = self.frame.drop(columns="mass"), self.frame.mass
        for regressor in (ergon.Regressor(**QUICK).fit(X, y), ergon.load(self.model)):
            np.testing.assert_allclose(regressor.predict(X), expected.mass)
            np.testing.assert_allclose(
                regressor.predict_interval(X), expected[["mass_low", "mass_high"]]
            )
        program("eval", self.model, self.data, "-o", self.out)
        np.testing.assert_allclose(regressor.log_density(X, y), self.read(self.out).log_density)

    def test_a_log_of_two_machines(self):
        program("toy", "pump", "-n", 600, "-o", self.data)
        log = pd.read_csv(self.data, parse_dates=["time"])
        log = pd.concat([log.assign(site="a"), log.assign(site="b")]).sort_values(
            "time", kind="stable"
        )
        detector = ergon.Detector(time="time", series="site", **QUICK).fit(log)
        log.iloc[700, log.columns.get_loc("vibration")] += 3
        explained = detector.explain(log)
        self.assertTrue(explained.index.equals(log.index))
        self.assertEqual(explained.culprit.iloc[700], "vibration")
        self.assertEqual(detector.predict(log)[700:702].tolist(), [-1, 1])
        detector.save(self.model)
        np.testing.assert_allclose(ergon.load(self.model).anomaly(log), explained.anomaly)

    def test_a_log_in_batches_gives_one_pass(self):
        program("toy", "pump", "-n", 2000, "-o", self.data)
        detector = ergon.Detector(time="time", **QUICK).fit(pd.read_csv(self.data))
        program("toy", "faulty-pump", "-n", 1450, "-o", self.data, "--seed", 1)
        log = pd.read_csv(self.data)
        state, rows, closed = ergon.LogState(), [], []
        for first, end in ((0, 1), (1, 450), (450, 801), (801, 1450)):
            own_rows, own_closed = detector.watch(log[first:end], state)
            rows.append(own_rows)
            closed.append(own_closed)
            state = pickle.loads(pickle.dumps(state))
        np.testing.assert_allclose(pd.concat(rows).anomaly, detector.anomaly(log), atol=1e-9)
        self.assertEqual(state.open_episodes.culprit.tolist(), ["vibration"])
        detector.save(self.model)
        program("eval", self.model, self.data, "--episodes", self.out)
        names = ["start", "end", "culprit", "kind", "rows"]
        for found in (pd.concat([*closed, state.open_episodes]), detector.episodes(log)):
            self.assertEqual(
                found[names].values.tolist(), self.read(self.out)[names].values.tolist()
            )
        other = ergon.Detector(time="time", **QUICK).fit(log)
        with self.assertRaisesRegex(ValueError, "another model"):
            other.watch(log, state)

    def test_weights_count_rows(self):
        weights = np.where(self.frame.flies, 24, 6)
        density = ergon.Density(**QUICK).fit(self.frame, sample_weight=weights)
        checks = {check["name"]: check for check in density.description_["summary"]["checks"]}
        self.assertLess(checks["discrimination"]["value"], 0.7)
        draws = density.sample(2000)
        self.assertAlmostEqual(
            draws.flies.mean(), np.average(self.frame.flies, weights=weights), delta=0.05
        )
