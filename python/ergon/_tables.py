"""What the estimators of tables share: columns in, and columns out."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from ergon import _core, _frames
from ergon._estimator import Estimator
from ergon._frames import Array, Table
from ergon._notices import listening, warn
from ergon._parameters import options, threads_of
from ergon._report import Report

TRAINING = [
    *options("train", but=("crop", "resume")),
    *options("read", only=("categorical", "continuous")),
    *options("format", only=("decimal", "date_format")),
]
_BLOCK_CELLS = 1 << 19
_COMPACT_DATES = ("Ymd", "YmdH", "YmdHM", "YmdHMS")


def in_blocks(work: Callable[[Array], Array], rows: Array, cells: int = _BLOCK_CELLS) -> Array:
    """Python takes a Ctrl-C between the blocks."""
    size = max(1, cells // rows.shape[1])
    return np.concatenate([work(rows[first : first + size]) for first in range(0, len(rows), size)])


@contextmanager
def _scripted(options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """With a file in place of a potential that is a ``torch.nn.Module``, which stays as it is."""
    torch, potential = sys.modules.get("torch"), options.get("potential")
    if torch is None or not isinstance(potential, torch.nn.Module):
        yield options
        return
    with TemporaryDirectory() as folder:
        path = f"{folder}/potential.pt"
        with warnings.catch_warnings():
            # PyTorch calls TorchScript deprecated, which the caller can do nothing about.
            warnings.filterwarnings("ignore", r".*torch\.jit\.")
            torch.jit.script(potential).save(path)
        yield options | {"potential": path}


def _numbered(groups: Any) -> list[float]:
    """A missing group stays missing."""
    codes = _frames.to_column(np.asarray(groups), "groups").combine_chunks().dictionary_encode()
    return list(codes.indices.cast(pa.float64()).fill_null(np.nan).to_pylist())


class TableEstimator(Estimator):
    n_features_in_: int
    feature_names_in_: Any

    def export(self, path: str | PathLike[str], namespace: str = "ergon_model") -> None:
        """Write the model as ONNX for ``.onnx``, a C99 header for ``.h``, or else a C++17 one."""
        self._export(path, namespace)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = True
        return tags

    def _train(
        self,
        X: Table,
        sample_weight: Any,
        targets: pa.Table | None = None,
        groups: Any = None,
        **facts: Any,
    ) -> None:
        X = _frames.checked(X, self)
        names = _frames.names_of(X) or [f"x{j + 1}" for j in range(X.shape[1])]
        table = _frames.to_arrow(X, names)
        reading = self._options("read")
        for name, column in (
            zip(targets.column_names, targets.columns, strict=True) if targets else ()
        ):
            while name in table.column_names:
                name += "_"
            table = table.append_column(name, column)
            reading.setdefault("target", []).append(name)
        for option in reading.keys() & {"categorical", "continuous"}:
            reading[option] = named(option, reading[option], names)
        others = [
            *reading.get("continuous", []),
            *reading.get("categorical", []),
            reading.get("time"),
            # The library leaves these out, and says so.
            *(name for name in names if _frames.is_personal(table[name], name)),
        ]
        reading["categorical"] = reading.get("categorical", []) + [
            name
            for name, column in zip(table.column_names, table.columns, strict=True)
            if name not in others and _frames.is_category(column)
        ]
        weights = [] if sample_weight is None else checked_weights(sample_weight, len(table))
        if len(table) == 1:
            raise ValueError("X has 1 sample, and a model needs many more.")

        with listening(self.verbose) as listener, _scripted(self._options("train")) as training:
            threads = threads_of(self.n_jobs)
            handle = _core.train(
                _frames.for_library(table),
                reading,
                self._options("format"),
                training,
                weights,
                [] if groups is None else _numbered(groups),
                threads,
                listener,
            )
        validate_data(self, _frames.as_sklearn_reads(X), skip_check_array=True)
        self._names = names
        self._template = _frames.emptied(X)
        self._is_loaded = False
        self._keep_fitted(handle, features=names, is_named=_frames.names_of(X) is not None, **facts)
        self._learn_types(table)

    def _learn_types(self, table: pa.Table) -> None:
        """Keep each column's type, and for each level a cell that had it."""
        columns, levels = self.description_["columns"], self.description_["categories"]
        self._types = {
            name: _frames.without_dictionary(table[name]).type for name in table.column_names
        }
        self._levels = {}
        codes = self._read(table, inputs_only=False)[0] if any(levels) else None
        for j, name in enumerate(columns):
            if codes is not None and levels[j]:
                found, firsts = np.unique(codes[:, j], return_index=True)
                places = firsts[found < len(levels[j])]
                self._levels[name] = (
                    _frames.without_dictionary(table[name]).take(places).combine_chunks()
                )

    def _describe_loaded(self) -> None:
        description = self.description_
        saved = description["settings"].get("python", {})
        inputs = [name for name in description["columns"] if name not in self._targets()]
        self._names = saved.get("features") or [*inputs, *filter(None, [description.get("series")])]
        self.n_features_in_ = len(self._names)
        self._is_loaded = True
        self._levels = {
            name: pa.array(levels)
            for name, levels in zip(description["columns"], description["categories"], strict=True)
            if levels
        }
        self._types = {name: pa.float64() for name in description["columns"]}
        for name in description.get("dates", []):
            self._types[name] = pa.timestamp("s", "UTC" if "offset" in self._form(name) else None)
        self._types |= {name: pa.string() for name in self._levels}
        self._template = np.empty((0, len(self._names)))
        if saved.get("is_named", inputs != [f"x{j + 1}" for j in range(len(inputs))]):
            self.feature_names_in_ = np.array(self._names, dtype=object)
            self._template = None

    def _form(self, name: str) -> dict[str, Any]:
        return dict(self.description_.get("forms", {}).get("columns", {}).get(name, {}))

    def _targets(self) -> list[str]:
        return list(self.description_.get("targets", []))

    def _modelled(self) -> list[str]:
        """The names of X's columns that the model has."""
        own = set(self.description_["columns"])
        return [name for name in self._names if name in own]

    def _checked(self, X: Table) -> Table:
        """A loaded model finds its columns by name, as the program does."""
        self._model()
        X = _frames.checked(X, self)
        if self._is_loaded and set(self._names) <= set(_frames.names_of(X) or ()):
            return X[self._names] if _frames.is_from("pandas", X) else X.select(self._names)
        validate_data(self, _frames.as_sklearn_reads(X), reset=False, skip_check_array=True)
        return X

    def _encode(self, X: Table, targets: pa.Table | None = None) -> Array:
        """The model's rows from a checked table, or only its inputs if it lacks its targets."""
        if (
            targets is None
            and not self._levels.keys() & self._names
            and (rows := self._as_numbers(X)) is not None
        ):
            return rows
        table = self._with_targets(X, targets)
        rows, notices = self._read(table, inputs_only=targets is None)
        warn(notices)
        return rows

    def _read(self, table: pa.Table, *, inputs_only: bool) -> tuple[Array, list[str]]:
        return self._model().encode(
            _frames.for_library(table), inputs_only, self._options("format")
        )

    def _as_numbers(self, X: Table) -> Array | None:
        if self.description_.get("dates") or self._modelled() != self._names:
            return None
        # The library checks numbers against the units and the gaps of training.
        forms = self.description_.get("forms", {})
        if forms.get("missing") or any(
            form.keys() & {"suffix", "pattern"} for form in forms.get("columns", {}).values()
        ):
            return None
        if _frames.is_from("pandas", X) and all(dtype == np.float64 for dtype in X.dtypes):
            X = X.to_numpy()
        is_plain = isinstance(X, np.ndarray) and X.dtype == np.float64 and min(X.strides) >= 0
        return X if is_plain else None

    def _with_targets(self, X: Table, targets: pa.Table | None) -> pa.Table:
        table = _frames.to_arrow(X, self._names)
        for name, column in zip(self._targets(), targets.columns, strict=True) if targets else ():
            table = table.append_column(name, column)
        return table

    def _decode(self, name: str, values: Array, kind: pa.DataType | None = None) -> pa.Array:
        if name in self._levels:
            known = np.where(values < len(self._levels[name]), values, np.nan)
            return self._levels[name].take(pa.array(known, from_pandas=True).cast(pa.int64()))
        kind = kind or self._types[name]
        form = self._form(name)
        is_date = name in self.description_.get("dates", [])
        is_compact = is_date and form.get("pattern", "").replace("%", "") in _COMPACT_DATES
        if _frames.is_text(kind) or (is_compact and _frames.is_number(kind)):
            return pa.array(self._model().spell(name, values.tolist()), pa.string()).cast(kind)
        if pa.types.is_timestamp(kind) and "pattern" in form:
            return _frames.in_zone(values, kind, form.get("offset"))
        if is_date and not pa.types.is_temporal(kind) and not _frames.is_number(kind):
            kind = pa.timestamp("s")
        return _frames.from_numbers(values, kind)

    def _report_on(self, X: Table | None, targets: pa.Table | None = None) -> Report:
        if X is None:
            return self._report()
        return self._report(_frames.for_library(self._with_targets(self._checked(X), targets)))


def named(option: str, columns: list[Any], names: list[str]) -> list[str]:
    """From names, places or a mask."""
    if columns and all(isinstance(one, bool) for one in columns) and len(columns) == len(names):
        return [name for name, is_chosen in zip(names, columns, strict=True) if is_chosen]
    for one in columns:
        if not isinstance(one, str) and (isinstance(one, bool) or one not in range(len(names))):
            raise ValueError(f"{option} has {one!r}, which is none of X's {len(names)} columns.")
    return [one if isinstance(one, str) else names[one] for one in columns]


def checked_weights(sample_weight: Any, rows: int) -> list[float]:
    if isinstance(sample_weight, int | float):
        sample_weight = np.full(rows, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has the shape {weights.shape}, but X has {rows} rows.")
    if not weights.any():
        raise ValueError("Every sample weight is zero.")
    return list(weights.tolist())
