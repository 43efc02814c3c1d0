"""A message or a command with everything that goes along with it, ready to be sent or looked up in a recording."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct

from turnwise._driver.effects import Kind
from turnwise._driver.events import Image
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._record.cell_run import NOTED_CELLS, NOTED_CHARACTERS, CellRun, note
from turnwise._secrets import mask


class Attachment(Struct, frozen=True):
    """A variable's description, or a failed cell."""

    title: str
    text: str
    image: Image | None = None
    value: object = None  # the whole of what is described, which is what replay compares


class MentionedFile(Struct, frozen=True):
    """A file or a folder that the CLI is asked to attach."""

    typed: str
    path: Path


class Place(Struct, frozen=True):
    """Where the user is, for a message that is in no cell."""

    cell_id: str | None  # the active one


class Outgoing(Struct):
    """Built on the cell's thread, and not changed once it is submitted."""

    kind: Kind
    text: str
    attachments: Sequence[Attachment] = ()
    files: Sequence[MentionedFile] = ()
    mentions: Sequence[str] | None = None  # for the CLI to expand in place of those in the text
    sent_as: str = ""  # a command's text, with its paths made absolute
    cells: Sequence[CellRun] = ()  # run since the last message
    place: Place | None = None
    nearby: Sequence[NotebookCell] = ()  # that its notes show
    notes: list[str] = []  # about the notebook, for Claude
    warnings: list[str] = []  # about its mentions, for the user
    format: Sequence[str] = ()  # what the answer must look like
    fits: Callable[[str], bool] = lambda _: True  # whether an answer looks like that
    alone: bool = False
    out: str | None = None  # the name to bind its answer to

    def cells_given_whole(self) -> list[CellRun]:
        noted = (it for it in self.cells[-NOTED_CELLS:] if len(it.source) <= NOTED_CHARACTERS)
        return [*noted, *(it.value for it in self.attachments if isinstance(it.value, CellRun))]

    def context(self) -> list[str | Image]:
        """All that goes along with the user's own words, masked. The format is the user's own too."""
        notes = (f"<notebook-activity>\n{it}\n</notebook-activity>" for it in self.notes)
        blocks: list[str | Image | None] = [*notes, note(self.cells)]
        for attachment in self.attachments:
            blocks += [f'<attachment name="{attachment.title}">\n{attachment.text}\n</attachment>', attachment.image]
        return [*(mask(it) if isinstance(it, str) else it for it in filter(None, blocks)), *self.format]
