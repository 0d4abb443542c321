"""What predictors have beside scikit-learn's conventions."""

import pickle

import ergon
import numpy as np
import pandas as pd
import torch
from seeds import SHIFT
from support import EstimatorTest


class Layers(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = torch.nn.Linear(2, 32), torch.nn.Linear(32, 32)
        self.readout = torch.nn.Linear(32, 1)

    def forward(self, x, context):
        units = torch.nn.functional.silu(self.first(torch.cat([x, context], 1)))
        return self.readout(torch.nn.functional.silu(self.second(units)))


class PredictorTest(EstimatorTest):
    def setUp(self):
        super().setUp()
        self.random = np.random.default_rng(SHIFT)

    def test_a_module_of_your_own_finds_the_density(self):
        X = self.random.normal(size=(18000, 1))
        noise = self.random.gumbel(size=18000)
        y = np.sin(X[:, 0]) + noise / 2
        truth = np.log(2) - noise - np.exp(-noise)
        torch.manual_seed(SHIFT)
        module = Layers()
        before = module.readout.weight.clone()
        fitted = ergon.Regressor(potential=module, random_state=SHIFT).fit(X[:15000], y[:15000])
        fitted = pickle.loads(pickle.dumps(fitted))
        found = fitted.log_density(X[15000:], y[15000:])
        self.assertAlmostEqual(found.mean(), truth[15000:].mean(), delta=0.03)
        np.testing.assert_allclose(fitted.predict([[1.0]], "mode"), np.sin(1), atol=0.15)
        inputs, grid = np.linspace(-1, 1, 9), np.linspace(-1.5, 1.5, 601)
        modes = fitted.predict(inputs[:, None], "mode")
        highest = fitted.log_density(np.ones((len(grid), 1)), grid).argmax()
        self.assertAlmostEqual(modes[-1], grid[highest], delta=0.02)
        # A density is flat at its top, so a fitted mode deviates by a few hundredths.
        self.assertLess(np.abs(modes - np.sin(inputs)).mean(), 0.12)
        self.assertTrue(module.readout.weight.equal(before))

    def test_groups_reasons_and_the_column_that_is_outside(self):
        X = pd.DataFrame(self.random.normal(size=(1000, 2)), columns=["a", "b"])
        y = 3 * X.b + self.random.normal(size=1000) / 3
        fitted = ergon.Regressor(random_state=SHIFT).fit(
            X, y, groups=[f"g{i // 5}" for i in range(1000)]
        )
        validated_on = fitted.description_["summary"]["predictions"]["validated_on"]
        self.assertIn("whole groups", validated_on)
        rows = pd.DataFrame({"a": [0.5, 0.0], "b": [1.0, 9.0]})
        np.testing.assert_allclose(fitted.explain(rows)[0], [0, 3], atol=0.4)
        self.assertEqual(fitted.outside_column(rows), [None, "b"])
