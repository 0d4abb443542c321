"""Types that Arrow cannot compute with go in as text or dates, and come back as they were."""

import sys
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa


def plain(cells: Any) -> pa.ChunkedArray:
    """From Arrow, pandas, NumPy or a list. Intervals and UUIDs become text, and periods dates."""
    if isinstance(cells, pa.ChunkedArray) and _is_of_pandas(cells.type):
        cells = _to_pandas(cells)
    if not isinstance(cells, pa.ChunkedArray):
        cells = pa.array(_without_pandas_types(cells), from_pandas=True)
    column = cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
    if column.type == pa.uuid():
        names = [None if cell is None else str(cell) for cell in column.to_pylist()]
        return pa.chunked_array([pa.array(names, pa.string()).dictionary_encode()])
    if pa.types.is_dictionary(column.type) and column.type.value_type == pa.string_view():
        return column.cast(pa.dictionary(column.type.index_type, pa.large_string()))
    return column.cast(pa.large_string()) if column.type == pa.string_view() else column


def as_pandas(series: Any, original: Any) -> Any:
    """The reverse, for a Series. None if `original` needed no stand-in."""
    pandas, dtype = sys.modules["pandas"], original.dtype
    if isinstance(dtype, pandas.PeriodDtype):
        return series.dt.to_period(dtype.freq)
    if _has_labels(dtype):
        known = dtype.categories if hasattr(dtype, "categories") else original.dropna().unique()
        by_name = {str(label): label for label in known}
        # A table with no rows has no intervals to give back.
        return series.map(by_name).astype(dtype) if by_name else series
    has_objects = dtype.kind == "O" and not hasattr(dtype, "pyarrow_dtype")
    if has_objects and isinstance(next(iter(original.dropna()), None), UUID):
        return series.astype(object).map(UUID, na_action="ignore").astype(dtype)
    return None


def as_arrow(column: pa.ChunkedArray, original: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    """The reverse, for an Arrow column."""
    kind = original.type
    if _is_of_pandas(kind):
        restored = as_pandas(column.to_pandas(), _to_pandas(original))
        return pa.chunked_array([pa.array(restored)])
    if kind == pa.uuid():
        cells = [None if cell is None else UUID(cell).bytes for cell in column.to_pylist()]
        return pa.chunked_array([pa.array(cells, pa.binary(16)).cast(kind)])
    if pa.types.is_dictionary(kind):
        return column.dictionary_encode()
    return column.cast(kind) if kind == pa.string_view() else column


def _is_of_pandas(kind: pa.DataType) -> bool:
    values = kind.value_type if pa.types.is_dictionary(kind) else kind
    return str(getattr(values, "extension_name", "")).startswith("pandas.")


def _to_pandas(column: pa.Array | pa.ChunkedArray) -> Any:
    """Arrow itself fails on a dictionary of pandas' types."""
    whole = column if isinstance(column, pa.Array) else column.combine_chunks()
    if not pa.types.is_dictionary(whole.type):
        return whole.to_pandas()
    pandas = sys.modules["pandas"]
    codes, labels = whole.indices.fill_null(-1).to_numpy(), whole.dictionary.to_pandas()
    return pandas.Series(pandas.Categorical.from_codes(codes, labels, whole.type.ordered))


def _has_labels(dtype: Any) -> bool:
    """Whether it is intervals, or categories of them or of periods, as `cut` and `qcut` give."""
    categories = getattr(dtype, "categories", None)
    if categories is None:
        return str(dtype).startswith("interval")
    return str(categories.dtype).startswith(("interval", "period"))


def _without_pandas_types(cells: Any) -> Any:
    dtype = getattr(cells, "dtype", None)
    if isinstance(dtype, np.dtype):
        return cells if dtype.isnative else np.asarray(cells).astype(dtype.newbyteorder("="))
    if _has_labels(dtype):
        return cells.astype("category").cat.rename_categories(str)
    return cells.dt.to_timestamp() if str(dtype).startswith("period") else cells
