"""Telling the values of other libraries apart, and from the user's own, without importing any."""

import functools
import site
import sys
import sysconfig
from pathlib import Path
from typing import Any

_DATABASES = (
    ("sqlite3", "Connection"),
    ("duckdb", "DuckDBPyConnection"),
    ("sqlalchemy.engine", "Engine"),
    ("sqlalchemy.engine", "Connection"),
    ("sqlalchemy.orm", "Session"),
    ("sqlalchemy.orm", "scoped_session"),
    ("sqlalchemy.ext.asyncio", "AsyncEngine"),
    ("sqlalchemy.ext.asyncio", "AsyncConnection"),
    ("sqlalchemy.ext.asyncio", "AsyncSession"),
)


def is_a(value: Any, module: str, name: str) -> bool:
    """A library that was never imported cannot have made the value."""
    return is_subclass(type(value), module, name)


def is_subclass(kind: type, module: str, name: str) -> bool:
    base = getattr(sys.modules.get(module), name, None)
    return isinstance(base, type) and issubclass(kind, base)


def library(value: Any) -> str:
    return str(type(value).__module__).partition(".")[0]


def is_database(value: Any) -> bool:
    return any(is_a(value, *kind) for kind in _DATABASES)


def is_lazy(value: Any) -> bool:
    """Whether it is a query that has not been run. Its `repr`, `len` or `shape` may run it."""
    if library(value) in ("dask", "dask_expr"):
        return hasattr(type(value), "__dask_graph__")
    return is_a(value, "polars", "LazyFrame") or is_a(value, "duckdb", "DuckDBPyRelation")


def is_users(module: object) -> bool:
    """Whether a module, or the one of this name, is the notebook itself, or Python source that is not installed."""
    found = sys.modules.get(module) if isinstance(module, str) else module
    entries = getattr(found, "__dict__", {})
    name, file = module if isinstance(module, str) else entries.get("__name__"), entries.get("__file__")
    if name == "__main__":
        return True
    is_source = isinstance(file, str) and file.endswith(".py")  # a compiled class keeps its state out of sight
    return is_source and not str(file).startswith(_installed()) and not str(name).startswith("turnwise")


@functools.cache
def _installed() -> tuple[str, ...]:
    others = [it for it in sys.path if it and (it.endswith("-packages") or any(Path(it).glob("*.dist-info")))]
    return (sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"), *site.getsitepackages(), *others)
