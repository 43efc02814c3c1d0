"""Replacing an attribute of somebody else's object for a while."""

import contextlib
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def patched(target: Any, name: str, value: Any) -> Iterator[None]:
    own = vars(target)
    had, original = name in own, own.get(name)
    setattr(target, name, value)
    try:
        yield
    finally:
        if had:
            setattr(target, name, original)
        else:
            delattr(target, name)
