"""A line in the cell for each file that a message mentions.

The CLI attaches the files, and leaves one out in silence if a rule denies it or it is too large. Only its transcript
says which went, so the lines are settled from that once the turn is over.
"""

from collections.abc import Mapping, Sequence

from turnwise._cli import transcripts
from turnwise._cli.transcripts import Attached
from turnwise._driver.effects import Kind
from turnwise._record.outgoing import MentionedFile
from turnwise._session.reply import Reply
from turnwise._views import markup
from turnwise._views.blocks import Line
from turnwise._views.display import CellDisplay

_OUTCOMES = {
    Attached.WHOLE: "Attached {}",
    Attached.START: "Attached only the start of {}, since it is long",
    Attached.NAME: "{} was not attached: Claude was given only its name, and can read it with a tool",
    None: "{} was not attached: a rule denies it, or it is too large or not readable",
}


class AttachedFiles:
    """Made in the cell, and settled on the worker."""

    def __init__(self, files: Sequence[MentionedFile], display: CellDisplay, env: Mapping[str, str]) -> None:
        self._display, self._env = display, env
        self._lines = {file: Line(f"Attaching {file.typed}", detail=str(file.path)) for file in files}

    def show(self) -> None:
        for line in self._lines.values():
            self._display.add(line)

    def show_as_recorded(self) -> None:
        for file in self._lines:
            self._display.add(Line(f"Mentioned {file.typed}, as when recorded", detail=str(file.path)))

    def settle(self, reply: Reply) -> None:
        checkpoint = reply.exchange.checkpoint if reply.exchange else None
        transcript = transcripts.find(checkpoint.session_id, self._env) if checkpoint else None
        attached = transcripts.attached_paths(transcript, reply.submission.uuid) if transcript else None
        with self._display.lock:
            for file, line in self._lines.items():
                if any(it.path == file.path for it in reply.kept_back):
                    is_copied = reply.submission.kind is Kind.MESSAGE
                    line.text = f"Attached a masked copy of {file.typed}" if is_copied else f"Only named {file.typed}"
                elif attached is None:
                    line.text = f"Mentioned {file.typed}. The CLI left no record of whether it was attached"
                else:
                    line.text = _OUTCOMES[extent := attached.get(file.path)].format(file.typed)
                    if extent is not Attached.WHOLE:
                        line.colour = markup.AMBER
                self._display.touch(line)
            self._display.paint()
