"""Between users' tables and Arrow's. pandas and Polars are imported only by those who use them."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sklearn.utils import check_array

from ergon import _core, _stand_ins

type Array = NDArray[np.float64]
type Table = Any
"""A NumPy array, or a pandas, Polars or Arrow table."""


_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def is_from(library: str, table: Table) -> bool:
    return library in sys.modules and isinstance(table, sys.modules[library].DataFrame)


def is_frame(table: Table) -> bool:
    return (
        is_from("pandas", table)
        or is_from("polars", table)
        or isinstance(table, pa.Table | pa.RecordBatch)
    )


def names_of(table: Table) -> list[str] | None:
    """As in scikit-learn, a table has names only if they are all strings."""
    if not is_frame(table):
        return None
    is_arrow = isinstance(table, pa.Table | pa.RecordBatch)
    names = list(table.column_names if is_arrow else table.columns)
    return names if all(isinstance(name, str) for name in names) else None


def checked(table: Table, estimator: Any) -> Table:
    """A frame as it is. Anything else becomes a matrix: of float64, unless it has text."""
    if is_frame(table):
        if 0 in table.shape:
            raise ValueError(f"X has the shape {table.shape}, and needs a row and a column.")
        return table
    if isinstance(table, list | tuple) and np.asarray(table).dtype.kind == "U":
        table = np.array(table, dtype=object)  # Or its numbers would be text too.
    rows = check_array(table, dtype=None, ensure_all_finite=False, estimator=estimator)
    if rows.dtype.kind in "USM" or (
        rows.dtype == object and any(isinstance(cell, str) for cell in rows.flat)
    ):
        return rows
    return rows.astype(np.float64, copy=False)


def as_sklearn_reads(table: Table) -> Table:
    """It does not see a record batch's names, and so would not check them."""
    return pa.table(table) if isinstance(table, pa.RecordBatch) else table


def to_column(cells: Any, name: str) -> pa.ChunkedArray:
    """With nulls for gaps, and of a type that Arrow computes with."""
    try:
        column = _stand_ins.plain(cells)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        raise ValueError(
            f"The column {name!r} has cells of several types, such as numbers and text. "
            "Convert it to one, with gaps as None or NaN."
        ) from None
    if pa.types.is_nested(column.type):
        raise ValueError(f"The column {name!r} holds lists or records. Flatten it, or drop it.")
    return column


def to_arrow(table: Table, names: Sequence[str]) -> pa.Table:
    """A checked table, under these names."""
    if is_from("pandas", table):
        columns = [table.iloc[:, j] for j in range(len(names))]
    elif is_from("polars", table):
        columns = table.to_arrow().columns
    else:
        columns = pa.table(table).columns if is_frame(table) else list(table.T)
    return pa.Table.from_arrays(list(map(to_column, columns, names)), list(names))


def without_dictionary(column: pa.ChunkedArray) -> pa.ChunkedArray:
    is_coded = pa.types.is_dictionary(column.type)
    return column.cast(column.type.value_type) if is_coded else column


def is_number(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string())


def is_personal(column: pa.ChunkedArray, name: str) -> bool:
    """Whether it has people's names, e-mail addresses or telephone numbers, as text."""
    cells = without_dictionary(column)
    return is_text(cells.type) and _core.is_personal(
        name, [cell.strip() for cell in cells.unique().drop_null().to_pylist() if cell.strip()]
    )


def is_category(column: pa.ChunkedArray) -> bool:
    """By its type. The library judges text, as it does for the program."""
    return bool(pa.types.is_dictionary(column.type) or pa.types.is_boolean(column.type))


def for_library(table: pa.Table) -> pa.Table:
    """NaN becomes null. Durations and times of day become seconds, whatever their unit."""
    columns = []
    for column in map(without_dictionary, table.columns):
        if pa.types.is_duration(column.type) or pa.types.is_time(column.type):
            whole = column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64())
            seconds = pc.divide(whole.cast(pa.float64(), safe=False), _PER_SECOND[column.type.unit])
            columns.append(seconds)
        elif pa.types.is_floating(column.type):
            numbers = column.cast(pa.float32()) if column.type == pa.float16() else column
            is_nan = pc.is_nan(numbers)
            columns.append(pc.if_else(is_nan, None, numbers) if pc.any(is_nan).as_py() else numbers)
        elif is_text(column.type):
            columns.append(column.combine_chunks())  # So that all of it decides its form.
        else:
            columns.append(column.cast(pa.float64()) if pa.types.is_null(column.type) else column)
    return pa.Table.from_arrays(columns, table.column_names)


