"""Results as a frame with a column for each field. No value is changed to fit a column's type."""

import contextlib
import dataclasses
import datetime
import decimal
import enum
import importlib
import importlib.util
import sys
import types
import typing
from collections.abc import Collection, Mapping
from typing import Any

from turnwise._errors import RowsError, TurnwiseError
from turnwise._namespace.libraries import is_a

_INFERRED_EXACTLY = (str, float, datetime.datetime, datetime.timedelta)  # by pandas, which has a gap for each
_ARROWS_SCALARS = (str, bytes, int, float, decimal.Decimal, datetime.date, datetime.time, datetime.timedelta)


class FrameMaker:
    """Raises `TurnwiseError` at once if there could be no frame, so that nothing is paid for."""

    def __init__(self, rows: Any, returns: object) -> None:
        self._names = _field_names(returns)
        if not self._names:
            raise TurnwiseError(
                "columns=True needs returns to have fields: a dataclass, a pydantic model, a TypedDict or a "
                "NamedTuple. Nothing was sent."
            )
        libraries = {kind.__module__.partition(".")[0] for kind in type(rows).__mro__}
        self._library = next((name for name in ("polars", "pyarrow") if name in libraries), "pandas")
        if self._library == "pandas" and importlib.util.find_spec("pandas") is None:
            raise TurnwiseError("columns=True needs pandas, or rows from polars or pyarrow. Nothing was sent.")

    def frame(self, results: list[Any], index: Any) -> Any:
        records = [{} if result is None else _fields(result) for result in results]
        names = dict.fromkeys(
            [*self._names, *(name for record in records for name in record)]
        )  # a model may allow more
        columns = {name: [record.get(name) for record in records] for name in names}
        library = importlib.import_module(self._library)
        if self._library == "pandas":
            frame = library.DataFrame({name: _pandas_column(values) for name, values in columns.items()})
            return frame if index is None else frame.set_axis(index)
        if self._library == "polars":
            return library.DataFrame({name: _polars_column(values) for name, values in columns.items()})
        arrays = {name: _arrow_column(values) for name, values in columns.items()}
        if unfit := [name for name, array in arrays.items() if array is None]:
            raise RowsError(
                f"No Arrow column can hold all the values of {unfit[0]}. This error's `results` has them as a list.",
                results,
                {},
            )
        return library.table(arrays)


def _field_names(kind: Any) -> list[str]:
    """Empty unless every value of the type, other than None, is a record."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Annotated:
        return _field_names(arguments[0])
    if origin in (typing.Union, types.UnionType):
        members = [_field_names(member) for member in arguments if member is not types.NoneType]
        return list(dict.fromkeys(name for names in members for name in names)) if all(members) else []
    kind = origin or kind  # of a generic class
    if hasattr(kind, "__value__"):  # an alias from a `type` statement
        return _field_names(kind.__value__)
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    if hasattr(kind, "model_fields") and not kind.__pydantic_root_model__:
        return [*kind.model_fields, *kind.model_computed_fields]
    if hasattr(kind, "__required_keys__"):  # a TypedDict
        return list(kind.__annotations__)
    return list(getattr(kind, "_fields", ()))


def _fields(record: Any) -> dict[str, Any]:
    if isinstance(record, Mapping):
        return dict(record)
    extra = getattr(record, "__pydantic_extra__", None) or {}
    return {name: getattr(record, name) for name in _field_names(type(record))} | extra


def _pandas_column(values: list[Any]) -> Any:
    """Left to itself, pandas would make floats of integers that have a gap, and plain text of a StrEnum."""
    column = sys.modules["pandas"].Series(values, dtype=object)
    kinds, has_gap = {type(it) for it in values if it is not None}, any(it is None for it in values)
    if kinds == {bool}:
        return column.astype("boolean" if has_gap else "bool")
    if kinds == {int} and all(-(2**63) <= it < 2**63 for it in values if it is not None):
        return column.astype("Int64" if has_gap else "int64")
    return column.infer_objects() if len(kinds) == 1 and kinds.issubset(_INFERRED_EXACTLY) else column


def _polars_column(values: list[Any]) -> Any:
    polars, plain = sys.modules["polars"], _plain(values)
    with contextlib.suppress(Exception, polars.exceptions.PanicException):  # each mix of types fails in its own way
        if (column := polars.Series(plain, strict=False)).to_list() == plain:
            return column
    return polars.Series(values, dtype=polars.Object)


def _arrow_column(values: list[Any]) -> Any:
    """None if no column holds these values as they are."""
    arrow, plain = sys.modules["pyarrow"], _plain(values)
    with contextlib.suppress(arrow.ArrowException, OverflowError, TypeError):
        if (column := arrow.array(plain)).to_pylist() == plain:
            return column
    return None


def _plain(value: Any) -> Any:
    """As the lists, structs and scalars of polars and Arrow."""
    if isinstance(value, enum.Enum):
        return _plain(value.value)
    if value is None or isinstance(value, _ARROWS_SCALARS):
        return value
    if is_a(value, "pydantic.root_model", "RootModel"):
        return _plain(value.root)
    if isinstance(value, Mapping) or _field_names(type(value)):
        return {_plain(name): _plain(field) for name, field in _fields(value).items()}
    if isinstance(value, Collection):
        return [_plain(item) for item in value]
    return str(value)  # such as a UUID, a path or a URL
