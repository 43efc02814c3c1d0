"""The values in a column of pandas, polars or Arrow, as the column holds them. It imports none of the three.

Their own ways to Python objects make 0.10000000149011612 of a float32's 0.1, and cut times to microseconds.
"""

import contextlib
import datetime
import struct
import sys
from collections.abc import Iterator
from typing import Any

from turnwise._namespace.libraries import is_a

_NARROW_FLOATS = {"Float32": "f", "Float16": "e", "float": "f", "halffloat": "e"}  # polars' and Arrow's, for `struct`
_SURE_DIGITS = {"f": 6, "e": 3}  # that each always keeps


def values(column: Any) -> Iterator[Any] | None:
    """None for anything but a column."""
    if is_a(column, "pandas", "Series") or (is_a(column, "pandas", "Index") and column.nlevels == 1):
        return _of_pandas(column)
    if is_a(column, "polars", "Series"):
        return _of_polars(column)
    if is_a(column, "pyarrow", "Array") or is_a(column, "pyarrow", "ChunkedArray"):
        return map(of_arrow_scalar, column)
    return None


def of_frame(frame: Any) -> list[tuple[Any, Any]] | None:
    """Its columns, with their names. None for anything but a frame."""
    if is_a(frame, "pandas", "DataFrame"):
        return list(frame.items())
    if is_a(frame, "polars", "DataFrame"):
        return list(frame.to_dict().items())
    if is_a(frame, "pyarrow", "Table") or is_a(frame, "pyarrow", "RecordBatch"):
        return list(zip(frame.column_names, frame.columns, strict=True))
    return None


def of_arrow_scalar(scalar: Any) -> Any:
    arrow, kind = sys.modules["pyarrow"], scalar.type
    if not scalar.is_valid:
        return None
    if isinstance(scalar, arrow.StructScalar):
        return {field.name: of_arrow_scalar(scalar[field.name]) for field in kind}
    if isinstance(scalar, arrow.ListScalar):  # which a map is too
        return [of_arrow_scalar(item) for item in scalar.values]
    if isinstance(scalar, arrow.DictionaryScalar | arrow.UnionScalar | arrow.RunEndEncodedScalar):
        return of_arrow_scalar(scalar.value)
    if getattr(kind, "unit", "") == "ns":
        microseconds, rest = divmod(scalar.value, 1000)
        coarser = arrow.duration("us") if arrow.types.is_duration(kind) else arrow.time64("us")
        coarser = arrow.timestamp("us", kind.tz) if arrow.types.is_timestamp(kind) else coarser
        return _with_nanoseconds(arrow.scalar(microseconds, coarser).as_py(), rest)
    if code := _NARROW_FLOATS.get(str(kind)):
        return _shortest(scalar.as_py(), code)
    return scalar.as_py()


def _of_pandas(column: Any) -> Iterator[Any]:
    array, kind = column.array, str(column.dtype).lower()
    if kind == "category":
        categories = list(values(array.categories) or array.categories)
        return (None if code < 0 else categories[code] for code in array.codes)
    if kind.endswith("[pyarrow]") and ("float" in kind or "time64[ns]" in kind):
        return map(of_arrow_scalar, array.__arrow_array__())
    is_narrow = "float32" in kind or "float16" in kind
    return (it for it in (array if is_narrow else column))  # the array gives numpy's own scalars, but is slower


def _of_polars(series: Any) -> Iterator[Any]:
    polars, kind = sys.modules["polars"], series.dtype
    if isinstance(kind, polars.Struct):
        fields = records(of_frame(series.struct.unnest()) or [])
        return (None if is_null else it for it, is_null in zip(fields, series.is_null(), strict=False))
    if isinstance(kind, polars.List | polars.Array):
        return (None if it is None else list(_of_polars(it)) for it in series)
    if kind == polars.Time or getattr(kind, "time_unit", "") == "ns":
        rests = series.to_physical() % 1000
        return map(_with_nanoseconds, (series.to_physical() - rests).cast(kind), rests)
    if code := _NARROW_FLOATS.get(str(kind)):
        return (None if it is None else _shortest(it, code) for it in series)
    return (it for it in series)


def records(columns: list[tuple[Any, Any]]) -> Iterator[dict[Any, Any]]:
    names, rows = [name for name, _ in columns], zip(*(values(it) or () for _, it in columns), strict=True)
    return (dict(zip(names, row, strict=True)) for row in rows)


def _shortest(number: float, code: str) -> float:
    """The float with the fewest digits that is the same once it is narrowed."""
    for digits in range(_SURE_DIGITS[code], 10):
        with contextlib.suppress(OverflowError):
            if struct.pack(code, rounded := float(f"{number:.{digits}g}")) == struct.pack(code, number):
                return rounded
    return number


def _with_nanoseconds(value: datetime.datetime | datetime.time | datetime.timedelta, nanoseconds: int | None) -> object:
    if not nanoseconds:
        return value
    if isinstance(value, datetime.timedelta):
        return f"{str(value).partition('.')[0]}.{value.microseconds:06}{nanoseconds:03}"
    start, _, rest = value.isoformat(timespec="microseconds").replace("T", " ").partition(".")
    return f"{start}.{rest[:6]}{nanoseconds:03}{rest[6:]}"