def from_numbers(values: Array, kind: pa.DataType) -> pa.Array:
    """The reverse, as this type where that can hold them. NaN becomes null."""

    def whole(per_unit: float) -> pa.Array:
        return pa.array(np.round(values * per_unit), from_pandas=True).cast(pa.int64(), safe=False)

    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        return whole(_PER_SECOND[kind.unit]).cast(kind)
    if pa.types.is_time(kind):
        clock = whole(_PER_SECOND[kind.unit])
        return clock.cast(pa.int32() if kind.bit_width == 32 else pa.int64()).cast(kind)
    if pa.types.is_date(kind):
        return whole(1).cast(pa.timestamp("s")).cast(kind, safe=False)
    if pa.types.is_integer(kind):
        limits = np.iinfo(kind.to_pandas_dtype())
        values = np.clip(np.round(values), limits.min, np.nextafter(limits.max + 1.0, 0))
    numbers = pa.array(values, from_pandas=True)
    return numbers.cast(kind, safe=False) if is_number(kind) else numbers


def in_zone(values: Array, kind: pa.TimestampType, offset: int | None) -> pa.Array:
    """Times, from a model whose dates were so many seconds ahead of UTC, or had no zone."""
    if offset is not None:
        return from_numbers(values + (0 if kind.tz else offset), kind)
    clock = from_numbers(values, pa.timestamp(kind.unit))
    if kind.tz is None:
        return clock
    return pc.assume_timezone(clock, kind.tz, ambiguous="earliest", nonexistent="latest")


def emptied(table: Table) -> Table:
    """Its kind, names and types, with no rows."""
    if is_from("pandas", table):
        return table.iloc[:0].reset_index(drop=True).copy()
    if is_from("polars", table):
        return table.clear()
    return (
        table.schema.empty_table()
        if is_frame(table)
        else np.empty((0, table.shape[1]), table.dtype)
    )


def columns_at(table: Table, places: list[int]) -> Table:
    if is_from("pandas", table):
        return table.iloc[:, places]
    return (
        table.select(places) if isinstance(table, pa.Table | pa.RecordBatch) else table[:, places]
    )


def like(table: pa.Table, original: Table, *, keeps_columns: bool = True) -> Table:
    """As the kind of table that `original` is, with its index and perhaps its columns' types."""
    if is_from("pandas", original):
        frame = table.to_pandas()
        if keeps_columns:
            frame.columns = original.columns
            for j in range(frame.shape[1]):
                cells = _as_pandas(table.column(j), frame.iloc[:, j], original.iloc[:, j])
                frame.isetitem(j, cells)
        return frame.set_axis(original.index) if len(original) == len(frame) else frame
    if is_from("polars", original):
        polars = sys.modules["polars"]
        frame = polars.from_arrow(table)
        for name, dtype in original.schema.items() if keeps_columns else ():
            is_listed = (
                dtype == polars.Enum
                and frame[name].drop_nulls().is_in(dtype.categories.to_list()).all()
            )
            if is_listed or dtype == polars.Categorical:
                frame = frame.cast({name: dtype})
        return frame
    if is_frame(original):
        for j, field in enumerate(original.schema if keeps_columns else ()):
            column = _stand_ins.as_arrow(table.column(j), original.column(j))
            table = table.set_column(j, field.name, column)
        return table.replace_schema_metadata(original.schema.metadata if keeps_columns else None)
    if not keeps_columns:
        return table
    is_numeric = all(is_number(kind) for kind in table.schema.types)
    columns = [
        column.to_numpy().astype(float if is_numeric else object) for column in table.columns
    ]
    return np.column_stack(columns)


def of_kind(table: pa.Table, original: Table) -> Table:
    """As the kind of table that `original` is, with rows and columns of its own."""
    if is_from("pandas", original):
        return table.to_pandas()
    return like(table, original, keeps_columns=False)


def _as_pandas(column: pa.ChunkedArray, series: Any, original: Any) -> Any:
    pandas, dtype = sys.modules["pandas"], original.dtype
    if (restored := _stand_ins.as_pandas(series, original)) is not None:
        return restored
    if isinstance(dtype, pandas.CategoricalDtype):
        new = [value for value in series.dropna().unique() if value not in dtype.categories]
        categories = dtype.categories.append(pandas.Index(new)) if new else dtype.categories
        return series.astype(pandas.CategoricalDtype(categories, dtype.ordered))
    if isinstance(dtype, pandas.ArrowDtype):
        return pandas.arrays.ArrowExtensionArray(_stand_ins.as_arrow(column, pa.array(original)))
    if dtype.kind in "iuf" and not is_number(column.type):
        return series  # A column of nothing but gaps had no type of its own.
    if hasattr(dtype, "__from_arrow__") and dtype.kind in "iub":
        return dtype.__from_arrow__(column)
    return series if column.null_count and dtype.kind in "iub" else series.astype(dtype)
