"""Telling the values of other libraries apart, without importing any."""

import sys
from typing import Any


def is_a(value: Any, module: str, name: str) -> bool:
    """A library that was never imported cannot have made the value."""
    kind = getattr(sys.modules.get(module), name, None)
    return isinstance(kind, type) and issubclass(type(value), kind)
