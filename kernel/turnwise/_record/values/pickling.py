"""An object as `pickle` sees it, which is the one way to look inside that every library offers."""

import copyreg
import re
from typing import Any

from msgspec import Struct

from turnwise._namespace.glimpse import is_cached_property

_HOOKS = ("__reduce_ex__", "__reduce__", "__getstate__")
_CACHE = re.compile(r"_(?:.*_)?cached?(?:_|$)")  # `_cache`, `_item_cache`, `__networkx_cache__`


class Reduced(Struct, frozen=True):
    """What `__reduce__` gives. An object that is pickled by its name alone has that as its `make`."""

    make: Any
    arguments: tuple[Any, ...] = ()
    state: Any = None
    items: list[Any] = []
    pairs: list[Any] = []

    def parts(self) -> list[Any]:
        return [self.make, self.arguments, self.state, self.items, self.pairs]


def reduce(value: Any, protocol: int = 4) -> Any:
    """It runs the value's own code, and raises whatever that does."""
    return copyreg.dispatch_table.get(type(value), lambda it: it.__reduce_ex__(protocol))(value)


def reduced(value: Any, protocol: int = 4) -> Reduced:
    if isinstance(found := reduce(value, protocol), str):
        return Reduced(found)
    make, arguments, state, items, pairs = [*found, None, None, None][:5]
    return Reduced(make, arguments or (), state, list(items or ()), list(pairs or ()))


def has_own_pickling(kind: type) -> bool:
    return kind in copyreg.dispatch_table or any(getattr(kind, it) is not getattr(object, it) for it in _HOOKS)


def is_cache(kind: type, attribute: object) -> bool:
    """By its name, or because it is where a `cached_property` or the like keeps its result."""
    return type(attribute) is str and (is_cached_property(kind, attribute) or _CACHE.match(attribute) is not None)
