"""Learning secrets from outside Python: the environment, `.env` files, and the files that code or a command names."""

import csv
import functools
import glob
import io
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

from turnwise._files import stamp
from turnwise._secrets import bindings, shapes
from turnwise._secrets.known import LONGEST
from turnwise._secrets.masking import is_masking, learn
from turnwise._secrets.names import Needs, is_secret, is_secret_in_column, meets, names_a_secret_column, needs_of
from turnwise._text import shell_words

MAX_COLUMN_VALUES = 1_000_000
MAX_FILE_CHARACTERS = 1_000_000  # of a file that is not a table
_MAX_NAMED, _MAX_SEARCHED = 100, 100_000  # files in one piece of code, and its characters
_TITLE_LINES = 10  # above the heading of a table
_ENV_FILE = re.compile(r"\.env(?:rc|[._-].*)?|.*\.env", re.IGNORECASE)


def secrets_of(name: object, value: str) -> Iterator[str]:
    """The value, if it is a secret under that name, or else the secrets inside it, such as a URL's password."""
    if len(value) > LONGEST:
        return
    if is_secret(name, value):
        yield value.strip()
    elif "://" in value[:50]:
        yield from (unquote(value[start:end]) for start, end in (*shapes.find(value), *bindings.find(value)))
    elif ";" in value and "=" in value:  # a connection string
        yield from (value[start:end] for start, end in bindings.find(value))


def learn_from_surroundings(env: Mapping[str, str], folder: Path) -> None:
    """It runs for every message, so what has not changed costs one `stat` or nothing. dotenv also looks upward."""
    if not is_masking():
        return
    folder_name = str(folder)
    _learn_from_environment(frozenset(env.items()), folder_name)
    for path in _env_files(folder_name, stamp(folder_name)):
        if (now := stamp(path)) is not None:
            _learn_from_file(path, now, folder_name)


def learn_from_files(paths: Iterable[Path], folder: Path) -> None:
    """Those of them that are in the folder. The CLI's own files, with its credential, are never opened."""
    for path in paths if is_masking() else ():
        if path.is_relative_to(folder) and not any(
            part.startswith(".claude") for part in path.parts[len(folder.parts) :]
        ):
            _learn_from_file(str(path), stamp(path), str(folder))


def files_named(code: str, folder: Path) -> list[Path]:
    """The files whose names or patterns stand in a shell command or in Python. It may well reach others."""
    found = (Path(os.path.normpath(folder / path)) for word in _words(code) for path in _expanded(word, folder))
    return list(dict.fromkeys(itertools.islice(filter(os.path.isfile, found), _MAX_NAMED)))


def text_of(path: str | Path) -> str:
    """The start of a text file, and nothing of any other."""
    if not os.path.isfile(path):  # noqa: PTH113 - unlike the method, it never raises. Opening a pipe would block
        return ""
    try:
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            return "" if "\0" in (start := file.read(8000)) else start + file.read(MAX_FILE_CHARACTERS)
    except OSError:
        return ""


def _words(code: str) -> Iterable[str]:
    """Also those inside a word, as in `python -c "open('a.txt')"` and `--files=a.txt,b.txt`."""
    words = shell_words(code[:_MAX_SEARCHED])
    return dict.fromkeys(it for word in words for it in (word, *shell_words(word.replace(",", " "))))


def _expanded(word: str, folder: Path) -> Iterator[str]:
    yield (path := os.path.expanduser(word))  # noqa: PTH111 - unlike the method, it never raises
    if "*" in word and word.count("*") < 3:  # each can multiply the folders to read
        yield from glob.iglob(path, root_dir=folder)  # noqa: PTH207 - it may be absolute


@functools.lru_cache(maxsize=8)
def _learn_from_environment(variables: frozenset[tuple[str, str]], folder: str) -> None:
    _learn((secret for name, value in variables for secret in secrets_of(name, value)), folder)


@functools.lru_cache(maxsize=8)
def _env_files(folder: str, _stamp: object) -> list[str]:
    above = [str(parent / ".env") for parent in Path(folder).parents]
    try:
        return [*(entry.path for entry in os.scandir(folder) if _ENV_FILE.fullmatch(entry.name)), *above]
    except OSError:
        return above


@functools.lru_cache(maxsize=1024)
def _learn_from_file(path: str, _stamp: object, folder: str) -> None:
    if not (text := text_of(path)):
        return
    if _ENV_FILE.fullmatch(Path(path).name):
        _learn(_in_env_file(text), folder)
        return
    # Anything may be in a file, so a plain word beside a name is masked only there.
    bound = (text[start:end] for start, end in bindings.find(text))
    _learn((value for value in bound if meets(Needs.MIXED, value)), folder)
    if heading := _heading(text.split("\n", _TITLE_LINES + 1)[:-1]):
        _learn(_in_columns(path, *heading), folder)


def _in_env_file(text: str) -> Iterator[str]:
    """Secrets are what such a file is for, so less is asked of a name there, and none of a random value."""
    from dotenv.parser import parse_stream  # not at the kernel's start

    for name, value, *_ in parse_stream(io.StringIO(text)):
        if name and value:
            is_named = needs_of(name) in (Needs.MIXED, Needs.LONG) and meets(Needs.ANYTHING, value)
            yield from [value] if is_named or meets(Needs.RANDOM, value) else secrets_of(name, value)


def _heading(lines: list[str]) -> tuple[int, str] | None:
    """The number and delimiter of a line that names a secret column. Only a title, with fewer cells, is above it."""
    for number, line in enumerate(lines):
        delimiter = max(",;\t|", key=line.count)
        *above, cells = ([it for it in text.split(delimiter) if it.strip()] for text in lines[: number + 1])
        if any(map(names_a_secret_column, cells)) and (not above or len(above[-1]) < len(cells) > 1):
            return number, delimiter
    return None


def _in_columns(path: str, title_lines: int, delimiter: str) -> Iterator[str]:
    try:
        with Path(path).open(encoding="utf-8-sig", errors="replace", newline="") as file:
            names = next(rows := csv.reader(itertools.islice(file, title_lines, None), delimiter=delimiter), [])
            columns = [column for column, name in enumerate(names) if names_a_secret_column(name)]
            for row in itertools.islice(rows, MAX_COLUMN_VALUES):
                values = ((names[column], row[column].strip()) for column in columns if len(row) == len(names))
                yield from (value for name, value in values if is_secret_in_column(name, value))
    except (OSError, csv.Error):
        return


def _learn(values: Iterable[str], folder: str) -> None:
    """The CLI tells the model the folder's path anyway. With a part of it masked, Claude could name no file."""
    parts = set(Path(folder).parts)
    learn(value for value in values if value not in parts)
