"""Making a message or a command ready to send: finding what its `@` mentions mean."""

import os
from collections.abc import Sequence
from pathlib import Path

from turnwise._cell.cell import Cell
from turnwise._cell.outgoing import Attachment, MentionedFile, Outgoing
from turnwise._driver import mentions as file_mentions
from turnwise._driver.effects import Kind
from turnwise._errors import TurnwiseError
from turnwise._jupyter.interrupts import Interrupts
from turnwise._jupyter.shell import Shell
from turnwise._namespace import mentions
from turnwise._namespace.cell_log import CellLog
from turnwise._namespace.describe import describe
from turnwise._notebook.vocabulary import Vocabulary
from turnwise._secrets import mask
from turnwise._session import commands
from turnwise._session.conversation import Conversation
from turnwise._session.reply import check_text


class Composer:
    """Called from a cell."""

    def __init__(
        self, conversation: Conversation, shell: Shell, interrupts: Interrupts, log: CellLog, vocabulary: Vocabulary
    ) -> None:
        self._conversation, self._shell, self._interrupts = conversation, shell, interrupts
        self._log, self._vocabulary = log, vocabulary

    def message(self, text: str, *, attach: bool = True) -> Outgoing:
        check_text(text)
        message, folders = Outgoing(Kind.MESSAGE, text, mentions=None if attach else ()), self._folders()
        if len(folders) > 1:
            here, clis = folders
            message.notes.append(f"The notebook's Python now works in {here}. Your own tools start in {clis}.")
        if attach and "@" in text:
            message.attachments, message.folders = self._variables(text), folders
            found = [(it, _locate(it.path, folders)) for it in file_mentions.find(text)]
            files = {path: MentionedFile(text[it.start : it.end], path) for it, path in reversed(found) if path}
            message.files = list(reversed(files.values()))
            if len(folders) > 1:  # the CLI would look in its own folder
                message.mentions = [f'@"{path}{it.lines}"' if path else text[it.start : it.end] for it, path in found]
        return message

    def about_last_failure(self, hint: str) -> Outgoing:
        if (cell := self._log.last_failure) is None:
            raise TurnwiseError("No Python cell has failed, so there is nothing to fix.")
        message = self.message(f"The attached cell failed. Say why, and fix it.\n\n{hint}".strip())
        text, identity = mask(f"{cell.source}\n\n{cell.traceback}"), f"{cell.source}\n{cell.error}"
        failure = Attachment(f"cell [{cell.number}] and its traceback", text, identity=identity)
        message.attachments = [failure, *message.attachments]
        return message

    async def command(self, cell: Cell, name: str, arguments: str) -> Outgoing:
        conversation = self._conversation
        if not conversation.commands:
            conversation.start()
            await cell.until(lambda: not conversation.starting())
            conversation.check_started()
        others = [*self._vocabulary.magics, *self._vocabulary.names().ipython_lines]
        text = commands.submission(conversation.commands, name, arguments, others).text
        if len(folders := self._folders()) > 1:  # a command is one block, so its mentions are changed where they stand
            for it in reversed(list(file_mentions.find(text))):
                if (path := _locate(it.path, folders[:1])) is not None:
                    text = f'{text[: it.start]}@"{path}{it.lines}"{text[it.end :]}'
        return Outgoing(Kind.COMMAND, text, folders=folders)

    def _variables(self, text: str) -> list[Attachment]:
        namespace = self._shell.variables()
        with self._interrupts.raising():  # describing runs the user's own code
            described = [(name, describe(name, namespace[name])) for name in mentions.variables(text, namespace)]
        return [Attachment(f"@{name}", description.text, description.image) for name, description in described]

    def _folders(self) -> Sequence[Path]:
        return search_path(self._conversation.folder)


def search_path(clis: Path) -> Sequence[Path]:
    """Where the user means a relative path to be: where their Python works, or else the CLI's folder."""
    try:
        return list(dict.fromkeys([Path.cwd(), clis]))
    except OSError:  # it has been deleted
        return [clis]


def _locate(path: str, folders: Sequence[Path]) -> Path | None:
    places = (os.path.normpath(folder / os.path.expanduser(path)) for folder in folders if path)  # noqa: PTH111
    return next((Path(place) for place in places if os.path.exists(place)), None)  # noqa: PTH110 - these never raise
