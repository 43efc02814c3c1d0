"""The scripts that a command runs. Changing one changes what would run as surely as changing the command."""

import itertools
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from turnwise._cli.folder.places import Places

_SUFFIXES = (".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".R", ".jl", ".ps1")
_SHELL = re.compile(r"(ba|da|k|z)?sh")
_INTERPRETER = re.compile(rf"{_SHELL.pattern}|\.|source|python[\d.]*|node|bun|ruby|perl|php|Rscript|julia|pwsh")
_PREFIX = re.compile(r"\w+=.*|(.*/)?env|exec|nohup|time|uv|run|if|then|else|fi|!|[{}]")
_RUNS_NO_FILE = frozenset(
    ("[", ":", "cat", "date", "echo", "exit", "false", "grep", "jq", "mkdir", "printf", "tee", "test", "touch", "true")
)
_PROJECT_DIR = re.compile(r"\$CLAUDE_PROJECT_DIR\b|\$\{CLAUDE_PROJECT_DIR(:?-[^}]*)?\}|\$PWD\b|\$\{PWD\}")
_OPERATORS = "();<>|&\n"


class Trail(Struct):
    """Where a command leads. It is complete if all that it runs, as far as its own text shows, is in `scripts`."""

    places: Places
    scripts: list[Path] = []
    is_complete: bool = True

    def follow_line(self, line: str, cwd: Path) -> None:
        if "`" in line or "$(" in line:
            self.is_complete = False
        try:
            commands = list(_simple_commands(line))
        except ValueError:  # a quote is not closed, as in a here-document or a comment
            self.is_complete = False
            commands = [[word.strip("\"'") for word in line.split()]]
        for words in commands:
            if words[0] == "cd" and len(words) == 2:
                cwd /= self._expanded(words[1])
            else:
                self.follow_words(words, cwd)

    def follow_words(self, words: Sequence[str], cwd: Path) -> None:
        words = [self._expanded(word) for word in words]
        for word in words:  # an argument may be a script too, as in `uv run x.py` or `--require=x.js`
            path = self._file(cwd, word) or self._file(cwd, word.partition("=")[2])
            if path and is_program(path):
                self.scripts.append(path)
        program, *rest = list(itertools.dropwhile(_PREFIX.fullmatch, words)) or [":"]
        name = Path(program).name or program
        operand = next((word for word in rest if not word.startswith("-")), "")
        if name == "eval" or (_SHELL.fullmatch(name) and any(re.fullmatch(r"-[a-z]*c", word) for word in rest)):
            self.follow_line(operand, cwd)
        elif script := self._file(cwd, operand if _INTERPRETER.fullmatch(name) else program):
            self.scripts.append(script)
        elif program not in _RUNS_NO_FILE:
            self.is_complete = False

    def _expanded(self, word: str) -> str:
        return _PROJECT_DIR.sub(lambda _: str(self.places.folder), word)

    def _file(self, cwd: Path, name: str) -> Path | None:
        """The file of that name, if it is the project's."""
        path, disk = Path(os.path.normpath(cwd / name)), self.places.disk
        roots = (self.places.project, *(it for it in self.places.upwards if disk.is_file(it / ".mcp.json")))
        return path if path != cwd and any(map(path.is_relative_to, roots)) and disk.is_file(path) else None


def is_program(path: Path) -> bool:
    """A log or a database that a hook writes to must not undo the trust."""
    if path.suffix in _SUFFIXES or os.access(path, os.X_OK):
        return True
    try:
        with path.open("rb") as file:
            return file.read(2) == b"#!"
    except OSError:
        return False


def _simple_commands(line: str) -> Iterator[list[str]]:
    """The words of each command in a line, without the files that it writes to."""
    lexer = shlex.shlex(line.replace("\\\n", ""), posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words: list[str] = []
    tokens = iter([*lexer, ";"])
    for token in tokens:
        if token.strip(_OPERATORS):
            words.append(token)
        elif ">" in token:
            next(tokens, None)
        elif token not in ("", "<") and words:
            yield words
            words = []
