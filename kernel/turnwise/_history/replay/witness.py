"""Taking down what Claude sees, as facts. The same methods say later what it would see now."""

import re
import unicodedata
from collections.abc import Callable, Container, Iterable, Sequence
from pathlib import Path

from turnwise._cell.outgoing import Attachment, Outgoing
from turnwise._cli import project
from turnwise._cli.options import Options
from turnwise._driver import fields
from turnwise._driver.events import Json, ToolCall
from turnwise._errors import TurnwiseError
from turnwise._history.replay import files
from turnwise._history.replay.python_cells import source_digest, told_cell
from turnwise._history.replay.turn import About, Fact, ToldCell, short_digest
from turnwise._jupyter.shell import Shell
from turnwise._namespace.cell_log import CellLog, PythonCell
from turnwise._namespace.describe import Description, describe, summary
from turnwise._namespace.digest import Undigestable, digest
from turnwise._namespace.glimpse import is_hidden, library
from turnwise._namespace.notebook_cells import MAX_IMAGES, NotebookCell
from turnwise._namespace.outputs.reader import Reader
from turnwise._page.document import Document
from turnwise._secrets import mask
from turnwise._session.conversation import Conversation
from turnwise._session.tool_names import EDITS, short_name
from turnwise._session.tools import ToolOutput, ToolUse
from turnwise._tools.output_history import OutputHistory
from turnwise._tools.read_cells import MAX_FROM_HISTORY

# Only what Python, IPython and tqdm write themselves. Any other number could be a result.
_VOLATILE = re.compile(
    r"(?<= at )0x[0-9a-fA-F]+(?=[>,; ])|(?<=<Claude's code )\d+|[^\s\"]{0,200}ipykernel_\d+[/\\]\d+\.py"
    r"|^(?:CPU times: (?:user|total)|Wall time: [\d.]+ ?\w+).*|^.{1,40} per loop \(mean ± std\. dev\..*"
    r"|\[[\d:]+(?:<[\d:?]+)?, +[\d.?]+ ?\w*/\w+\]",
    re.MULTILINE,
)
_DRAWN = ("matplotlib", "mpl_toolkits", "seaborn")  # whose objects hold caches, and the whole session's state


class Witness:
    """Variables and cells are looked at on a cell's thread. Files and rules may be on any."""

    def __init__(
        self,
        conversation: Conversation,
        shell: Shell,
        log: CellLog,
        history: OutputHistory,
        document: Document,
        python_in: Callable[[str], str | None],
    ) -> None:
        self.folder, self._env = conversation.folder, conversation.env
        self._conversation, self._shell, self._log, self._document = conversation, shell, log, document
        self._history, self._python_in = history, python_in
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
                ran = {id: it for id, it in (self.cells() or {}).items() if id in ids}
                return [_sources(About.CELLS, ran), Fact(About.OTHER, "the cells that Claude ran")]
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

    def outputs(self, sources: Container[str]) -> dict[str, str]:
        """A digest of what each of these cells showed when it last ran, if it has in this kernel."""
        latest = {source_digest(cell.source): cell for cell in self._log.cells}
        return {it: _shown(self._history.outputs(run.number), run.error) for it, run in latest.items() if it in sources}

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
        cells = (opened := self._open_cells()) or self._saved_cells() or {}
        if ids:
            chosen = {id: cells[id] for id in ids if id in cells}
            outputs = {source_digest(it.source): it.outputs for it in chosen.values()}
            shown = self.outputs(outputs)
            left_over = {source: _shown(it) for source, it in outputs.items() if it and source not in shown}
            return [_sources(About.CELLS, chosen), Fact(About.OUTPUTS, parts=shown | left_over)]
        last = arguments.get("last")
        history = [it for it in self._log.cells if not isinstance(last, int) or it.number <= last][-MAX_FROM_HISTORY:]
        facts = []
        if not isinstance(last, int):
            listed = {id: it for id, it in cells.items() if it.source.strip() and id != asking_cell}
            facts.append(_sources(About.OUTLINE, listed))
        if isinstance(last, int) or not opened:
            facts.append(Fact(About.OUTPUTS, parts=self.outputs({source_digest(it.source) for it in history})))
        return facts

    def _open_cells(self) -> dict[str, NotebookCell] | None:
        try:
            return self._document.read().cells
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


def steady(output: str) -> str:
    """Without what differs from one run to the next."""
    return _VOLATILE.sub("~", output)


def _shown(outputs: Iterable[Json], error: str = "") -> str:
    read = Reader(MAX_IMAGES)
    text = steady(mask(read.outputs(outputs) + error))
    return short_digest(text.strip(), [image.base64 for image in read.images])


def _sources(about: About, cells: dict[str, NotebookCell]) -> Fact:
    return Fact(about, parts={id: source_digest(cell.source) for id, cell in cells.items()})


def _attached(attachment: Attachment) -> Fact:
    if isinstance(cell := attachment.value, PythonCell):
        seen = short_digest(source_digest(cell.source), steady(mask(cell.error)))
        return Fact(About.ATTACHMENT, "the failed cell", seen)
    return _value(About.ATTACHMENT, attachment.title, attachment.value, lambda: attachment)


def _value(about: About, name: str, value: object, shown: Callable[[], Attachment | Description]) -> Fact:
    """Where the whole value cannot or must not be digested, what Claude was shown of it is."""
    unchecked = ""
    if not (is_hidden(name.removeprefix("@"), value) or library(value) in _DRAWN):
        try:
            return Fact(about, name, digest(value))
        except Undigestable as reason:
            unchecked = str(reason)
    it = shown()
    return Fact(about, name, short_digest(steady(it.text), it.image and it.image.base64), unchecked=unchecked)
