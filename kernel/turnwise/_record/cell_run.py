"""Each run of a cell, whoever ran it, and how far Claude has been told of the user's."""

import ast
import asyncio
import itertools
import re
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._jupyter.failures import FailedStatement, failure_of
from turnwise._jupyter.shell import Shell
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._namespace.withheld import WithheldCells
from turnwise._record.names import ANYTHING, changes_in, parse_cell
from turnwise._record.recorded import ToldCell, short_digest
from turnwise._secrets import mask
from turnwise._session.exchange import Exchange
from turnwise._text import count, cut_middle, uncoloured

NOTED_CELLS, NOTED_CHARACTERS = 8, 600
_MAX_SHARED, _MAX_OUTPUT_CHARACTERS = 2000, 20_000
_SET_UP = re.compile(r"^[ \t]*%(?:load_ext|reload_ext|config|env|set_env|replay|rewind)\b.*\n?", re.MULTILINE)


class CellRun(Struct, frozen=True, eq=False):
    """One run of a cell, or of Claude's own Python. Its text is whole, and is masked when it is sent."""

    number: int  # for Claude's, that of the cell that was waiting
    id: str | None
    text: str  # as typed
    source: str = ""  # its Python. Of the user's, only what Claude may be told
    error: str = ""
    traceback: str = ""
    failure: FailedStatement | None = None  # how far it got
    is_shared: bool = True
    by_claude: bool = False
    changed: tuple[str, ...] = ()  # the variables that Claude's was found to change
    only_looked_at: frozenset[str] = frozenset()  # those that the user's seemed to change, and was found not to
    outputs: Sequence[Json] = ()  # of Claude's, where it is in no cell

    def raising(self, error: BaseException | None, shell: Shell) -> "CellRun":
        if error is None:
            return self
        summary = cut_middle(traceback.format_exception_only(error)[-1].strip(), NOTED_CHARACTERS)
        return replace(self, error=summary, traceback=format_error(error), failure=failure_of(error, shell))

    def as_told(self, id: str | None) -> ToldCell:
        binds = {} if self.error else bindings(mask(self.source))
        binds = {name: it for name, it in binds.items() if name not in self.only_looked_at}
        return ToldCell(source_digest(self.source), id, binds, bool(self.error))


class CellStart(Struct):
    """Where things stood as a cell began."""

    head: Exchange | None
    told: int


class CellLog:
    """The user's runs. Claude's are in the changes of its turn."""

    def __init__(self) -> None:
        self.runs: list[CellRun] = []
        self.shared: deque[CellRun] = deque(maxlen=_MAX_SHARED)  # the newest Python that Claude may be told of
        self.starts: dict[int, CellStart] = {}  # by number
        self.told = 0  # the number of the last cell that Claude has heard of
        self.last_failure: CellRun | None = None
        self.withheld = WithheldCells()
        self._failures: dict[str | None, CellRun] = {}  # by cell id
        self._latest: dict[str, CellRun] = {}  # by cell id, or by its text for a run that came with none
        self._fixing = 0  # the number of the last cell that asked for a fix

    # Writing

    def began(self, number: int, head: Exchange | None) -> None:
        self.starts[number] = CellStart(head, self.told)

    def add(self, run: CellRun, error: BaseException | None) -> None:
        self.runs.append(run)
        if not run.is_shared:
            self.withheld.add(run.id, run.text)
        elif run.source:
            self.shared.append(run)
        is_interrupt = isinstance(error, KeyboardInterrupt | asyncio.CancelledError)
        is_failed_fix = run.number == self._fixing and isinstance(error, TurnwiseError)
        self.note_outcome(run, is_worth_fixing=not (is_interrupt or is_failed_fix))

    def note_outcome(self, run: CellRun, *, is_worth_fixing: bool = True) -> None:
        """Also for a cell that Claude ran, which needs no telling."""
        self._latest[run.id or without_header(run.text)] = run
        self._failures.pop(run.id, None)
        if run.error:
            self._failures[run.id] = run
            if is_worth_fixing:
                self.last_failure = run

    def note_fixing(self, number: int) -> None:
        """If this cell gets no answer, the next `%fix` still means the error before it."""
        self._fixing = number

    def continue_from(self, earlier: "CellLog") -> None:
        """The extension has been loaded again. What was withheld must stay so."""
        self.runs += earlier.runs
        self.shared += earlier.shared
        self._latest = earlier._latest  # noqa: SLF001 - our own class
        self._failures, self.last_failure = earlier._failures, earlier.last_failure  # noqa: SLF001 - our own class
        self.withheld.take_over(earlier.withheld)

    def begin_again(self, number: int) -> None:
        """The notebook is being run from the top, so what ran before this cell no longer counts."""
        self.told, self.last_failure = number - 1, None
        self._failures.clear()

    def tell_again(self, after: int) -> None:
        """The message that carried the later cells was not answered, or has been undone."""
        self.told = min(self.told, after)

    def go_back(self, told: int, number: int) -> None:
        """The cell with this number has rewound, to when Claude had heard of the cells up to `told`."""
        self.told = told
        if (start := self.starts.get(number)) is not None:
            start.told = min(start.told, told)

    # Reading

    @property
    def latest_begun(self) -> int:
        return next(reversed(self.starts), 0)

    def failure_of(self, cell_id: str) -> CellRun | None:
        """The last run of that cell, if it failed."""
        return self._failures.get(cell_id)

    def error_of(self, cell_id: str) -> str:
        return run.error if (run := self.failure_of(cell_id)) and run.is_shared else ""

    def is_claudes_run(self, cell_id: str) -> bool:
        """Whether the cell's last run was."""
        return cell_id in self._latest and self._latest[cell_id].by_claude

    def described(self, cell: NotebookCell, python_in: Callable[[str], str | None]) -> NotebookCell:
        """With its state in this kernel. The number and the outputs in the notebook may be from an earlier one."""
        if cell.type != "code" or not (text := without_header(cell.source)):
            return cell
        if python_in(cell.source) is None:
            return replace(cell, type="message")
        if cell.is_busy:
            state = "running or queued"
        elif (run := self._latest.get(cell.id) or self._latest.get(text)) is None:
            state = "not run in this kernel"
        elif without_header(run.text) != text:
            state = "failed, and edited since" if run.error else "edited since it ran"
        else:
            state = "failed" if run.error else "has run"
        return replace(cell, state=state)

    def untold(self) -> list[CellRun]:
        return list(itertools.takewhile(lambda run: run.number > self.told, reversed(self.shared)))[::-1]


