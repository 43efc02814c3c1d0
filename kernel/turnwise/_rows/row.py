"""One of the user's values, as what Claude is sent. Nothing is cut, rounded or given by its `repr`."""

import dataclasses
import datetime
import decimal
import enum
import fractions
import hashlib
import io
import json
import sys
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from turnwise._errors import TurnwiseError
from turnwise._namespace.libraries import is_a
from turnwise._rows import columns
from turnwise._rows.files import File
from turnwise._session.reply import MAX_MESSAGE_CHARACTERS

MAX_CHARACTERS = MAX_MESSAGE_CHARACTERS - 10_000  # which leaves room for a correction
MAX_FILES = 20  # with more, the API takes only small images
_EXACT_AS_TEXT = (datetime.date, datetime.time, datetime.timedelta, decimal.Decimal, fractions.Fraction, uuid.UUID)


class Row(Struct, frozen=True):
    """Text as it is, and anything else as JSON, where a name stands for each file."""

    text: str
    files: tuple[File, ...]
    digest: str


def read(value: object, is_denied: Callable[[Path], bool]) -> Row | None:
    """None for a missing value. Raises `TurnwiseError` for one that cannot be sent."""
    reader = _Reader(is_denied)
    try:
        plain = reader.plain(value)
    except RecursionError:
        raise TurnwiseError("The row holds itself, or is nested too deeply.") from None
    if all(map(_is_blank, plain.values())) if isinstance(plain, dict) else _is_blank(plain):
        return None
    text = plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
    if len(text) > MAX_CHARACTERS:
        raise TurnwiseError(f"The row has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}.")
    return Row(text, tuple(reader.files), digest(text, *(file.digest for file in reader.files)))


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def file_name(number: int) -> str:
    return f"[attachment {number}]"


def _is_blank(plain: object) -> bool:
    return plain is None or (isinstance(plain, str) and not plain.strip())


class _Reader:
    """Makes JSON's values of one row, and collects its files."""

    def __init__(self, is_denied: Callable[[Path], bool]) -> None:
        self.files: list[File] = []
        self._is_denied = is_denied

    def plain(self, value: Any) -> object:
        if isinstance(value, enum.Enum):
            return value.value if isinstance(value.value, str) else value.name
        if _is_missing(value):
            return None
        if isinstance(value, str | int | float):
            return value
        if is_a(value, "pyarrow", "Scalar"):
            return self.plain(columns.of_arrow_scalar(value))
        if isinstance(value, _EXACT_AS_TEXT) or _is_exact_as_text(value):
            return str(value)
        if (source := _file_in(value)) is not None:
            if len(self.files) == MAX_FILES:
                raise TurnwiseError(f"A row can hold {MAX_FILES} images or PDFs, and no more.")
            self.files.append(File(source, self._is_denied))
            return file_name(len(self.files))
        if (fields := _fields_of(value)) is not None:
            record = {str(name): self.plain(field) for name, field in fields}
            if len(record) < len(fields):
                raise TurnwiseError("The row has two fields of one name.")
            return record
        if isinstance(value, set | frozenset):  # whose order differs from one process to the next
            return sorted(map(self.plain, value), key=json.dumps)
        if isinstance(value, list | tuple):
            return [self.plain(item) for item in value]
        if (items := columns.values(value)) is not None:
            return [self.plain(item) for item in items]
        if is_a(value, "numpy", "ndarray"):
            return [self.plain(item) for item in value] if value.ndim else self.plain(value[()])
        if is_a(value, "numpy", "floating"):
            return float(str(value))  # a float32's 0.1 stays 0.1
        if is_a(value, "numpy", "integer") or is_a(value, "numpy", "bool_"):
            return value.item()
        raise TurnwiseError(f"A {type(value).__name__} cannot be sent. Make it text, a dict, an image or a Path.")


def _is_missing(value: Any) -> bool:
    if value is None or isinstance(value, str):
        return value is None
    if (pandas := sys.modules.get("pandas")) and (value is pandas.NA or value is pandas.NaT):
        return True
    if is_a(value, "numpy.ma.core", "MaskedConstant"):
        return True
    return (isinstance(value, float | decimal.Decimal) or is_a(value, "numpy", "generic")) and bool(value != value)


def _is_exact_as_text(value: object) -> bool:
    kinds = ("numpy", "datetime64"), ("numpy", "timedelta64"), ("pandas", "Period"), ("pandas", "Interval")
    return any(is_a(value, *kind) for kind in kinds)


def _file_in(value: Any) -> Any:
    if isinstance(value, Path | bytes) or is_a(value, "PIL.Image", "Image"):
        return value
    if is_a(value, "matplotlib.figure", "Figure"):
        value.savefig(png := io.BytesIO(), format="png", bbox_inches="tight", metadata={"Software": None})
        return png.getvalue()
    return None


def _fields_of(value: Any) -> list[tuple[object, object]] | None:
    if isinstance(value, Mapping):
        return list(value.items())
    if is_a(value, "pandas", "Series"):
        return list(zip(value.index, columns.values(value) or (), strict=True))
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return list(zip(value._fields, value, strict=True))
    if is_a(value, "sqlite3", "Row"):
        return list(zip(value.keys(), value, strict=True))
    if is_a(value, "numpy", "void") and value.dtype.names:
        return list(zip(value.dtype.names, value, strict=True))
    if is_a(value, "pydantic.main", "BaseModel"):
        return list(value)
    if dataclasses.is_dataclass(value):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    return None
