"""Energy-based models as scikit-learn estimators.

>>> import numpy as np, ergon
>>> rows = np.random.default_rng(0).normal(size=(500, 2))
>>> detector = ergon.Detector(random_state=0, steps=50).fit(rows)
>>> detector.predict([[0, 0], [9, 9]])
array([ 1, -1])
"""

import json
from importlib.metadata import version
from os import PathLike, fspath
from typing import Any

from ergon import _core, metrics, operators, scorers, utils
from ergon._crf import CRF
from ergon._densities import Density, Imputer
from ergon._detector import Detector, LogState
from ergon._images import ImagePrior, Solution
from ergon._notices import ErgonWarning, VerdictWarning
from ergon._predictors import Classifier, Regressor
from ergon._report import Report

__all__ = [
    "CRF",
    "Classifier",
    "Density",
    "Detector",
    "ErgonWarning",
    "ImagePrior",
    "Imputer",
    "LogState",
    "Regressor",
    "Report",
    "Solution",
    "VerdictWarning",
    "load",
    "metrics",
    "operators",
    "scorers",
    "utils",
]
__version__ = version("ergon")


def load(path: str | PathLike[str]) -> Any:
    """Read a model file, as the estimator that saved it or else as the one that suits it.

    To give a table's model another role, use that class's own ``load``, as in ``Imputer.load``.
    A model file is a program: load one only from people you trust.
    """
    handle = _core.load(fspath(path))
    description = json.loads(handle.describe())
    saved_by = description["settings"].get("python", {}).get("estimator")
    kinds = (Density, Detector, Imputer, Regressor, Classifier, CRF, ImagePrior)
    for kind in sorted(kinds, key=lambda kind: kind.__name__ != saved_by):
        if kind._suits(description):
            return kind._holding(handle)
    raise ValueError(
        f"{path} is a model of a kind that has no estimator here, such as a "
        "predictor of both numbers and categories. Use the ergon program or TorchScript."
    )
