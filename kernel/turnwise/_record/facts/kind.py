"""What a kind of fact is, and what its check has to go on.

A replay repeats no edit and runs no cell. So a file or a cell is found as Claude's last recorded edit left it, a cell
above that Claude repaired has run in its new form before the turn begins, and one that it added below has not run when
the turn ends. None of that is a change, and `Recheck` tells it from one.
"""

import abc
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from turnwise._cli.tool_profiles import ToolProfiles
from turnwise._driver import events as e
from turnwise._driver import fields
from turnwise._record.cell_run import CellLog, bindings, source_digest
from turnwise._record.names import words_in
from turnwise._record.recorded import Fact, RecordedTurn, ToldCell, short_digest
from turnwise._session.tools import ToolOutput

ABSENT = "absent"  # the digest of what is not there
UNCHECKED = "other"
TOO_OLD = (
    "it was recorded by an earlier release, in a way that cannot be checked. To keep such answers, run the notebook "
    "once under %replay --allow-stale, which calls no model and records them anew"
)
CELL_WORK = "cell work"
ADDED, CHANGED, DELETED, RAN = "added", "changed", "deleted", "ran"  # its subjects

# Only what Python, IPython and tqdm write themselves. Any other number could be a result.
_VOLATILE = re.compile(
    r"(?<= at )0x(?:[0-9a-fA-F]+(?=[>,; ])|[0-9A-F]{9,}$)|"
    r"(?<=<Claude's code )\d+|[^\s\"]{0,200}ipykernel_\d+[/\\]\d+\.py"
    r"|[^\s\"]{0,200}[/\\](?:site|dist)-packages(?=[/\\]\S{1,200}\.py(?:\", line |:)\d)"
    r"|^(?:CPU times: (?:user|total)|Wall time: [\d.]+ ?\w+).*|^.{1,40} per loop \(mean ± std\. dev\..*"
    r"|\[[\d:]+(?:<[\d:?]+)?, +[\d.?]+ ?\w*/\w+[\],]",
    re.MULTILINE,
)


class FactKind(abc.ABC):
    """One kind of thing that Claude can see. Each also has a `capture`, which takes whatever that kind needs."""

    about: str  # stored in each of its facts

    @abc.abstractmethod
    def check(self, fact: Fact, recheck: "Recheck") -> str | None:
        """What has changed, as a clause such as "@df has changed", or None if the fact still holds."""

    def offered(self) -> Iterable[Fact]:
        """Of what Claude is shown with every message, with no call."""
        return ()

    def change_behind(self, fact: Fact, recheck: "Recheck") -> str | None:
        """For a fact of an earlier turn that is no longer there. What has gone along with that turn does not count."""
        return None

    def is_outdated(self, fact: Fact) -> bool:
        """Whether an earlier release captured it in another way, so that its check may give `TOO_OLD`."""
        return False


def changed_since_seen(subject: str) -> str:
    return f"{subject}, which Claude had seen earlier, has changed"


def unchecked(subject: str) -> Fact:
    """Something that Claude saw and that cannot be checked, so that a replay names it."""
    return Fact(UNCHECKED, subject)


def steady(output: str) -> str:
    """Without what differs from one run or one machine to the next."""
    return _VOLATILE.sub("~", output)


class ResultFacts(FactKind):
    """What a call gave, for a tool that runs again in a replay."""

    about = "python"

    def capture(self, output: ToolOutput) -> Fact:
        pictures = [image.base64 for image in output.images]
        return Fact(self.about, digest=short_digest(steady(output.text).strip(), pictures, output.is_error))

    def check(self, fact: Fact, recheck: "Recheck") -> str | None:
        """Where it was not run again, the playback has said so."""
        if (now := recheck.outputs.get(fact.call)) is None or self.capture(now).digest == fact.digest:
            return None
        return "Claude's Python gives other output now"


