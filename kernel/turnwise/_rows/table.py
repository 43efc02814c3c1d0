"""The user's rows one by one, and the results in the same shape. It imports neither pandas nor polars."""

import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any

from turnwise._errors import TurnwiseError
from turnwise._namespace.libraries import is_a
from turnwise._text import one_line

MAX_ROWS = 1_000_000
_PLAIN = ({str}, {bool}, {int}, {float})


class Table:
    """Its rows can be read once, since they may come from a generator."""

    def __init__(self, rows: Any) -> None:
        _check(rows)
        self._rows = rows
        self._index = rows.index if is_a(rows, "pandas", "Series") or is_a(rows, "pandas", "DataFrame") else None

    def __iter__(self) -> Iterator[object]:
        values = self._values()
        yield from itertools.islice(values, MAX_ROWS)
        for _ in values:
            raise _too_many()

    def name_of(self, position: int) -> str:
        if self._index is None or (label := str(self._index[position])) == str(position):
            return f"row {position}"
        return f"row {position} (index {one_line(label, 40)})"

    def results(self, values: list[Any]) -> Any:
        if self._index is None:
            return values
        series = sys.modules["pandas"].Series(values, index=self._index, dtype=object)
        if (types := set(map(type, values))) == {bool, type(None)}:
            return series.astype("boolean")  # as objects, `~` would make -1 and -2 of them
        # Left to itself, pandas would make floats of integers that have a gap, and plain text of a StrEnum.
        return series.infer_objects() if types in _PLAIN else series

    def _values(self) -> Iterator[object]:
        rows = self._rows
        if is_a(rows, "pandas", "DataFrame"):  # not `iterrows`, which gives all the columns one type
            return (dict(zip(rows.columns, it, strict=True)) for it in rows.itertuples(index=False, name=None))
        return (it for it in (rows.iter_rows(named=True) if is_a(rows, "polars", "DataFrame") else rows))


def _check(rows: Any) -> None:
    kind = type(rows).__name__
    if is_a(rows, "polars", "LazyFrame"):
        raise TurnwiseError("rows is a LazyFrame. Call its collect() first. Nothing was sent.")
    if isinstance(rows, Mapping):
        raise TurnwiseError(f"rows is a {kind}. Pass its values(), or a list of records. Nothing was sent.")
    if isinstance(rows, str | bytes) or not isinstance(rows, Iterable):
        raise TurnwiseError(f"rows is one {kind}. Pass a list, a Series or a frame. Nothing was sent.")
    is_frame = is_a(rows, "pandas", "DataFrame") or is_a(rows, "polars", "DataFrame")
    if not is_frame and hasattr(type(rows), "columns") and hasattr(type(rows), "dtypes"):  # it would give its columns
        raise TurnwiseError(f"rows is a {kind} of neither pandas nor polars. Convert it first. Nothing was sent.")
    if is_a(rows, "pandas", "DataFrame") and not rows.columns.is_unique:  # type: ignore[attr-defined]
        raise TurnwiseError("The frame has two columns of one name. Rename one. Nothing was sent.")
    if isinstance(rows, Sized) and len(rows) > MAX_ROWS:
        raise _too_many()


def _too_many() -> TurnwiseError:
    return TurnwiseError(f"ask_each takes at most {MAX_ROWS:,} rows in a call. Nothing was sent.")
