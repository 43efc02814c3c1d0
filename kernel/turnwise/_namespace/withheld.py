"""The cells that ran while `share_cells` was off. They stay on this machine after it is turned on again."""

import hashlib


class Withheld:
    """Written on the main thread. Any thread may ask."""

    def __init__(self) -> None:
        self._ids: set[str] = set()
        self._texts: set[bytes] = set()  # for a copy of a cell, and for a front end that sends no ids

    def add(self, cell_id: str | None, text: str) -> None:
        self._ids.update(filter(None, [cell_id]))
        self._texts.add(_digest(text))

    def release(self, cell_id: str | None, text: str) -> None:
        """The user has run it again with sharing on, which replaces its outputs too."""
        if self._texts:
            self._ids.discard(cell_id or "")
            self._texts.discard(_digest(text))

    def covers(self, cell_id: str | None, text: str) -> bool:
        return cell_id in self._ids or bool(self._texts and text.strip() and _digest(text) in self._texts)


def _digest(text: str) -> bytes:
    return hashlib.sha256("".join(text.split()).encode(errors="replace")).digest()
