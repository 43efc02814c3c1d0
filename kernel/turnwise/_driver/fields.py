"""Reading the fields of JSON that nobody has checked. A missing or mistyped field reads as empty."""

from typing import Any

from turnwise._driver.events import Json


def text(source: Json, key: str) -> str:
    return value if isinstance(value := source.get(key), str) else ""


def number(source: Json, key: str) -> float:
    return value if isinstance(value := source.get(key), int | float) and 0 <= value < 1e15 else 0


def mapping(source: Json, key: str) -> Json:
    return value if isinstance(value := source.get(key), dict) else {}


def objects(source: Json, key: str) -> list[Json]:
    return [item for item in _items(source, key) if isinstance(item, dict)]


def strings(source: Json, key: str) -> tuple[str, ...]:
    return tuple(map(str, _items(source, key)))


def _items(source: Json, key: str) -> list[Any]:
    return value if isinstance(value := source.get(key), list) else []
