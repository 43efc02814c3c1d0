"""A value's size and kind, for saying in a few words how a variable changed."""

from collections import deque
from types import ModuleType
from typing import Any

from msgspec import Struct

from turnwise._namespace.libraries import is_a
from turnwise._record.values import arrays
from turnwise._record.values.kinds import ABSENT


class Outline(Struct, frozen=True):
    """It holds no text of the value's, which could be a secret."""

    kind: str
    measures: dict[str, str] = {}  # by unit


def outline_of(value: Any) -> Outline | None:
    if value is ABSENT:
        return None
    kind = type(value)
    if arrays.is_pandas(value) or arrays.is_polars(value):
        return Outline(
            kind.__name__, {unit: f"{n:,}" for unit, n in zip(("rows", "columns"), value.shape, strict=False)}
        )
    if arrays.is_array(value):
        return Outline(kind.__name__, {"items": "×".join(map(str, value.shape)) or "1"})
    for container in (list, tuple, dict, set, frozenset, deque):
        if issubclass(kind, container):
            return Outline(kind.__name__, {"items": f"{container.__len__(value):,}"})
    if kind in (bool, float) or (kind is int and abs(value) < 10**12) or is_a(value, "numpy", "number"):
        return Outline("number", {"": f"{value:.6g}" if isinstance(value, float) else str(value)})
    return Outline("module" if issubclass(kind, ModuleType) else kind.__name__)


def difference(before: Outline | None, after: Outline | None) -> str:
    """Empty for a name that came and went."""
    if after is None:
        return "deleted" if before else ""
    if before is None:
        return "imported" if after.kind == "module" else "new"
    if before.kind != after.kind:
        return f"{before.kind} → {after.kind}"
    pairs = ((unit, old, after.measures.get(unit)) for unit, old in before.measures.items())
    return ", ".join(f"{old} → {new} {unit}".strip() for unit, old, new in pairs if old != new) or "changed"
