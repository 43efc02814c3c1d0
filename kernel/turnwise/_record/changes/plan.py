"""What an undo will do, in words and as steps."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
DROPPED = "it was too large to keep. See the settings undo_memory_mb and undo_disk_mb"


@dataclass
class UndoPlan:
    """Two plans are equal if the user would be told the same."""

    restores: list[str] = field(default_factory=list)
    overwrites: list[str] = field(default_factory=list)  # what has happened since, and would be lost
    unchecked: list[str] = field(default_factory=list)  # variables in which that cannot be seen
    left_alone: list[str] = field(default_factory=list)  # variables with a part that can be neither kept nor read
    cannot: list[str] = field(default_factory=list)
    ran_python: bool = False
    # By id, the cells whose outputs go back with their text, and the number that each then shows.
    reset_cells: dict[str, int | None] = field(default_factory=dict)
    steps: list[tuple[str, Callable[[], None]]] = field(default_factory=list, compare=False)  # each with its subject

    def carry_out(self) -> list[str]:
        """One step that fails does not stop the others. Returns what went wrong."""
        failed = []
        for subject, step in self.steps:
            try:
                step()
            except Exception as error:
                failed.append(f"{subject}: {error}")
        return failed


def grouped(changes: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for change in changes:
        groups.setdefault(key(change), []).append(change)
    return groups


def some(parts: Sequence[str], most: int) -> str:
    rest = [f"and {len(parts) - most:,} more"] if len(parts) > most else []
    return " · ".join([*parts[:most], *rest])
