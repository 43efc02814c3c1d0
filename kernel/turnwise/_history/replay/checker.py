"""Whether the facts of a recorded turn still hold. Each change is given as a clause, such as "@df has changed"."""

import re
from collections.abc import Iterator, Sequence

from turnwise._driver import events as e
from turnwise._history.replay.cells_run import CellsRun
from turnwise._history.replay.files import ABSENT
from turnwise._history.replay.later_edits import LaterEdits
from turnwise._history.replay.python_cells import source_digest
from turnwise._history.replay.turn import About, Fact, Turn
from turnwise._history.replay.witness import Witness
from turnwise._session.tool_names import RUN_CELLS

OUTPUT_CHANGED = "the output of a cell that Claude read has changed"


class Checker:
    """For one attempt to replay, on its cell's thread."""

    def __init__(self, witness: Witness, edits: LaterEdits) -> None:
        self.edited_since: dict[str, None] = {}  # files that passed only because the edit was Claude's
        self.out_of_step: dict[str, None] = {}  # variables that passed only because Claude ran a cell that sets them
        self.pending: dict[str, str] = {}  # outputs that it read, of cells that are yet to run
        self.has_unchecked_outputs = False
        self._witness, self._edits = witness, edits

    def cells_run(self, turn: Turn) -> CellsRun:
        return CellsRun(turn, self._witness.has_run)

    def message_changes(self, turn: Turn, now: Sequence[Fact]) -> Iterator[str]:
        """Of what came with the message."""
        then = {(it.about, it.subject): it.digest for it in turn.facts if not it.call}
        later = {(it.about, it.subject): it.digest for it in now}
        for about, subject in then | later:
            before, after = then.get((about, subject), ABSENT), later.get((about, subject), ABSENT)
            if before == after or self._is_claudes_edit(subject, before, after):
                continue
            name = re.match(r"@(\w+)", subject) if about is About.ATTACHMENT else None
            if not (name and self._is_out_of_step(turn, "", name[1])):
                yield f"{subject} has changed"

    def change(self, turn: Turn, fact: Fact) -> str | None:
        """Of what a tool showed, other than Python."""
        match fact.about:
            case About.FILE if self._has_file_changed(fact):
                return f"{fact.subject} has changed"
            case About.VARIABLE if self._witness.variable(fact.subject).digest != fact.digest:
                return None if self._is_out_of_step(turn, fact.call, fact.subject) else f"`{fact.subject}` has changed"
            case About.VARIABLES:
                return self._variables_change(turn, fact)
            case About.OUTLINE | About.CELLS if self._have_cells_changed(fact):
                return "a cell that Claude read has changed"
            case About.OUTPUTS if self._have_outputs_changed(_not_replaced(turn, fact)):
                return OUTPUT_CHANGED
            case About.RULES if self._could_be_allowed(turn, fact):
                return f"a {fact.subject} call that was denied could be allowed now"
        return None

    def changes_behind(self, left_out: Turn) -> Iterator[str]:
        """Of what Claude saw in a turn that is no longer there. What has gone along with that turn does not count."""
        for fact in left_out.facts:
            name = fact.subject.removeprefix("@")
            if fact.about in (About.ATTACHMENT, About.VARIABLE) and name.isidentifier():
                now = self._witness.variable(name).digest
            elif fact.about is About.FILE:
                now = self._witness.file(self._witness.folder / fact.subject).digest
            else:
                continue
            if now not in (fact.digest, ABSENT) and not self._is_claudes_edit(fact.subject, fact.digest, now):
                yield f"{fact.subject}, which Claude had seen earlier, has changed"

    def _has_file_changed(self, fact: Fact) -> bool:
        now = self._witness.file(self._witness.folder / fact.subject).digest
        return now != fact.digest and not self._is_claudes_edit(fact.subject, fact.digest, now)

    def _is_claudes_edit(self, path: str, before: str, after: str) -> bool:
        if is_claudes := self._edits.lead(path, before, after):
            self.edited_since[path] = None
        return is_claudes

    def _is_out_of_step(self, turn: Turn, call: str, name: str) -> bool:
        if is_so := name in self.cells_run(turn).out_of_step(call):
            self.out_of_step[name] = None
        return is_so

    def _variables_change(self, turn: Turn, fact: Fact) -> str | None:
        """A scratch variable may be gone, unless the answer names it."""
        then, now, words = fact.parts, self._witness.variables().parts, set(re.findall(r"\w+", turn.answer))
        for name in then | now:
            differs = then.get(name) != now.get(name) and (name in now or name in words)
            if differs and not self._is_out_of_step(turn, fact.call, name):
                return f"`{name}` {'has changed' if name in then else 'is new'} in the list of variables"
        return None

    def _have_outputs_changed(self, then: dict[str, str]) -> bool:
        now, later = self._witness.outputs(then), self._witness.yet_to_run(then)
        self.pending |= {key: then[key] for key in later}
        self.has_unchecked_outputs |= any(key not in now for key in later)
        return any(now[key] != then[key] for key in now)

    def _have_cells_changed(self, fact: Fact) -> bool:
        """A cell may be gone from an outline, and the notebook may have grown."""
        now = {id: source_digest(cell.source) for id, cell in (self._witness.cells() or {}).items()}
        present, has_same_ids = set(now.values()), not now.keys().isdisjoint(fact.parts)

        def has_changed(id: str) -> bool:
            if id in now:
                return self._edits.sources.get(now[id]) != id
            return id not in self._edits.deleted and (fact.about is About.CELLS or not has_same_ids)

        return any(has_changed(id) for id, source in fact.parts.items() if source not in present)

    def _could_be_allowed(self, turn: Turn, fact: Fact) -> bool:
        call = next((it for it in turn.all(e.ToolCall) if it.id == fact.call), None)
        then, now = fact.parts, self._witness.rules(call).parts if call else fact.parts
        return any(now[it] == "allow" for it in now.keys() - then) or any(
            then[it] != "allow" for it in then.keys() - now
        )


def _not_replaced(turn: Turn, fact: Fact) -> dict[str, str]:
    """Its outputs, less those of cells that Claude went on to run in the same turn. The newer ones are checked."""
    runs = {call.id for call in turn.all(e.ToolCall) if call.name == RUN_CELLS}
    later = (it for it in turn.facts[turn.facts.index(fact) + 1 :] if it.about is About.OUTPUTS and it.call in runs)
    replaced = {key for it in later for key in it.parts}
    return {key: digest for key, digest in fact.parts.items() if key not in replaced}
