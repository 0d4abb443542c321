"""Strange rows in a table, and episodes in a log."""

import hashlib
import warnings
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import OutlierMixin, clone

from ergon import _core, _frames
from ergon._densities import OfRows
from ergon._frames import Array, Table
from ergon._notices import ErgonWarning, listening
from ergon._parameters import options, takes
from ergon._tables import TRAINING, checked_weights, in_blocks, named

_FOLDS = 4
_OF_THE_MEAN = ("mean_leaves_out", "mean_has_gaps")
_FEWEST_TO_CROSS_FIT = 40


@dataclass
class LogState:
    """All that a ``Detector`` knows of a log so far, with what it has learnt. It can be pickled.

    ``open_episodes`` are those that were still going on at the end of the latest batch.
    """

    open_episodes: Table | None = None
    _model: str | None = field(default=None, repr=False)
    _memory: str = field(default="null", repr=False)


@takes(options("watch"), options("read", only=("time", "series")), TRAINING)
class Detector(OutlierMixin, OfRows):
    """Finds strange rows, and says which cell is at fault. Fit it to normal rows.

    With ``time``, the table is a log, and a row is judged given those before it in the same call.
    ``watch`` goes on from one call to the next.

    >>> import numpy as np, pandas as pd
    >>> flow = np.random.default_rng(0).normal(size=(3, 500))
    >>> normal = pd.DataFrame({"a": flow[0], "b": flow[0] + 0.1 * flow[1], "c": flow[2]})
    >>> detector = Detector(random_state=0, steps=50).fit(normal)
    >>> detector.explain(pd.DataFrame({"a": [0.5], "b": [0.5], "c": [9.0]})).culprit.tolist()
    ['c']
    """

    rate: float | None

    def fit(self, X: Table, y: object = None, sample_weight: Any = None) -> Self:
        """Model every column of ``X``, whose rows should be normal. ``y`` is ignored."""
        self._rate()
        return super().fit(X, y, sample_weight)

    def fit_predict(
        self, X: Table, y: object = None, sample_weight: Any = None
    ) -> NDArray[np.int_]:
        """Fit, and give -1 for the strange rows of ``X`` itself, and 1 for the others.

        A model has learnt its own rows, so each is judged by one that was fitted to the rest. That
        takes four more fits. ``training_anomaly_`` then has their anomaly scores.
        """
        self.fit(X, y, sample_weight)
        self.training_anomaly_ = self._cross_fitted(self._checked(X), sample_weight)
        return np.where(-self.training_anomaly_ < self.offset_, -1, 1)

    def _cross_fitted(self, X: Table, sample_weight: Any) -> Array:
        anomaly = self.anomaly(X)
        # A log's rows need their order, and its model is too plain to learn one of them.
        if self.description_["kind"] == "log" or len(anomaly) < _FEWEST_TO_CROSS_FIT:
            return anomaly
        table = _frames.to_arrow(X, self._names).select(self._modelled())
        categories = [name for name in table.column_names if name in self._levels]
        continuous = named("continuous", self._options("read").get("continuous", []), self._names)
        weights = np.array(
            checked_weights(1 if sample_weight is None else sample_weight, len(table))
        )
        folds = np.random.default_rng(self._seed()).permutation(len(table)) % _FOLDS
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ErgonWarning)  # The whole fit has said them.
            for fold in range(_FOLDS):
                held = folds == fold
                other = clone(self).set_params(categorical=categories, continuous=continuous)
                other.fit(
                    table.filter(~held), None, None if sample_weight is None else weights[~held]
                )
                anomaly[held] = other.anomaly(table.filter(held))
        return anomaly

    @property
    def offset_(self) -> float:
        """What ``decision_function`` takes from ``score_samples``."""
        self._model()
        return float(np.log10(self._rate()))

    def anomaly(self, X: Table) -> Array:
        """Give -log10 of the share of normal rows that look as strange: 2 is one in a hundred."""
        X = self._checked(X)
        if self.description_["kind"] == "log":
            return np.array(self._evaluate(X, blames=False)[0]["anomaly"], dtype=np.float64)
        return in_blocks(self._model().anomaly, self._encode(X))

    def score_samples(self, X: Table) -> Array:
        """Give the negative of ``anomaly``, so that lower is stranger."""
        return -self.anomaly(X)

    def decision_function(self, X: Table) -> Array:
        """Give scores that are negative for the rows that raise an alarm."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Table) -> NDArray[np.int_]:
        """Give -1 for a row that raises an alarm, and 1 for any other."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def explain(self, X: Table) -> Table:
        """Give the columns of ``ergon eval --explain``: each alarm's culprit and usual range.

        For an array, the result is an Arrow table.
        """
        X = self._checked(X)
        table = self._evaluate(X, blames=True)[0]
        last = "broken_rule" if "broken_rule" in table.column_names else "explained_by"
        return _frames.like(
            table.select(range(table.column_names.index(last) + 1)), X, keeps_columns=False
        )

    def episodes(self, X: Table) -> Table:
        """Give a log's episodes, as ``ergon eval --episodes`` writes them."""
        self._require_log("episodes")
        X = self._checked(X)
        _, closed, still_open, _ = self._evaluate(X, blames=False)
        return _frames.of_kind(pa.concat_tables(map(pa.table, (closed, still_open))), X)

    def watch(self, X: Table, state: LogState) -> tuple[Table, Table]:
        """Score the next rows of a log, and move ``state`` on past them.

        Gives the rows of ``ergon eval --explain``, and the episodes that closed among them.
        Batches of any size give what one pass would.
        """
        self._require_log("watch")
        X = self._checked(X)
        model = hashlib.sha256(self._model().describe().encode()).hexdigest()
        if state._model not in (None, model):
            raise ValueError("This state is another model's. Start a new LogState.")
        rows, closed, still_open, memory = self._evaluate(X, blames=True, memory=state._memory)
        state._model, state._memory = model, memory
        closed, state.open_episodes = (
            _frames.of_kind(pa.table(part), X) for part in (closed, still_open)
        )
        return _frames.like(rows, X, keeps_columns=False), closed

    def _require_log(self, method: str) -> None:
        self._model()
        if self.description_["kind"] != "log":
            raise ValueError(f"{method} is for a log. Fit the detector with time.")

    def _rate(self) -> float:
        rate = _core.DEFAULT_RATE if self.rate is None else self.rate
        if not 0 < rate <= 1:
            raise ValueError(f"rate is {rate}, but it must be above 0 and at most 1.")
        return float(rate)

    def _evaluate(
        self, X: Table, *, blames: bool, memory: str = "null"
    ) -> tuple[pa.Table, Any, Any, str]:
        table = _frames.for_library(self._with_targets(X, None))
        # The program prints a mean likelihood too, and has notices about that.
        with listening(self.verbose, lambda code: code not in _OF_THE_MEAN) as listener:
            reading = self._options("format")
            rows, closed, still_open, memory = self._model().evaluate(
                table, self._rate(), blames, memory, reading, listener
            )
        return pa.table(rows), closed, still_open, memory

    @classmethod
    def _suits(cls, description: dict[str, Any]) -> bool:
        return super()._suits(description) or description["kind"] == "log"

    def _describe_loaded(self) -> None:
        super()._describe_loaded()
        if self.description_["kind"] == "log":
            self.set_params(
                time=self.description_["columns"][0], series=self.description_["series"] or None
            )
