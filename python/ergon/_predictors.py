"""Densities of targets given the other columns."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ergon import _frames
from ergon._frames import Array, Table
from ergon._notices import warn
from ergon._parameters import options, takes
from ergon._report import Report
from ergon._tables import TRAINING, TableEstimator, checked_weights, in_blocks

_PARAMETERS = [
    *(own for own in TRAINING if own.name not in {"preprocess", "init"}),
    *options("read", only=("order", "group")),
]
_BLOCK_CELLS = 1 << 15


class _Predictor(TableEstimator):
    def is_outside(self, X: Table) -> NDArray[np.bool_]:
        """Say which rows are so unlike those of training that their predictions are guesses."""
        return np.asarray(self._forecast(X, warns=False)[:, 0] >= 0)

    def outside_column(self, X: Table) -> list[str | None]:
        """Name the column that makes each row outside, or give None."""
        columns = self.description_["columns"]
        places = self._forecast(X, warns=False)[:, 0]
        return [None if place < 0 else columns[int(place)] for place in places]

    def explain(self, X: Table) -> Array:
        """Give how far each of X's columns moves each row's mean from where its usual values would.

        That is in the target's units. For a category it is the likeliest class's probability.
        """
        found = in_blocks(self._model().effects, self._encode(self._checked(X)), _BLOCK_CELLS)
        effects = np.zeros((*found.shape[:2], len(self._names)))
        inputs = [name for name in self.description_["columns"] if name not in self._targets()]
        effects[:, :, [self._names.index(name) for name in inputs]] = found
        return self._shaped(effects)

    def log_density(self, X: Table, y: Any) -> Array:
        """Give the log-density of each row's target given its inputs, in nats."""
        X = self._checked(X)
        return in_blocks(
            self._model().log_prob, self._encode(X, self._target_table(X, y)), _BLOCK_CELLS
        )

    def report(self, X: Table | None = None, y: Any = None) -> Report:
        """Draw the model's scores and calibration on these rows, or on those that it held out."""
        return self._report_on(X, None if X is None else self._target_table(X, y))

    def _shaped(self, values: Array) -> Array:
        saved = self.description_["settings"].get("python", {})
        return values[:, 0] if saved.get("is_flat", values.shape[1] == 1) else values

    def _target_table(self, X: Table, y: Any) -> pa.Table:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        columns = self._target_columns(y)
        if len(columns[0]) != (rows := _frames.checked(X, self).shape[0]):
            raise ValueError(f"X has {rows} rows, but y has {len(columns[0])}.")
        name = getattr(y, "name", None)
        names = _frames.names_of(y) or (
            [name if name and isinstance(name, str) else "y"]
            if len(columns) == 1
            else [f"y{j + 1}" for j in range(len(columns))]
        )
        return pa.Table.from_arrays(columns, names)

    def _target_columns(self, y: Any) -> list[pa.Array]:
        raise NotImplementedError

    def _forecast(self, X: Table, estimate: str = "mean", *, warns: bool = True) -> Array:
        """For each row: the column that is outside, its estimates, and levels' probabilities."""
        model, rows = self._model(), self._encode(self._checked(X))
        found = in_blocks(lambda block: model.forecast(block, estimate), rows, _BLOCK_CELLS)
        if not np.isfinite(found).all():
            raise ValueError("X has a cell that is too large to compute with.")
        if warns and (outside := int((found[:, 0] >= 0).sum())):
            warn(
                [
                    f"{outside} of {len(found)} rows are unlike those of training, so do not "
                    "trust their predictions. is_outside marks them."
                ]
            )
        return found

    @staticmethod
    def _target_levels(description: dict[str, Any]) -> list[list[str]]:
        if description["kind"] != "predictor":
            return []
        levels = dict(zip(description["columns"], description["categories"], strict=True))
        return [levels[name] for name in description["targets"]]


