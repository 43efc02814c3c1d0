"""Tab and Shift-Tab."""

import itertools
import os
import re
from collections.abc import Iterator

from turnwise._cli.options import EFFORTS
from turnwise._driver.events import Json
from turnwise._jupyter.shell import Shell
from turnwise._namespace import members
from turnwise._notebook.composer import search_path
from turnwise._notebook.reading import Python, read
from turnwise._notebook.vocabulary import Vocabulary
from turnwise._session import commands
from turnwise._session.conversation import Conversation
from turnwise._text import one_line, printable

_MAX_MATCHES = 200
_UNBROKEN = str.maketrans(" -/", "\u00a0\u2011\u2215")
_PYTHON_HEADER = re.compile(r"\s*%%py(?:thon)?[ \t]*\r?\n", re.IGNORECASE)
_NAME = re.compile(r"[ \t]*(%%|%|/)([\w:.-]*)")
_ARGUMENT = re.compile(r"[ \t]*(?:%%|%|/)([\w:.-]+) +(\S*)")
_MENTION = re.compile(r'(?<![A-Za-z0-9_.])@([^\s@"]*)$')


class NotebookCompleter:
    """`complete` and `inspect` return a reply for the kernel, or None where the text is Python's."""

    def __init__(self, conversation: Conversation, vocabulary: Vocabulary, shell: Shell) -> None:
        self._conversation, self._vocabulary, self._shell = conversation, vocabulary, shell

    def python_starts_at(self, code: str) -> int:
        header = _PYTHON_HEADER.match(code) if self._vocabulary.prose else None
        return header.end() if header else 0

    def complete(self, code: str, cursor: int) -> Json | None:
        line = code[:cursor].rpartition("\n")[2]
        in_prose = self._vocabulary.prose and not self.python_starts_at(code)
        if (name := _NAME.fullmatch(line)) and (in_prose or name[1] == "/" or len(code.split()) == 1):
            typed, matches = name[1] + name[2], self._names(name[1], name[2].lower())
        elif not (self._is_ours(code) or line.lstrip().startswith("%ask ")):
            return None
        elif mention := _MENTION.search(line):
            typed, matches = mention[0], self._mentions(mention[1])
        elif argument := _ARGUMENT.fullmatch(line):
            typed = argument[2]
            matches = ((it, "") for it in self._choices(argument[1].lower()) if it.lower().startswith(typed.lower()))
        else:
            typed, matches = "", iter(())
        found, start = dict(itertools.islice(matches, _MAX_MATCHES)), cursor - len(typed)
        # JupyterLab shows a match's type beside it, and nothing else, so the description goes there. It must not wrap.
        types = [
            {"start": start, "end": cursor, "text": text, "type": about.translate(_UNBROKEN), "signature": ""}
            for text, about in found.items()
        ]
        metadata = {"_jupyter_types_experimental": types}
        return {
            "status": "ok",
            "matches": list(found),
            "cursor_start": start,
            "cursor_end": cursor,
            "metadata": metadata,
        }

    def inspect(self, code: str, cursor: int) -> Json | None:
        if not self._is_ours(code):
            return None
        line = code[code.rfind("\n", 0, cursor) + 1 :].partition("\n")[0]
        name, text = found[2].lower() if (found := _NAME.match(line)) else "", ""
        if magic := self._vocabulary.magics.get(name):
            text = f"{magic.usage}\n\n{magic.help}"
        elif command := self._conversation.commands.get(name):
            aliases = f"\n\nAlso: {', '.join('/' + alias for alias in command.aliases)}" if command.aliases else ""
            text = f"/{command.name} {command.hint}\n\n{command.description}{aliases}"
        else:
            text = commands.TERMINAL_ONLY.get(name, "")
        return {
            "status": "ok",
            "found": bool(text),
            "data": {"text/plain": printable(text)} if text else {},
            "metadata": {},
        }

    def _is_ours(self, code: str) -> bool:
        return not isinstance(read(code, self._vocabulary.names(), prose=self._vocabulary.prose), Python)

    def _names(self, sigil: str, prefix: str) -> Iterator[tuple[str, str]]:
        names = self._vocabulary.names()
        ipythons = {"%": names.ipython_lines, "%%": names.ipython_cells, "/": ()}[sigil]
        described = {name: it.description for name, it in self._conversation.commands.items()}
        described |= dict.fromkeys(ipythons, "magic")
        described |= {name: magic.help for name, magic in self._vocabulary.magics.items()}
        if sigil == "%%" and self._vocabulary.prose:
            described |= dict.fromkeys(("python", "py"), "Python, in this kernel's namespace")
        return ((sigil + name, one_line(described[name], 48)) for name in sorted(described) if name.startswith(prefix))

    def _choices(self, name: str) -> tuple[str, ...]:
        facts = self._conversation.status().facts
        if magic := self._vocabulary.magics.get(name):
            return magic.choices
        if name in ("model", "effort"):
            return facts.models if name == "model" else EFFORTS
        command = facts.commands.get(name)
        listed = re.match(r"[\[<]([\w-]+(?:\|[\w-]+)+)", command.hint) if command else None
        return tuple(listed[1].split("|")) if listed else ()

    def _mentions(self, prefix: str) -> Iterator[tuple[str, str]]:
        variables, (owner, dot, part) = self._shell.variables(), prefix.partition(".")
        for name, value in sorted(variables.items()):
            if name.startswith(prefix) and not issubclass(type(value), type(os)):
                yield f"@{name}", type(value).__name__
        for name in members.names(variables[owner]) if dot and owner in variables else ():
            if name.lower().startswith(part.lower()):
                yield f"@{owner}.{name}" if name.isidentifier() else f'@{owner}["{name}"]', f"in {owner}"
        parent, slash, start = prefix.rpartition("/")
        try:
            entries = sorted(
                os.scandir(search_path(self._conversation.folder)[0] / (parent + slash)), key=lambda entry: entry.name
            )
        except (OSError, ValueError):
            return
        for entry in entries:
            if entry.name.lower().startswith(start.lower()) and (start or not entry.name.startswith(".")):
                path = parent + slash + entry.name + ("/" if entry.is_dir() else "")
                yield f'@"{path}"' if " " in path else f"@{path}", "folder" if entry.is_dir() else "file"
