"""What a cell's text means. This is a pure function of the text and the names that are known."""

import ast
import difflib
import keyword
import os
import re
import shutil
from collections.abc import Collection
from dataclasses import dataclass, field

from msgspec import Struct

_BLANK = r"(?:[^\S\r\n]|[\ufeff\u200b])"
_CALL = re.compile(rf"{_BLANK}*(%%|%|/)([^\W\d_][\w:.-]*+|_\w++)(?:{_BLANK}+([^\r\n]*))?(?:\r\n?|\n|\Z)")
_SHELL = re.compile(rf"{_BLANK}*!!? ?([\w$.~/{{(\"'][^\r\n]*)(?:\r\n?|\n|\Z)")
_BLANK_LINES = re.compile(rf"(?:{_BLANK}*+(?:\r\n?|\n))*+")
_SHELL_WORDS = ("cd", "export", "for", "if", "while", "source", "set", "type", "time", "dir", "ulimit", "echo")


class KnownCommands(Struct, frozen=True):
    """What a `%name` or a `/name` could be."""

    magics: Collection[str]  # ours
    commands: Collection[str] | None  # the CLI's, in lower case. None until it has listed them
    ipython_lines: Collection[str]
    ipython_cells: Collection[str]

    def is_ours(self, name: str) -> bool:
        return name.lower() in self.magics or name.lower() in (self.commands or ())


class Python(Struct, frozen=True):
    """Text for IPython to run."""

    source: str


@dataclass(frozen=True)
class NamedStep:
    """One of our magics, or a command, or a name that will turn out to be neither."""

    name: str
    line: str = ""
    body: str | None = None
    slash: bool = field(default=False, compare=False)  # then a command wins over a magic of the same name


class Message(Struct, frozen=True):
    """Text for Claude."""

    text: str


Step = Python | NamedStep | Message


def read(text: str, names: KnownCommands, *, prose: bool) -> Python | list[Step]:
    """With `prose`, as the Turnwise kernel reads it. Otherwise only a cell that is wholly ours is taken from Python."""
    start = _after_blank_lines(text, 0)
    if not text.strip("\ufeff\u200b \t\r\n") or _is_parameters(text) or re.fullmatch(r"\s*%+[\w-]+\?\??\s*", text):
        return Python(text)
    if (first := _CALL.match(text, start)) and first[1] == "%%":
        return _cell_magic(text, first, names, prose=prose)
    steps: list[Step] = []
    while step := _leading_line(text, start, names):
        steps.append(step[0])
        start = _after_blank_lines(text, step[1])
    calls = [step for step in steps if isinstance(step, NamedStep)]
    if not steps:
        return [Message(text)] if prose else Python(text)
    rest = text[start:] if text[start:].strip() else ""
    is_ipythons = isinstance(steps[0], Python) and not any(names.is_ours(call.name) for call in calls)
    if is_ipythons and not (prose and _is_sentence(rest)):
        return Python(text)
    if prose:
        return [*steps, Message(rest)] if rest else steps
    return steps if not rest and all(_may_be_ours(call.name, names) for call in calls) else Python(text)


def _cell_magic(text: str, first: re.Match[str], names: KnownCommands, *, prose: bool) -> Python | list[Step]:
    name, line, body = first[2], first[3] or "", text[first.end() :]
    if prose and name.lower() in ("python", "py"):
        code = f"{line.strip()}\n{body}" if line.strip() else body
        if _CALL.match(code, _after_blank_lines(code, 0)):
            return read(code, names, prose=False)
        return Python(code if line.strip() else f"# %%{name}\n{code}")  # keeps the line numbers of a traceback
    if name in names.ipython_cells or not (prose or _may_be_ours(name, names)):
        return Python(text)
    return [NamedStep(name, line, body)]


def _leading_line(text: str, start: int, names: KnownCommands) -> tuple[Step, int] | None:
    if shell := _SHELL.match(text, start):
        return None if _is_exclamation(shell[1]) else (Python(shell[0].strip()), shell.end())
    if (call := _CALL.match(text, start)) is None or call[1] == "%%":
        return None
    sigil, name, line = call[1], call[2], call[3] or ""
    if sigil == "%" and name in names.ipython_lines:
        return Python(call[0].strip()), call.end()
    if not names.is_ours(name) and line.strip():
        is_path = sigil == "/" and os.path.lexists(f"/{name}")  # "/tmp is full"
        is_placeholder = sigil == "%" and len(name) == 1  # "%d or %s?"
        if is_path or is_placeholder:
            return None
    return NamedStep(name, line, slash=sigil == "/"), call.end()


def _is_exclamation(line: str) -> bool:
    """`!important is overused here` is a sentence. `!nvidia-smi` is a command, installed or not."""
    first, *others = line.split()
    is_sentence = first.rstrip(":,").isalpha() and len(others) > 1 and not re.search(r"(?<!\S)-|[|>/=${]", line)
    return is_sentence and first not in _SHELL_WORDS and shutil.which(first) is None


def _is_sentence(text: str) -> bool:
    """What follows IPython's magics may be Python. Words side by side, which start with no keyword, are not."""
    words = re.match(r"\s*([^\W\d]+)[,:']? +[^\W\d]", text)
    return words is not None and not (keyword.iskeyword(words[1]) or _parses(text))


def _parses(text: str) -> bool:
    try:
        ast.parse(text)
    except (SyntaxError, ValueError):
        return False
    return True


def _may_be_ours(name: str, names: KnownCommands) -> bool:
    """A typo gets our error, with the nearest names. A wholly unknown magic is left to IPython."""
    if names.commands is None or names.is_ours(name):
        return True
    return bool(difflib.get_close_matches(name.lower(), [*names.magics, *names.commands], cutoff=0.75))


def _after_blank_lines(text: str, start: int) -> int:
    blank = _BLANK_LINES.match(text, start)
    return blank.end() if blank else start


def _is_parameters(text: str) -> bool:
    """The cell that papermill injects. Under the same Markdown heading, prose is still a message."""
    if not text.startswith("# Parameters\n"):
        return False
    return _parses(text) and all(isinstance(statement, ast.Assign) for statement in ast.parse(text).body)