@takes(_PARAMETERS)
class Regressor(MultiOutputMixin, RegressorMixin, _Predictor):
    """Predicts numbers, with their whole conditional distribution. ``X`` may have gaps and text.

    With several targets, each result has an axis for them after that of the rows.

    >>> import numpy as np
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    >>> regressor = Regressor(random_state=0, steps=200).fit(x[:, None], 10 * x + 0.6 * noise)
    >>> regressor.predict_interval([[0.5]], level=0.9).round()
    array([[4., 6.]])
    """

    def fit(self, X: Table, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Model ``y`` given every column of ``X``. With ``groups``, whole ones validate it."""
        targets = self._target_table(X, y)
        self._train(X, sample_weight, targets, groups, is_flat=np.asarray(y).ndim == 1)
        if not self._suits(self.description_):
            del self._handle
            raise ValueError("y has text that is not numbers. Use a Classifier.")
        return self

    def predict(self, X: Table, estimate: Literal["mean", "median", "mode"] | None = None) -> Array:
        """Give each row's mean, or its mode where the mean could hardly occur."""
        return self._shaped(self._forecast(X, estimate or "")[:, 1:])

    def predict_quantiles(self, X: Table, quantiles: Sequence[float] = (0.05, 0.5, 0.95)) -> Array:
        """Give the values with these shares of the probability below them, on the last axis."""
        model, shares = self._model(), np.atleast_1d(quantiles).tolist()
        rows = self._encode(self._checked(X))
        return self._shaped(
            in_blocks(lambda block: model.quantiles(block, shares), rows, _BLOCK_CELLS)
        )

    def predict_interval(self, X: Table, level: float = 0.9) -> Array:
        """Give the low and the high end of a central interval, along the last axis."""
        if not 0 < level < 1:
            raise ValueError(f"level is {level}, but it must be between 0 and 1.")
        return self.predict_quantiles(X, [(1 - level) / 2, (1 + level) / 2])

    def sample(self, X: Table, random_state: Any = None) -> Array:
        """Draw each row's target once."""
        seed = self._seed(random_state)
        return self._shaped(self._model().sample_targets(self._encode(self._checked(X)), seed))

    def _target_columns(self, y: Any) -> list[pa.Array]:
        values = np.asarray(y)
        # The library reads text, such as $1,200.
        if not (values.size and all(isinstance(cell, str) for cell in values.flat)):
            values = check_array(values, ensure_2d=False, dtype=np.float64, input_name="y")
        return [pa.array(column) for column in values.reshape(len(values), -1).T]

    @classmethod
    def _suits(cls, description: dict[str, Any]) -> bool:
        levels = cls._target_levels(description)
        return bool(levels) and not any(levels)


@takes(_PARAMETERS)
class Classifier(ClassifierMixin, _Predictor):
    """Predicts a category, with calibrated probabilities. ``X`` may have gaps and text.

    >>> import numpy as np
    >>> x = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = np.where(x[:, 0] > 0, "up", "down")
    >>> classifier = Classifier(random_state=0, steps=200).fit(x, y)
    >>> classifier.predict([[1.5, 0], [-1.5, 0]]).tolist()
    ['up', 'down']
    """

    classes_: NDArray[Any]

    def fit(self, X: Table, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Model ``y`` given every column of ``X``. With ``groups``, whole ones validate it."""
        targets = self._target_table(X, y)
        classes = np.unique(np.asarray(y))
        counts = (
            np.ones(len(targets))
            if sample_weight is None
            else checked_weights(sample_weight, len(targets))
        )
        if len(np.unique(np.asarray(y)[np.asarray(counts) > 0])) < 2:
            raise ValueError("y has only one class that counts, and a classifier needs two.")
        self._train(X, sample_weight, targets, groups, classes=classes.tolist())
        self._learn_classes(classes)
        return self

    def predict(self, X: Table) -> NDArray[Any]:
        """Give each row's likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def predict_proba(self, X: Table) -> Array:
        """Give the probability of each of ``classes_``."""
        return self._forecast(X)[:, 2:][:, self._order]

    def _target_columns(self, y: Any) -> list[pa.Array]:
        values = column_or_1d(np.asarray(y), warn=True)
        column = _frames.to_column(values, "y").combine_chunks()
        if column.null_count:
            raise ValueError("Input y contains NaN or another missing value. Leave those rows out.")
        check_classification_targets(values)
        return [column.dictionary_encode()]

    def _describe_loaded(self) -> None:
        super()._describe_loaded()
        classes = self.description_["settings"].get("python", {}).get("classes")
        if classes is None:
            classes = self._target_levels(self.description_)[0]
            if all(
                level.removeprefix("-").isdecimal() and str(int(level)) == level
                for level in classes
            ):
                classes = list(map(int, classes))
        self._learn_classes(np.unique(classes))

    def _learn_classes(self, classes: NDArray[Any]) -> None:
        """The library's reader says which level each class is."""
        (target,) = self._targets()
        cells = {name: pa.nulls(len(classes), pa.float64()) for name in self._names}
        rows, _ = self._handle.encode(
            pa.table(cells | {target: _frames.to_column(classes, target)}), False, {}
        )
        levels = rows[:, self.description_["columns"].index(target)]
        if sorted(levels) != list(range(len(self._target_levels(self.description_)[0]))):
            del self._handle
            raise ValueError("y has an empty class, or two that differ only as 1 and 1.0 do.")
        self.classes_, self._order = classes, levels.astype(int)

    @classmethod
    def _suits(cls, description: dict[str, Any]) -> bool:
        levels = cls._target_levels(description)
        return len(levels) == 1 and bool(levels[0])
