"""All that one turn changed, of every kind."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from turnwise._cli.tool_profiles import Reach, ToolProfile, ToolProfiles, short_name
from turnwise._driver import events as e
from turnwise._driver import fields
from turnwise._record.cell_run import CellRun
from turnwise._record.changes import files, process_state, variables
from turnwise._record.changes.budget import Budget
from turnwise._record.changes.cells import CellChange
from turnwise._record.changes.commands import is_read_only
from turnwise._record.changes.files import FileChange
from turnwise._record.changes.plan import UndoPlan
from turnwise._record.changes.process_state import ProcessChange
from turnwise._record.changes.variables import VariableChange
from turnwise._record.recorded import RecordedTurn
from turnwise._text import count, one_line


class SideEffect(Struct, frozen=True):
    """Something that cannot be taken back, such as a shell command."""

    kind: str
    what: str
    is_pythons: bool = False  # done by Claude's Python, not by a tool's call

    @classmethod
    def of_call(cls, tool: str, arguments: e.Json, profile: ToolProfile) -> "SideEffect | None":
        if profile.is_shell:
            return cls.of_command(fields.text(arguments, "command"))
        return cls("tool call", short_name(tool)) if profile.changes is Reach.ANYTHING else None

    @classmethod
    def of_command(cls, command: str, *, is_pythons: bool = False) -> "SideEffect | None":
        return (
            None
            if is_read_only(command.lstrip("!") if is_pythons else command)
            else cls("shell command", f"“{command}”", is_pythons)
        )

    def __str__(self) -> str:
        return f"the {self.kind} {one_line(self.what, 200)}"


class NotRepeated(Struct, frozen=True):
    """What a replayed turn did when it was recorded. It was only shown again, so nothing is kept to put back."""

    files: Sequence[str] = ()  # as they are shown
    calls: Sequence[SideEffect] = ()
    cell_edits: int = 0

    @classmethod
    def of(cls, turn: RecordedTurn, profiles: ToolProfiles, folder: Path) -> "NotRepeated":
        """An edit that failed changed nothing. A command that failed may have."""
        tried = ((it, profiles.of(it.name)) for it in turn.allowed_calls())
        effects = (SideEffect.of_call(it.name, it.input, profile) for it, profile in tried if not profile.runs_again)
        done = [(it.input, profiles.of(it.name)) for it in turn.successful_calls()]
        paths = filter(None, (profile.edited_path(arguments) for arguments, profile in done))
        return cls(
            [files.shown(folder / path, folder) for path in paths],
            list(filter(None, effects)),
            sum(len(profile.cell_edits(arguments)) for arguments, profile in done),
        )

    def __bool__(self) -> bool:
        return bool(self.files or self.calls or self.cell_edits)

    def phrases(self) -> list[str]:
        done = [f"the edit to {one_line(name, 200)}" for name in self.files]
        if self.cell_edits:
            done.append(f"{count(self.cell_edits, 'edit')} to the notebook's cells")
        return [f"{it}, from when the turn was recorded" for it in dict.fromkeys([*done, *map(str, self.calls)])]


class Changes(Struct, eq=False):
    """Each list is in order, and any thread may append to it."""

    variables: list[VariableChange] = []
    process: list[ProcessChange] = []
    files: list[FileChange] = []
    cells: list[CellChange] = []
    side_effects: list[SideEffect] = []
    runs: list[CellRun] = []  # Claude's Python
    cell_id: str | None = None  # of the cell that waited for the first of those
    not_repeated: NotRepeated = NotRepeated()

    def __bool__(self) -> bool:
        return any((self.variables, self.files, self.cells, self.side_effects, self.runs, self.not_repeated))

    def roll_back(self, cell_number: int, budget: Budget) -> list[str]:
        """Put back the variables that Python has just changed in this cell. Returns a phrase for each thing left."""
        own, plan = [it for it in self.variables if it.cell_number == cell_number], UndoPlan()
        variables.add_to(plan, own)
        process_state.add_to(plan, [it for it in self.process if it.cell_number == cell_number])
        failed = plan.carry_out()
        budget.release(own)
        self.variables[:] = [it for it in self.variables if it.cell_number != cell_number]
        self.process[:] = [it for it in self.process if it.cell_number != cell_number]
        self.runs[:] = [it for it in self.runs if it.number != cell_number]
        unseen = (f"anything that changed inside {name}" for name in plan.left_alone)
        effects = map(str, dict.fromkeys(it for it in self.side_effects if it.is_pythons))
        return [*plan.cannot, *unseen, *failed, *effects]
