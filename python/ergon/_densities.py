"""A density over a table's rows, and an imputer."""

import importlib.util
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sklearn.base import DensityMixin, OneToOneFeatureMixin, TransformerMixin

from ergon import _frames
from ergon._frames import Array, Table
from ergon._notices import warn
from ergon._parameters import takes
from ergon._report import Report
from ergon._tables import TRAINING, TableEstimator, in_blocks

_FILLED_CELLS = 1 << 13  # In a block. Each gap takes a thousand draws.


class OfRows(TableEstimator):
    def fit(self, X: Table, y: object = None, sample_weight: Any = None) -> Self:
        """Model every column of ``X``, which may have gaps. ``y`` is ignored."""
        self._train(X, sample_weight)
        return self

    def report(self, X: Table | None = None) -> Report:
        """Draw the model, beside these rows if there are any."""
        return self._report_on(X)

    @classmethod
    def _suits(cls, description: dict[str, Any]) -> bool:
        return description["kind"] in ("table", "graph")


@takes(TRAINING)
class Density(DensityMixin, OfRows):
    """A normalised density over a table's rows, to score rows with and to draw from.

    >>> import numpy as np, pandas as pd
    >>> random = np.random.default_rng(0)
    >>> kind = random.choice(["cat", "horse"], 400)
    >>> mass = np.where(kind == "cat", 4, 500) * random.lognormal(0, 0.1, 400)
    >>> density = Density(random_state=0, steps=50).fit(pd.DataFrame({"kind": kind, "mass": mass}))
    >>> density.sample(3, given={"mass": 480.0}).kind.tolist()
    ['horse', 'horse', 'horse']
    """

    def score_samples(self, X: Table) -> Array:
        """Give each row's log-density, in nats. That of a row with gaps is of its other cells."""
        return in_blocks(self._model().log_prob, self._encode(self._checked(X)))

    def score(self, X: Table, y: object = None) -> float:
        """Give the mean log-density."""
        return float(self.score_samples(X).mean())

    def sample(
        self, n_samples: int = 1, given: Mapping[str, Any] | None = None, random_state: Any = None
    ) -> Table:
        """Draw rows, as the kind of table that was fitted.

        ``given`` fixes some columns. An array's columns are called x1, x2 and so on.
        ``random_state`` replaces the estimator's own.
        """
        model = self._model()
        names = self._modelled()
        if unknown := set(given or ()) - set(names):
            raise ValueError(f"The model has no column {unknown.pop()!r}. It has {names}.")
        cells = {name: _frames.to_column([(given or {}).get(name)], name) for name in names}
        row, notices = self._read(pa.table(cells), inputs_only=False)
        for name, levels in self._levels.items():
            if row[0, names.index(name)] >= len(levels):
                raise ValueError(f"given has a level that training did not see: {given}.")
        warn(notices)
        seed = self._seed(random_state)
        draws = model.sample(row, n_samples, seed)
        table = pa.table({name: self._decode(name, draws[:, j]) for j, name in enumerate(names)})
        if self._template is not None:
            places = [self._names.index(name) for name in names]
            return _frames.like(table, _frames.columns_at(self._template, places))
        return table.to_pandas() if importlib.util.find_spec("pandas") else table


@takes(TRAINING)
class Imputer(OneToOneFeatureMixin, TransformerMixin, OfRows):
    """Fills gaps in columns of any type, from the rest of each row.

    Each result is the kind of table that was given, with its names, types and index.

    >>> import numpy as np
    >>> x = np.random.default_rng(0).normal(size=(2, 500))
    >>> imputer = Imputer(random_state=0, steps=50).fit(np.c_[x[0], 2 * x[0] + 0.1 * x[1]])
    >>> imputer.transform([[1.0, np.nan]]).round()
    array([[1., 2.]])
    """

    def transform(self, X: Table) -> Table:
        """Fill each gap with a valid value near its conditional mean, or the likeliest level."""
        rows = self._encode(self._checked(X))
        return self._filled(X, rows, self._impute(rows, 0.9)[:, 0])

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Give the columns' names. An array's are x1, x2 and so on, as everywhere in Ergon."""
        names = super().get_feature_names_out(input_features)
        return np.array(self._names if input_features is None else names, dtype=object)

    def intervals(self, X: Table, level: float = 0.9) -> tuple[Table, Table]:
        """Give two tables, with the low and the high ends of central intervals in the gaps.

        A category's gaps stay.
        """
        rows = self._encode(self._checked(X))
        ends = self._impute(rows, level)
        return self._filled(X, rows, ends[:, 1]), self._filled(X, rows, ends[:, 2])

    def sample(self, X: Table, n_draws: int = 5, random_state: Any = None) -> list[Table]:
        """Give several tables whose gaps are filled with random draws, for multiple imputation."""
        if n_draws < 1:
            raise ValueError(f"n_draws is {n_draws}, but it must be at least 1.")
        rows = self._encode(self._checked(X))
        seeds = np.random.default_rng(self._seed(random_state))
        draws = in_blocks(
            lambda block: self._model().completions(block, n_draws, int(seeds.integers(2**63))),
            rows,
            _FILLED_CELLS,
        )
        return [self._filled(X, rows, draws[:, i]) for i in range(n_draws)]

    def _impute(self, rows: Array, level: float) -> Array:
        model = self._model()
        filled = in_blocks(lambda block: model.impute(block, level), rows, _FILLED_CELLS)
        if (ruled_out := np.flatnonzero(np.isnan(filled[:, 0]).any(axis=1))).size:
            raise ValueError(f"The model gives the cells of row {ruled_out[0] + 1} no probability.")
        warn(model.imputation_doubts(rows))
        return filled

    def _filled(self, X: Table, rows: Array, values: Array) -> Table:
        """Cells that were there stay exactly as they were."""
        X = _frames.checked(X, self)
        is_plain = isinstance(X, np.ndarray) and X.dtype == np.float64
        if is_plain and not self._levels and X.shape == rows.shape:
            return np.where(np.isnan(rows), values, X)
        # A loaded model may be given more columns than its own, and in another order.
        names = _frames.names_of(X) or self._names
        order = names if set(self._names) <= set(names) else self._names
        columns = list(map(_frames.without_dictionary, _frames.to_arrow(X, names).columns))
        for j, name in enumerate(self._modelled()):
            place = order.index(name)
            gaps, old = np.isnan(rows[:, j]), columns[place]
            if gaps.all():
                columns[place] = self._decode(name, values[:, j])
            elif gaps.any():
                new = self._decode(name, np.where(gaps, values[:, j], np.nan), old.type)
                columns[place] = pc.if_else(gaps, new.cast(old.type), old)
        return _frames.like(pa.Table.from_arrays(columns, names), X)
