"""Taking down what Claude sees, as facts. The same methods say later what it would see now."""

import unicodedata
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

from turnwise._cell.outgoing import Attachment, Outgoing
from turnwise._cli import project
from turnwise._cli.options import Options
from turnwise._driver import fields
from turnwise._driver.events import Json, ToolCall
from turnwise._errors import TurnwiseError
from turnwise._history.replay import files
from turnwise._history.replay.cell_outputs import CellOutputs, key_of, source_of
from turnwise._history.replay.python_cells import source_digest, told_cell
from turnwise._history.replay.steady import steady
from turnwise._history.replay.turn import About, Fact, ToldCell, short_digest
from turnwise._jupyter.shell import Shell
from turnwise._namespace.cell_log import CellLog, PythonCell, without_set_up
from turnwise._namespace.describe import Description, describe, summary
from turnwise._namespace.digest import Undigestable, digest
from turnwise._namespace.glimpse import is_hidden, library
from turnwise._namespace.libraries import is_a
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._page.document import Document
from turnwise._secrets import mask
from turnwise._session.conversation import Conversation
from turnwise._session.tool_names import EDITS, short_name
from turnwise._session.tools import ToolOutput, ToolUse
from turnwise._tools.read_cells import MAX_FROM_HISTORY

_DRAWN = ("matplotlib", "mpl_toolkits", "seaborn")  # whose objects hold caches, and the whole session's state


class Witness:
    """Variables and cells are looked at on a cell's thread. Files and rules may be on any."""

    def __init__(
        self,
        conversation: Conversation,
        shell: Shell,
        log: CellLog,
        outputs: CellOutputs,
        document: Document,
        python_in: Callable[[str], str | None],
    ) -> None:
        self.folder, self._env = conversation.folder, conversation.env
        self._conversation, self._shell, self._log, self._document = conversation, shell, log, document
        self._outputs, self._python_in = outputs, python_in
        self._project = project.Project.read(self.folder, self._env)

    def of_message(self, outgoing: Outgoing, options: Options) -> list[Fact]:
        settings = {
            "the model": options.model or self._env.get("ANTHROPIC_MODEL") or self._project.shared_setting("model"),
            "the effort": options.effort,
            "append_system_prompt": options.append_system_prompt,
            "cli_args": options.cli_args,
            "plan mode": options.permission_mode == "plan",
            **{self.label(path): files.digest(path) for path in self._project.shared_instructions()},
        }
        return [
            *(Fact(About.SETTING, name, short_digest(value)) for name, value in settings.items() if value),
            *map(_attached, outgoing.attachments),
            *(self.file(it.path) for it in outgoing.files),
        ]

    def of_tool(self, use: ToolUse, output: ToolOutput, asking_cell: str | None) -> list[Fact]:
        """For one of our own, straight after it ran."""
        ids = fields.strings(use.arguments, "ids")
        match use.name:
            case "run_python":
                return [python_output(output)]
            case "describe_variable":
                return [self.variable(fields.text(use.arguments, "name").strip())]
            case "list_variables":
                return [self.variables()]
            case "read_cells" if not output.is_error:
                return self._read(ids, use.arguments, asking_cell)
            case "run_cells":
                return self._ran(ids, has_failed=output.is_error)
        return []

    def cells_run(self, use: ToolUse) -> list[ToldCell]:
        if use.name != "run_cells":
            return []
        cells = self.cells() or {}
        sources = {id: self._python_in(cells[id].source) for id in fields.strings(use.arguments, "ids") if id in cells}
        return [told_cell(PythonCell(0, id, source), id) for id, source in sources.items() if source]

    def file(self, path: Path) -> Fact:
        return Fact(About.FILE, self.label(path), files.digest(path))

    def label(self, path: Path) -> str:
        return files.label(path, self.folder)

    def variable(self, name: str) -> Fact:
        if name not in (variables := self._shell.variables()):
            return Fact(About.VARIABLE, name, files.ABSENT)
        return _value(About.VARIABLE, name, variables[name], lambda: describe(name, variables[name]))

    def variables(self) -> Fact:
        lines = {name: summary(name, value) for name, value in self._shell.variables().items()}
        return Fact(About.VARIABLES, parts={name: short_digest(steady(line)) for name, line in lines.items()})

    def cells(self) -> dict[str, NotebookCell] | None:
        return self._open_cells() or self._saved_cells()

    def has_run(self, source: str) -> bool:
        return any(source_digest(it.source) == source for it in self._log.cells)

    def outputs(self, keys: Collection[str]) -> dict[str, str]:
        """A digest of what each of these cells showed when it last ran, if it has in this kernel."""
        return self._outputs.digests(keys, self.cells() or {})

    def newest_output(self, keys: Collection[str], number: int) -> dict[str, str]:
        """The same, if the cell with this number, which has just ended, is one of them."""
        is_one = bool(self._log.cells) and source_digest(self._log.cells[-1].source) in map(source_of, keys)
        return self._outputs.digests(keys, self.cells() or {}, since=number) if is_one else {}

    def yet_to_run(self, keys: Collection[str]) -> list[str]:
        return self._outputs.yet_to_run(keys, self.cells() or {})

    def rules(self, call: ToolCall) -> Fact:
        """Its parts say of each rule or mode whether it allows the call."""
        options = self._conversation.options
        rules = [*self._project.rules(), *(("allow", rule) for rule in options.allowed_tools)]
        names = call.name, short_name(call.name)
        bearing = [it for it in rules if any(project.could_cover(it[1], name, call.input) for name in names)]
        if (mode := options.permission_mode) in ("plan", "dontAsk"):
            bearing.append(("deny", mode))
        elif mode in ("auto", "bypassPermissions") or (mode == "acceptEdits" and call.name in EDITS):
            bearing.append(("allow", mode))
        return Fact(About.RULES, short_name(call.name), parts={short_digest(*rule): rule[0] for rule in bearing})

    def _read(self, ids: Sequence[str], arguments: Json, asking_cell: str | None) -> list[Fact]:
        cells = (opened := self._open_cells(whole=ids)) or self._saved_cells() or {}
        if ids:
            chosen = {id: cells[id] for id in ids if id in cells}
            python = {key_of(it): it for it in chosen.values() if self._is_python(it) and not it.is_busy}
            # A cell that Claude ran has no number, and shows something newer than the user's last run.
            shown = self.outputs([key for key, it in python.items() if it.number or not opened])
            rest = {key: it for key, it in python.items() if it.outputs and key not in shown}
            parts = shown | {key: self._outputs.digest_on_page(it) for key, it in rest.items()}
            return [_sources(About.CELLS, chosen), Fact(About.OUTPUTS, parts=parts)]
        last = arguments.get("last")
        history = [it for it in self._log.cells if not isinstance(last, int) or it.number <= last][-MAX_FROM_HISTORY:]
        facts = []
        if not isinstance(last, int):
            listed = {id: it for id, it in cells.items() if it.source.strip() and id != asking_cell}
            facts.append(_sources(About.OUTLINE, listed))
        if isinstance(last, int) or not opened:
            facts.append(Fact(About.OUTPUTS, parts=self.outputs({source_digest(it.source) for it in history})))
        return facts

    def _ran(self, ids: Sequence[str], *, has_failed: bool) -> list[Fact]:
        if (cells := self._open_cells(whole=ids)) is None:
            return [Fact(About.OTHER, "the cells that Claude ran")]
        named = [cells[id] for id in ids if id in cells]
        first_failure = next((place for place, it in enumerate(named, 1) if self._outputs.error_of(it)), 0)
        ran = filter(self._is_python, named[:first_failure] if has_failed else named)
        parts = {key_of(it): self._outputs.digest_on_page(it) for it in ran}
        return [_sources(About.CELLS, {it.id: it for it in named}), Fact(About.OUTPUTS, parts=parts)]

    def _is_python(self, cell: NotebookCell) -> bool:
        """One that only sets Turnwise up does not count, since it never shows the same twice."""
        return cell.type == "code" and bool(without_set_up(self._python_in(cell.source) or ""))

    def _open_cells(self, whole: Sequence[str] = ()) -> dict[str, NotebookCell] | None:
        try:
            return self._document.read(whole).cells
        except TurnwiseError:
            return None

    def _saved_cells(self) -> dict[str, NotebookCell] | None:
        try:
            return self._document.saved()
        except TurnwiseError:
            return None