class LaterEdits:
    """What Claude changed in one recorded turn, and in those that are yet to be replayed after it."""

    def __init__(self, turns: Iterable[RecordedTurn], profiles: ToolProfiles) -> None:
        self._unread, self.profiles = turns, profiles

    def lead(self, path: str, start: str, end: str) -> bool:
        """Whether they take a file from one digest to another."""
        reached = {start}
        for edit in (edit for turn in self._turns for edit in turn.file_edits if edit.path == path):
            if edit.before in reached:
                reached.add(edit.after)
        return end in reached

    @cached_property
    def sources(self) -> dict[str, str]:
        """For the digest of each source that was written, the cell that it replaced, if any."""
        written = (edit for edit in self._cell_edits if "source" in edit)
        return {
            **{source_digest(fields.text(edit, "source")): fields.text(edit, "id") for edit in written},
            **{digest: "" for _, digest in self._cell_work(ADDED)},
            **{digest: id for id, digest in self._cell_work(CHANGED)},
        }

    @cached_property
    def deleted(self) -> set[str]:
        asked_for = {fields.text(edit, "id") for edit in self._cell_edits if edit.get("op") == "delete"}
        return asked_for | {id for id, _ in self._cell_work(DELETED)}

    def _cell_work(self, subject: str) -> list[tuple[str, str]]:
        facts = (it for turn in self._turns for it in turn.facts if (it.about, it.subject) == (CELL_WORK, subject))
        return [part for fact in facts for part in fact.parts.items()]

    @cached_property
    def _turns(self) -> list[RecordedTurn]:
        return list(self._unread)

    @cached_property
    def _cell_edits(self) -> list[e.Json]:
        """Of the calls that have no fact of what they did."""
        known = {it.call for turn in self._turns for it in turn.facts if it.about == CELL_WORK}
        calls = (call for turn in self._turns for call in turn.successful_calls() if call.id not in known)
        return [edit for call in calls for edit in self.profiles.of(call.name).cell_edits(call.input)]


class Recheck:
    """One check of one recorded turn, on its cell's thread. It notes what passed only with an excuse."""

    def __init__(
        self, turn: RecordedTurn, edits: LaterEdits, cell_log: CellLog, replay_cell: int, message: Sequence[Fact] = ()
    ) -> None:
        """`replay_cell` is the number of the one with `%replay`. `message` has what comes with the message now."""
        self.turn, self.edits, self.replay_cell, self._cell_log = turn, edits, replay_cell, cell_log
        self.message: Mapping[tuple[str, str], str] = {(it.about, it.subject): it.digest for it in message}
        self.outputs: dict[str, ToolOutput] = {}  # of the calls that have run again, by id
        self.edited_since: dict[str, None] = {}  # files that passed only because the edit was Claude's
        self.out_of_step: dict[str, None] = {}  # variables that passed only because Claude ran a cell that sets them
        self.pending: dict[str, str] = {}  # outputs that it read, of cells that are yet to run
        self.has_unchecked_outputs = False
        self.has_outdated_facts = False  # that differ, so that `--allow-stale` takes them anew

    def with_message(self, fact: Fact) -> str:
        """The digest that it has now, for a fact that came with the message."""
        return self.message.get((fact.about, fact.subject), ABSENT)

    def is_claudes_edit(self, path: str, before: str, after: str) -> bool:
        if is_claudes := self.edits.lead(path, before, after):
            self.edited_since[path] = None
        return is_claudes

    def is_out_of_step(self, name: str, call_id: str) -> bool:
        """Whether a variable cannot be as that call saw it. With no id, as the message did."""
        if is_so := name in self._out_of_step_at(call_id):
            self.out_of_step[name] = None
        return is_so

    def missing_for(self, call_id: str, code: str) -> list[str]:
        """The variables because of which this Python would not do what it did."""
        _, after = self._cells_around(call_id)
        set_again = _set_by(it for it in after if self._has_run(it))
        return sorted(self._out_of_step_at(call_id) & words_in(code) | set_again & bindings(code).keys())

    def cells_run_by(self, call: e.ToolCall) -> Sequence[str]:
        ran = (it for it in self.turn.facts if (it.about, it.subject, it.call) == (CELL_WORK, RAN, call.id))
        return [id for fact in ran for id in fact.parts] or self.edits.profiles.of(call.name).cells_run(call.input)

    def _out_of_step_at(self, call_id: str) -> set[str]:
        before, after = self._cells_around(call_id)
        written = LaterEdits([self.turn], self.edits.profiles).sources
        missing = (it for it in before if not self._has_run(it))
        early = (it for it in after if it.digest in written and (written[it.digest] or self._has_run(it)))
        return _set_by(missing) | _set_by(early)

    def _cells_around(self, call_id: str) -> tuple[list[ToldCell], list[ToldCell]]:
        """Those that Claude ran before this call, and from it on."""
        calls, cells = list(self.turn.all(e.ToolCall)), {it.id: it for it in self.turn.ran}
        place = next((place for place, it in enumerate(calls) if it.id == call_id), 0)

        def run_by(calls: list[e.ToolCall]) -> list[ToldCell]:
            return [cells[id] for call in calls for id in self.cells_run_by(call) if id in cells]

        return run_by(calls[:place]), run_by(calls[place:])

    def _has_run(self, cell: ToldCell) -> bool:
        return any(source_digest(it.source) == cell.digest for it in self._cell_log.shared)


def _set_by(cells: Iterable[ToldCell]) -> set[str]:
    return {name for cell in cells for name in cell.binds}
