"""Making a message or a command ready to send: finding what its `@` mentions mean."""

import re
from collections.abc import Sequence
from pathlib import Path

from turnwise._cell.cell import Cell
from turnwise._driver import mentions as file_mentions
from turnwise._driver.effects import Kind
from turnwise._errors import TurnwiseError
from turnwise._jupyter.interrupts import Interrupts
from turnwise._jupyter.shell import Shell
from turnwise._namespace.describe import describe
from turnwise._namespace.notebook_cells import short_id
from turnwise._namespace.secret_search import SecretSearch
from turnwise._notebook.vocabulary import Vocabulary
from turnwise._page.uploads import Uploads
from turnwise._record.cell_run import CellLog, CellRun, left_out
from turnwise._record.outgoing import Attachment, MentionedFile, Outgoing
from turnwise._secrets import mask
from turnwise._session import commands, mentioned_files
from turnwise._session.conversation import Conversation
from turnwise._session.reply import check_text
from turnwise._text import cut_middle
from turnwise._tools.known_sources import KnownSources

_NOT_A_FILE = re.compile(r":|^agent-| \(agent\)$")  # a server's resource, or a subagent
_MAX_CELL_CHARACTERS = 20_000
_Found = list[tuple[file_mentions.Mention, Path | None]]


class Composer:
    """Called from a cell."""

    def __init__(
        self,
        conversation: Conversation,
        shell: Shell,
        interrupts: Interrupts,
        log: CellLog,
        vocabulary: Vocabulary,
        secrets: SecretSearch,
        uploads: Uploads,
        known: KnownSources,
    ) -> None:
        self._conversation, self._shell, self._interrupts, self._known = conversation, shell, interrupts, known
        self._log, self._vocabulary, self._secrets, self._uploads = log, vocabulary, secrets, uploads

    def message(self, text: str, *, attach: bool | None = True) -> Outgoing:
        """`attach` is as for `turnwise.ask`."""
        check_text(text)
        cell = self._shell.running_cell
        self._secrets.catch_up(is_python_running=cell is None or self._vocabulary.has_python(cell[1]))
        message, folders = Outgoing(Kind.MESSAGE, text, mentions=() if attach is False else None), self._folders()
        if len(folders) > 1:
            message.notes.append("The notebook's Python now works in {}. Your own tools start in {}.".format(*folders))
        if attach is not False and "@" in text:
            with self._interrupts.raising():
                self._uploads.wait_for_those_in(text)
            self._attach_variables(message, folders)
            found = _mentioned(text, folders)
            outside = dict.fromkeys(it for it, _ in found if attach is None and mentioned_files.is_outside(it, folders))
            message.warnings += mentioned_files.left_out(outside, folders)
            found = [(it, path) for it, path in found if it not in outside]
            message.files = _files(text, found)
            if found or outside:  # the CLI would look in its shell's folder, which Claude may have changed too
                others = [text[it.start : it.end] for it, path in found if not path and _NOT_A_FILE.search(it.path)]
                message.mentions = [*(_absolute(it, path) for it, path in found if path), *others]
        return message

    def failure(self, cell_id: str | None) -> CellRun | None:
        """That cell's, or else the last one."""
        return self._log.failure_of(cell_id) if cell_id else self._log.last_failure

    def about_failure(self, cell_id: str | None, hint: str) -> Outgoing:
        self._log.note_fixing(self._shell.cell_number)
        if (cell := self.failure(cell_id)) is None:
            if cell_id:
                raise TurnwiseError("The cell that this is to fix has not failed in this kernel. Run it first.")
            raise TurnwiseError("No Python cell has failed, so there is nothing to fix.")
        if not cell.is_shared:
            raise TurnwiseError(
                "The cell that failed ran while share_cells was off, so it was not sent. To fix it, set "
                "%config Turnwise.share_cells = True and run it again."
            )
        message = self.message(f"The attached cell failed. Say why, and fix it.\n\n{hint}".strip())
        source = cut_middle(mask(cell.source or cell.text.strip()), _MAX_CELL_CHARACTERS)
        text = f"{source}{left_out(cell)}\n\n{mask(cell.traceback)}"
        failure = Attachment(
            f"{'the cell' if cell.by_claude or not cell.number else f'cell [{cell.number}]'} and its traceback",
            text,
            value=cell,
        )
        message.attachments = [failure, *message.attachments]
        if cell.id and (left_out(cell) or len(cell.source) > _MAX_CELL_CHARACTERS):
            message.notes.append(f"The attached cell has the id {short_id(cell.id)}. It is not whole, so use a patch.")
        elif cell.id:
            message.notes.append(f"The attached cell has the id {short_id(cell.id)}. You need not read it to edit it.")
            self._known.note(cell.id, cell.text)
        return message

    async def command(self, cell: Cell, name: str, arguments: str) -> Outgoing:
        conversation = self._conversation
        if not conversation.commands:
            conversation.start()
            await cell.until(lambda: not conversation.starting())
            conversation.check_started()
        others = [*self._vocabulary.magics, *self._vocabulary.names().ipython_lines]
        typed = text = commands.submission(conversation.commands, name, arguments, others).text
        found = _mentioned(text, self._folders())
        files = _files(text, found)
        for it, path in reversed(found):  # a command is one block, so its mentions are changed where they stand
            text = text[: it.start] + _absolute(it, path) + text[it.end :] if path else text
        return Outgoing(Kind.COMMAND, typed, files=files, sent_as=text)

    def _attach_variables(self, message: Outgoing, folders: Sequence[Path]) -> None:
        from turnwise._namespace import mentions  # slow to import

        def is_file(path: str) -> bool:
            return mentioned_files.locate(path, folders) is not None

        with self._interrupts.raising():  # describing runs the user's own code
            found = mentions.variables(message.text, self._shell.variables(), is_file)
            described = {name: describe(name, value) for name, value in found.values.items()}
        message.attachments = [
            Attachment(f"@{name}", it.text, it.image, found.values[name]) for name, it in described.items()
        ]
        message.warnings += found.problems
        message.warnings += (f"@{name}: {it.problem}" for name, it in described.items() if it.problem)
        message.notes += found.problems

    def _folders(self) -> Sequence[Path]:
        return search_path(self._conversation.folder)


def search_path(cli_folder: Path) -> Sequence[Path]:
    """Where the user means a relative path to be: where their Python works, or else the CLI's folder."""
    try:
        return list(dict.fromkeys([Path.cwd(), cli_folder]))
    except OSError:  # it has been deleted
        return [cli_folder]


def _mentioned(text: str, folders: Sequence[Path]) -> _Found:
    return [(mention, mentioned_files.locate(mention.path, folders)) for mention in file_mentions.find(text)]


def _files(text: str, found: _Found) -> list[MentionedFile]:
    files: dict[Path, MentionedFile] = {}
    for mention, path in found:
        if path is not None:
            files.setdefault(path, MentionedFile(text[mention.start : mention.end], path))
    return list(files.values())


def _absolute(mention: file_mentions.Mention, path: Path) -> str:
    return f'@"{path}{mention.lines}"'