def question_digest(outgoing: Outgoing) -> str:
    text = unicodedata.normalize("NFC", outgoing.text).replace("\r\n", "\n").strip()
    return short_digest(outgoing.kind.value, text, outgoing.format)


def python_output(output: ToolOutput) -> Fact:
    pictures = [image.base64 for image in output.images]
    return Fact(About.PYTHON, digest=short_digest(steady(output.text).strip(), pictures, output.is_error))


def _sources(about: About, cells: dict[str, NotebookCell]) -> Fact:
    return Fact(about, parts={id: source_digest(cell.source) for id, cell in cells.items()})


def _attached(attachment: Attachment) -> Fact:
    if isinstance(cell := attachment.value, PythonCell):
        seen = short_digest(source_digest(cell.source), steady(mask(cell.error)))
        return Fact(About.ATTACHMENT, "the failed cell", seen)
    return _value(About.ATTACHMENT, attachment.title, attachment.value, lambda: attachment)


def _value(about: About, name: str, value: Any, shown: Callable[[], Attachment | Description]) -> Fact:
    """Where the whole value cannot or must not be digested, what Claude was shown of it is."""
    if is_a(value, "pandas.io.formats.style", "Styler"):  # which holds a random id, and what it last rendered
        return _value(about, name, (value.data, steady(shown().text)), shown)
    unchecked = ""
    if not (is_hidden(name.removeprefix("@"), value) or library(value) in _DRAWN):
        try:
            return Fact(about, name, digest(value))
        except Undigestable as reason:
            unchecked = str(reason)
    it = shown()
    return Fact(about, name, short_digest(steady(it.text), it.image and it.image.base64), unchecked=unchecked)