def without_set_up(source: str) -> str:
    """Claude is not told of the magics that set Turnwise and the environment up."""
    return _SET_UP.sub("", source.replace("\r\n", "\n")).strip()


def without_header(source: str) -> str:
    """A cell's text, the same with or without its `%%python`."""
    return re.sub(r"\A\s*%%py\w*", "", source).replace("\r\n", "\n").strip()


def source_digest(source: str) -> str:
    """The same for a cell as the notebook has it and as it ran."""
    lines = without_set_up(re.sub(r"\A\s*%%py\w*", "", source)).splitlines()
    return short_digest(mask("\n".join(line.rstrip() for line in lines if line.strip())))


def bindings(source: str) -> dict[str, str]:
    """For each variable that the code sets, a digest of the statements that do so."""
    try:
        tree = parse_cell(source)
    except (SyntaxError, ValueError, RecursionError):
        return {ANYTHING: short_digest(source)}
    bound: dict[str, str] = {}
    for statement in tree.body:
        if names := changes_in(statement):
            text = ast.unparse(statement)
            bound |= {name: short_digest(bound.get(name), text) for name in sorted(names)}
    return bound


def note(cells: Sequence[CellRun]) -> str:
    """What a message says of the cells that ran since the last one."""
    if not cells:
        return ""
    parts = [f"({count(len(cells) - NOTED_CELLS, 'earlier cell')} left out)"] if len(cells) > NOTED_CELLS else []
    for cell in cells[-NOTED_CELLS:]:
        raised = f"\nraised {cell.error}" if cell.error else ""
        parts.append(f"[{cell.number}]\n{cut_middle(mask(cell.source), NOTED_CHARACTERS)}{left_out(cell)}{raised}")
    body = "\n\n".join(parts)
    return f"<notebook-activity>\nSince the last message, the user ran these cells.\n\n{body}\n</notebook-activity>"


def left_out(cell: CellRun) -> str:
    """A line that says what `without_set_up` took, if anything."""
    lines = len(_SET_UP.findall(cell.text)) - len(_SET_UP.findall(cell.source))
    return f"\n({count(lines, 'line')} of set-up left out, such as %config or %env)" if lines else ""


def with_outputs(cell: CellRun, texts: Iterable[str]) -> str:
    outputs = cut_middle(uncoloured("\n".join(filter(None, [*texts, cell.traceback]))), _MAX_OUTPUT_CHARACTERS)
    source, shown = (cut_middle(mask(text), 3000) for text in (cell.source, outputs))  # a cut could split a secret
    return f"[{cell.number}]\n{source}\noutput:\n{shown or '(none)'}"


def format_error(error: BaseException) -> str:
    """A traceback without the frames that only run the user's code."""
    if isinstance(error, TurnwiseError):  # the user sees none either
        return cut_middle(f"{type(error).__name__}: {error}", 6000)
    report = traceback.TracebackException.from_exception(error)
    runners = re.compile(r"[/\\](?:IPython[/\\]core|turnwise|asyncio)[/\\]|nest_asyncio")
    while report.stack and runners.search(report.stack[0].filename):
        del report.stack[0]
    return cut_middle("".join(report.format()), 6000)
