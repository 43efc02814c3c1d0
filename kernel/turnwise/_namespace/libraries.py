"""Telling the values of other libraries apart, without importing any."""

import sys
from typing import Any

_DATABASES = (
    ("sqlite3", "Connection"),
    ("duckdb", "DuckDBPyConnection"),
    ("sqlalchemy.engine", "Engine"),
    ("sqlalchemy.engine", "Connection"),
    ("sqlalchemy.orm", "Session"),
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
