"""The user's rows one by one, and the results in the same shape. It imports no library of frames."""

import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any

from turnwise._errors import TurnwiseError
from turnwise._namespace.libraries import is_a
from turnwise._rows import columns
from turnwise._rows.frames import FrameMaker
from turnwise._text import one_line

MAX_ROWS = 1_000_000
_PLAIN = ({str}, {bool}, {int}, {float})


class Table:
    """Its rows can be read once, since they may come from a generator."""

    def __init__(self, rows: Any, frame_maker: FrameMaker | None) -> None:
        _check(rows)
        self._rows, self._frame_maker = rows, frame_maker
        self._index = rows.index if is_a(rows, "pandas", "Series") or is_a(rows, "pandas", "DataFrame") else None

    def __iter__(self) -> Iterator[object]:
        values = self._values()
        yield from itertools.islice(values, MAX_ROWS)
        for _ in values:
            raise _too_many()

    def name_of(self, position: int) -> str:
        key = position if self._index is None else self._index[position]
        label = f"({', '.join(map(str, key))})" if isinstance(key, tuple) else str(key)
        return f"row {position}" if label == str(position) else f"row {position} (index {one_line(label, 40)})"

    def results(self, values: list[Any]) -> Any:
        if self._frame_maker is not None:
            return self._frame_maker.frame(values, self._index)
        if self._index is None:
            return values
        series = sys.modules["pandas"].Series(values, index=self._index, dtype=object)
        if (types := set(map(type, values))) == {bool, type(None)}:
            return series.astype("boolean")  # as objects, `~` would make -1 and -2 of them
        # Left to itself, pandas would make floats of integers that have a gap, and plain text of a StrEnum.
        return series.infer_objects() if types in _PLAIN else series

    def _values(self) -> Iterator[object]:
        if (frame := columns.of_frame(self._rows)) is not None:
            return columns.records(frame)
        return iter(columns.values(self._rows) or self._rows)


def _check(rows: Any) -> None:
    kind = type(rows).__name__
    if is_a(rows, "polars", "LazyFrame"):
        raise TurnwiseError("rows is a LazyFrame. Call its collect() first. Nothing was sent.")
    if isinstance(rows, Mapping):
        raise TurnwiseError(f"rows is a {kind}. Pass its values(), or a list of records. Nothing was sent.")
    frame = columns.of_frame(rows)
    if isinstance(rows, str | bytes) or (frame is None and not isinstance(rows, Iterable)):
        raise TurnwiseError(f"rows is one {kind}. Pass a list, a Series or a frame. Nothing was sent.")
    if frame is None and hasattr(type(rows), "columns") and hasattr(type(rows), "dtypes"):  # it would give its columns
        raise TurnwiseError(
            f"rows is a {kind} that is not from pandas, polars or pyarrow. Convert it. Nothing was sent."
        )
    if frame is not None and len(dict(frame)) < len(frame):
        raise TurnwiseError("The frame has two columns of one name. Rename one. Nothing was sent.")
    if isinstance(rows, Sized) and len(rows) > MAX_ROWS:
        raise _too_many()


def _too_many() -> TurnwiseError:
    return TurnwiseError(f"ask_each takes at most {MAX_ROWS:,} rows in a call. Nothing was sent.")
