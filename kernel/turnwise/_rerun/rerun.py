"""A fresh run beside this kernel: what fails, and which variables differ."""

import re
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from turnwise._driver.effects import Kind
from turnwise._jupyter.shell import Shell
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._record.changes.plan import grouped
from turnwise._record.names import words_in
from turnwise._record.record import Record
from turnwise._rerun.answers import KeptAnswer, RowAnswers
from turnwise._rerun.causes import Causes
from turnwise._rerun.effects import EffectReader
from turnwise._rerun.fingerprint import Fingerprint, Likeness
from turnwise._rerun.history import RunHistory
from turnwise._secrets import mask
from turnwise._text import count, cut_middle, one_line
from turnwise._views import markup
from turnwise._views.blocks import Line

if TYPE_CHECKING:
    from turnwise._rerun.fresh import FreshCell, FreshProcess
    from turnwise._rerun.inside import RerunFailure, RerunResult

SIDE_EFFECTS = (
    "The code runs again, so its side effects happen again, such as writing files and calling services. "
    "If a variable differs, it runs a second time, to tell chance from hidden state."
)
Progress = Callable[[str], None]
_MAX_LINES, _MAX_NAMES = 20, 30
_UNDEFINED = re.compile(r"name '(\w+)' is not defined")


class Subject(Struct, frozen=True):
    """How what is run differs on purpose from the notebook, as an export does."""

    folder: Path | None = None  # if not the notebook's
    rewritten: Collection[str] = ()  # functions, by name
    helpers: Collection[str] = ()  # the names that it defines for itself


@dataclass
class Report:
    """All that was found. Each list has names of variables."""

    failure: "RerunFailure | None"
    place: str = ""  # of the failure, in words
    same: list[str] = field(default_factory=list)
    different: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    varying: list[str] = field(default_factory=list)  # also between two fresh runs
    unread: list[str] = field(default_factory=list)  # no difference was seen, but a part could not be looked at
    only_fresh: list[str] = field(default_factory=list)
    reworded: Sequence[str] = ()  # but this has questions, which a real run would get a new answer to

    @property
    def is_clean(self) -> bool:
        return not (self.failure or self.different or self.missing or self.reworded)

    @property
    def traceback(self) -> str:
        return cut_middle(mask(self.failure.traceback), 6000) if self.failure else ""

    def list_for(self, live: Fingerprint, fresh: Fingerprint | None, again: Fingerprint | None) -> list[str]:
        """Private state that is another in each fresh run is a library's ids and timings, as likely as not."""
        if fresh is None:
            return self.missing
        between_runs = Likeness.DIFFERS if again is None else fresh.likeness(again)
        match live.likeness(fresh):
            case Likeness.SAME:
                return self.same
            case Likeness.DIFFERS:
                return self.varying if between_runs is Likeness.DIFFERS else self.different
            case Likeness.DIFFERS_IN_PRIVATE if again is not None and again.whole == fresh.whole:
                return self.different
        return self.unread

    def lines(self, title: str, causes: Causes) -> list[Line]:
        """The verdict, what else is amiss, and what was not compared."""
        colour = markup.GREEN if self.is_clean else markup.RED if self.failure else markup.AMBER
        texts = [self._verdict(title, causes), self._findings(causes), self._gaps()]
        parts = zip(map("\n".join, texts), (colour, markup.AMBER, markup.GREY), strict=True)
        return [Line(mask(text), colour) for text, colour in parts if text]

    def _verdict(self, title: str, causes: Causes) -> Iterator[str]:
        if (failure := self.failure) is not None:
            yield f"{title} fails at {self.place}."
            yield ": ".join(filter(None, [failure.error, one_line(mask(failure.message), 300)]))
            if (undefined := _UNDEFINED.search(failure.message)) and (cause := causes.of(undefined[1])):
                yield f"Likely cause: {cause}."
        elif self.is_clean:
            yield f"{title} runs from the top, with {count(len(self.same), 'variable')} the same as in this kernel."
        else:
            yield f"{title} runs from the top, but does not end as this kernel has."

    def _findings(self, causes: Causes) -> Iterator[str]:
        findings = [*(("Differs", it) for it in self.different), *(("Missing", it) for it in self.missing)]
        groups = grouped(findings, lambda it: (it[0], causes.of(it[1])))
        for (kind, cause), group in list(groups.items())[:_MAX_LINES]:
            yield f"{kind}: {_listed([name for _, name in group])}." + (f" Likely cause: {cause}." if cause else "")
        if rest := [name for group in list(groups.values())[_MAX_LINES:] for _, name in group]:
            yield f"Also different or missing: {_listed(rest)}."
        for question in self.reworded[:_MAX_LINES]:
            yield f"It asks “{one_line(mask(question), 60)}”. That was not asked here, so it may get another answer."
        for cause, names in grouped(self.varying, lambda it: causes.of(it, guess=False)).items():
            besides = f" Besides that, {cause}." if cause else ""
            yield f"Different on every run, as without a seed or with a clock: {_listed(names)}.{besides}"

    def _gaps(self) -> Iterator[str]:
        if self.unread:
            yield f"Could not be compared in full: {_listed(self.unread)}."
        if self.only_fresh:
            yield f"Not in this kernel, so not compared: {_listed(self.only_fresh)}."


