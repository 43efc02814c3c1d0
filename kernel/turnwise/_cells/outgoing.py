"""A message or a command with everything that goes along with it, ready to be sent or looked up in a recording."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from turnwise._driver.effects import Kind, Submission
from turnwise._driver.events import Image
from turnwise._history.fingerprint import fingerprint
from turnwise._namespace import cell_log, mentions
from turnwise._namespace.cell_log import PythonCell
from turnwise._namespace.describe import describe
from turnwise._secrets import mask


@dataclass(frozen=True)
class Attachment:
    title: str
    text: str
    image: Image | None = None
    identity: str | None = None  # what replay compares, where the text varies from run to run


@dataclass
class Outgoing:
    kind: Kind
    text: str
    attachments: Sequence[Attachment] = ()
    cells: Sequence[PythonCell] = ()  # run since the last message
    format: Sequence[str] = ()  # what the answer must look like
    alone: bool = False
    on_answer: list[Callable[[str], None]] = field(default_factory=list)

    @classmethod
    def command(cls, submission: Submission) -> "Outgoing":
        return cls(Kind.COMMAND, submission.text)

    def context(self) -> list[str | Image]:
        blocks: list[str | Image | None] = [cell_log.note(list(self.cells))]
        for attachment in self.attachments:
            blocks += [f'<attachment name="{attachment.title}">\n{attachment.text}\n</attachment>', attachment.image]
        return [*filter(None, blocks), *self.format]

    def fingerprint(self, folder: Path) -> str:
        """A cell that was run twice, or failed and was mended, must match the same notebook run from the top."""
        newest = {cell.id or cell.source: cell for cell in self.cells}
        sources = [cell.source for cell in newest.values() if not cell.error]
        attached = [part for it in self.attachments for part in (it.identity or it.text, it.image) if part]
        files = [folder / path for path in mentions.paths(self.text)]
        return fingerprint([self.kind.value, self.text, *sources], [*attached, *self.format], files)


def attach_variables(text: str, variables: Callable[[], dict[str, Any]]) -> list[Attachment]:
    namespace = variables() if "@" in text else {}
    described = ((name, describe(name, namespace[name])) for name in mentions.variables(text, namespace))
    return [Attachment(f"@{name}", description.text, description.image) for name, description in described]


def attach_failure(cell: PythonCell) -> Attachment:
    text = mask(f"{cell.source}\n\n{cell.traceback}")
    return Attachment(f"cell [{cell.number}] and its traceback", text, identity=f"{cell.source}\n{cell.error}")
