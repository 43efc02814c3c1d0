"""What every tool is."""

import abc
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from enum import Enum, auto
from typing import Protocol

from msgspec import Struct

from turnwise._cli.tool_profiles import Reach, ToolProfile
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._namespace.outputs.kept import Display, Output
from turnwise._record.facts.kind import FactKind
from turnwise._record.recorded import Fact
from turnwise._session.requests import Preview
from turnwise._session.tools import ToolOutput, ToolSpec

CODE = {"code": {"type": "string", "description": "Python source"}}
IDS = {"ids": {"type": "array", "items": {"type": "string"}, "description": "Cell ids. The start of one will do"}}
RANGE = {
    "from": {"type": "string", "description": "The id of the first cell of a range. By default, the top"},
    "to": {"type": "string", "description": "The id of its last cell. By default, the bottom"},
}
NOT_SHARING = "The user has turned off sharing cells with you."
ANY_PYTHON = "any Python in this kernel"  # what one "always" covers, for every tool that runs some
LOOKS = ToolProfile(needs_approval=False, sees_outside=False, changes=Reach.NOTHING)


class OutputArea(Protocol):
    """Where a tool's prints and displays go in the waiting cell. Hold `lock` around every call."""

    @property
    def lock(self) -> AbstractContextManager[object]: ...

    @property
    def capturing_widget(self) -> str | None:
        """The id of the `Output` widget that takes all output just now, if any."""

    def show(self, output: Output, send_as_it_is: Callable[[], object]) -> None:
        """It is new, or has grown."""

    def update(self, new: Display, send_as_it_is: Callable[[], object]) -> None: ...

    def redraw(self, output: Output) -> None:
        """It has changed in some other way. One that has not been shown stays so."""

    def clear(self) -> None:
        """Take away what has been shown here, and nothing else."""

    def finish(self, outputs: Iterable[Output]) -> None: ...


class Tool(abc.ABC):
    """All that Turnwise knows of a tool is here: its `spec`, whose profile says how it is approved, shown, undone and
    replayed, and the `facts` about what a call showed Claude. A `TurnwiseError` goes to Claude as the tool's error.
    """

    spec: ToolSpec
    fact_kinds: Sequence[FactKind] = ()  # that check its facts

    @abc.abstractmethod
    def call(self, arguments: Json, area: OutputArea) -> ToolOutput: ...

    def caution(self, arguments: Json) -> str:
        """What the user should know before they allow a call. It is called on the worker."""
        return ""

    def facts(self, arguments: Json, output: ToolOutput) -> Sequence[Fact]:
        """Called straight after a call, and only while there is a recording."""
        return ()


class Permission(Enum):
    """What the settings say of every use of a tool."""

    GIVEN = auto()
    ASKED_FOR = auto()
    RESTRICTED = auto()  # by a rule that denies it, or that asks every time


class Consent(Struct, frozen=True):
    """How a call came to be allowed."""

    was_asked: bool = False  # the user allowed it, now or by an "always", and not a rule or a mode
    preview: Preview | None = None  # that they were shown
    left_out: frozenset[str] = frozenset()  # the keys of its parts


class CallPlan(Struct, frozen=True):
    """What a call would do, and the doing of it, both from one look at the notebook."""

    preview: Preview
    run: Callable[[OutputArea], ToolOutput]
    rehearse: Callable[[], None] = lambda: None  # raises what `run` would be refused with
    run_within: Callable[[Consent, OutputArea], ToolOutput] | None = None  # for one that can be allowed in part


class PreviewedTool(Tool):
    """One whose arguments alone do not show what it does. The user is shown its plan in their place."""

    @abc.abstractmethod
    def plan(self, arguments: Json) -> CallPlan:
        """It is called for the request, on the worker, and again for the call."""

    def call(self, arguments: Json, area: OutputArea) -> ToolOutput:
        return self.plan(arguments).run(area)


def cell_named(id: str, cells: Mapping[str, NotebookCell]) -> NotebookCell:
    """By its id, or by a start of it that no other cell's has."""
    found = [cell for cell in cells.values() if cell.id.startswith(id)] if id else []
    if len(found := [cell for cell in found if cell.id == id] or found) == 1:
        return found[0]
    if not found:
        raise TurnwiseError(f"There is no cell {id!r}, so nothing was done. read_cells lists the ids.")
    raise TurnwiseError(
        f"{id!r} is the start of several ids, such as {found[0].id} and {found[1].id}. Nothing was done."
    )


def cells_named(ids: Iterable[str], cells: Mapping[str, NotebookCell]) -> list[NotebookCell]:
    return [cell_named(id, cells) for id in ids]


def has_range(arguments: Json) -> bool:
    return any(arguments.get(end) is not None for end in RANGE)


def cells_between(arguments: Json, cells: Mapping[str, NotebookCell]) -> list[NotebookCell]:
    """Both ends are included."""
    ids = [cell.id for cell in cells.values()]
    first, last = (
        usual if arguments.get(end) is None else ids.index(cell_named(text_argument(arguments, end), cells).id)
        for end, usual in zip(RANGE, (0, len(ids) - 1), strict=True)
    )
    if ids and first > last:
        raise TurnwiseError("The cell in `from` is below the one in `to`, so nothing was done.")
    return list(cells.values())[first : last + 1]


def as_python_cell(code: str, *, prose: bool) -> str:
    """Where plain text is a message, Python must say that it is Python."""
    return f"%%python\n{code}" if prose and not code.lstrip().startswith("%%") else code


def text_argument(arguments: Json, name: str) -> str:
    if not isinstance(value := arguments.get(name), str):
        raise TurnwiseError(f"This tool needs `{name}` as a string. See its input schema.")
    return value