def _listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
    return ", ".join(names[:_MAX_NAMES]) + rest


@dataclass(frozen=True)
class Rerun:
    """For the main thread, which it blocks. An interrupt or the Stop button ends the fresh process."""

    shell: Shell
    record: Record
    rows: RowAnswers
    our_magics: Callable[[], list[str]]
    python_of: Callable[[str], list[str]]  # the pieces of it in a cell's text

    def history(self, cells: Mapping[str, NotebookCell]) -> RunHistory:
        return RunHistory(
            self.record, cells, self.python_of, EffectReader(self.shell.users_variables(), self.our_magics())
        )

    def of_cells(
        self, cells: Sequence["FreshCell"], labels: Sequence[str], progress: Progress, subject: Subject
    ) -> Report:
        def run(process: "FreshProcess", again: str) -> "RerunResult":
            def on_cell(index: int) -> None:
                is_cell = index < len(cells)
                progress(f"{again}Running {index + 1} of {len(cells)}: {labels[index]}" if is_cell else "Comparing…")

            progress(f"{again}Starting a fresh kernel…")
            return process.run_cells(cells, on_cell)

        report = self._compared(
            run, lambda index: "\n".join(piece for it in cells[index:] for piece in it.pieces), subject
        )
        report.place = labels[report.failure.place] if report.failure else ""
        return report

    def of_script(self, script: Path, progress: Progress, subject: Subject) -> Report:
        def run(process: "FreshProcess", again: str) -> "RerunResult":
            progress(f"{again}Running {script.name}…")
            return process.run_script(script)

        lines = script.read_text("utf-8").split("\n")
        report = self._compared(run, lambda number: "\n".join(lines[number - 1 :]), subject)
        if report.failure is not None:
            report.place = f"line {report.failure.place}, “{one_line(mask(lines[report.failure.place - 1]), 60)}”"
        return report

    def _compared(
        self, run: Callable[["FreshProcess", str], "RerunResult"], code_from: Callable[[int], str], subject: Subject
    ) -> Report:
        """After a failure, a variable that the rest of the code names is not compared."""
        from turnwise._rerun.fresh import FreshProcess  # these are not needed at the kernel's start
        from turnwise._rerun.inside import Orders, fingerprints

        conversation, stopped = self.record.conversation, threading.Event()
        orders = Orders(self._answers(), self.rows.all(), self.our_magics(), subject.rewritten)
        process = FreshProcess(subject.folder or conversation.folder, orders, stopped)
        with conversation.job("a fresh run", stopped.set):
            first = run(process, "")
            report = Report(first.failure, reworded=first.reworded)
            fresh, live = first.variables, self.shell.users_variables()
            if first.failure is not None:
                unreached = words_in(code_from(first.failure.place))
                live = {name: it for name, it in live.items() if fresh and name not in unreached}
            else:
                report.only_fresh = [name for name in fresh if name not in live and name not in subject.helpers]
            here, again = fingerprints(live, subject.rewritten), fresh
            if any(_differ(it, fresh[name]) for name, it in here.items() if name in fresh):
                second = run(process, "Once more, to see what differs on every run. ")
                if second.failure is not None and first.failure is None:
                    report.failure = _on_a_second_run(second.failure)
                elif _place(second) == _place(first):
                    again = second.variables
        for name, it in here.items():
            report.list_for(it, fresh.get(name), again.get(name)).append(name)
        return report

    def _answers(self) -> list[KeptAnswer]:
        turns = (it for it in self.record.turns.turns[:] if it.kind is Kind.MESSAGE)
        return [KeptAnswer(it.cell_number, it.prompt, it.answer) for it in turns]


def _differ(one: Fingerprint, other: Fingerprint) -> bool:
    return one.likeness(other) in (Likeness.DIFFERS, Likeness.DIFFERS_IN_PRIVATE)


def _place(result: "RerunResult") -> int | None:
    return result.failure.place if result.failure else None


def _on_a_second_run(failure: "RerunFailure") -> "RerunFailure":
    return replace(failure, error=f"Only on a second run: {failure.error}")
