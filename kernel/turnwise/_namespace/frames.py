"""A table in words: its shape, its columns and its first rows. Of a lazy one, only the columns."""

import sys
from collections.abc import Sequence
from typing import Any

from turnwise._namespace.glimpse import glimpse
from turnwise._namespace.libraries import is_a
from turnwise._secrets import is_secret_name
from turnwise._text import count, one_line

_COLUMNS, _ROWS = 60, 5
_SCANNED_ROWS = 10_000  # pandas has to look at every value to count its nulls


def describe(value: Any) -> str | None:
    """None if it is no table."""
    if is_a(value, "pandas", "Series"):
        return _pandas(value.iloc[:_SCANNED_ROWS].to_frame(), value.shape)
    if is_a(value, "pandas", "DataFrame"):
        return _pandas(value.iloc[:_SCANNED_ROWS, :_COLUMNS], value.shape)
    if is_a(value, "pandas", "Index"):
        return _pandas(value[:_SCANNED_ROWS].to_frame(index=False), (len(value), value.nlevels))
    if is_a(value, "polars", "Series"):
        return _polars(value.to_frame())
    if is_a(value, "polars", "DataFrame"):
        return _polars(value)
    if is_a(value, "pyarrow", "Table") or is_a(value, "pyarrow", "RecordBatch"):
        return _arrow(value)
    if is_a(value, "pyarrow", "ChunkedArray"):  # whose own `repr` depends on its chunks
        return _arrow(sys.modules["pyarrow"].table({"values": value}))
    return None


def describe_lazy(value: Any) -> str:
    """By its schema, since anything more would run it."""
    if is_a(value, "polars", "LazyFrame"):
        return "Not collected. Columns: " + glimpse(dict(value.collect_schema()), items=_COLUMNS)
    if is_a(value, "duckdb", "DuckDBPyRelation"):
        return _not_computed(list(zip(value.columns, value.types, strict=True)))
    if is_a(value, "dask.dataframe", "DataFrame"):
        return _not_computed(list(value.dtypes.items()))
    if is_a(value, "dask.dataframe", "Series"):
        return _not_computed([(value.name, value.dtype)])
    if is_a(value, "dask.array", "Array"):
        return f"Not computed. Shape {value.shape}, dtype {value.dtype}, in {count(value.npartitions, 'chunk')}"
    return "Not computed."


def _not_computed(columns: list[tuple[Any, Any]]) -> str:
    lines = [f"Not computed. {count(len(columns), 'column')}:"]
    lines += (f"  {one_line(str(name))}: {one_line(str(kind))}" for name, kind in columns[:_COLUMNS])
    if len(columns) > _COLUMNS:
        lines.append(f"  … {len(columns) - _COLUMNS:,} more")
    return "\n".join(lines)


def _pandas(part: Any, shape: tuple[int, ...]) -> str:
    series = [part.iloc[:, index] for index in range(part.shape[1])]
    columns = [(column.name, column.dtype, int(column.isna().sum())) for column in series]
    rows = [[part.index[row], *(column.iloc[row] for column in series)] for row in range(min(_ROWS, len(part)))]
    counted = f" in the first {_SCANNED_ROWS:,} rows" if shape[0] > _SCANNED_ROWS else ""
    return _frame(shape, columns, counted, [part.index.name or "(index)", *part.columns], rows)


def _polars(frame: Any) -> str:
    part = frame[:, :_COLUMNS] if frame.width else frame
    columns = [(column.name, column.dtype, column.null_count()) for column in part.iter_columns()]
    return _frame(frame.shape, columns, "", part.columns, part.head(_ROWS).rows())


def _arrow(table: Any) -> str:
    part = table.select(range(min(table.num_columns, _COLUMNS)))
    columns = [(name, it.type, it.null_count) for name, it in zip(part.column_names, part.columns, strict=True)]
    rows = zip(*(it[:_ROWS].to_pylist() for it in part.columns), strict=True)
    return _frame((table.num_rows, table.num_columns), columns, "", part.column_names, list(rows))


def _frame(
    shape: tuple[int, ...], columns: Sequence[tuple[Any, Any, int]], counted: str, names: list[Any], rows: list[Any]
) -> str:
    width = shape[1] if len(shape) > 1 else 1
    lines = [f"{count(shape[0], 'row')} × {count(width, 'column')}", f"columns (type, nulls{counted}):"]
    lines += (f"  {one_line(str(name))}: {one_line(str(kind), 40)}, {nulls:,}" for name, kind, nulls in columns)
    if width > len(columns):
        lines.append(f"  … {width - len(columns):,} more")
    lines += ["first rows:", "  " + " | ".join(one_line(str(name), 30) for name in names)]
    lines += ("  " + " | ".join(map(_cell, row, names)) for row in rows)
    return "\n".join(lines)


def _cell(value: Any, column: object) -> str:
    plain = value.item() if is_a(value, "numpy", "generic") else value
    name = column if is_secret_name(column) else None  # a column of tokens or keys is data, however random it looks
    return glimpse(str(plain) if hasattr(plain, "isoformat") else plain, name, items=3, depth=1, width=40)
