"""The analysis of names and the check for a changed file, which every feature shares."""

import ast
import os

import pytest

from turnwise import _files as files
from turnwise._record.names import names_in, parse_cell


@pytest.mark.parametrize(
    ("source", "binds", "changes", "reads"),
    [
        ("a, *b = c", "a b", "a b", "c"),
        ("df.loc[row] = 1", "", "df", "df row"),
        ("n += 1", "n", "n", "n"),
        ("df.dropna(inplace=True); items.append(1); df2.head()", "", "df items", "df df2 items"),
        ("import os.path, numpy as np\nfor row in rows: pass", "np os row", "", "rows"),
        ("def f(x):\n    local = x + outer", "f", "f", "outer x"),
        ("try: pass\nexcept E as error: pass", "error", "", "E"),
        ("match it:\n    case [first, *rest] | {1: first, **rest}: pass", "first rest", "", "it"),
        ("%run other.py", "", "*", "exec"),
        ("%time total = 1\nfound = !ls", "found total", "found total", "print"),
    ],
)
def test_one_walk_says_what_code_binds_changes_and_reads(source, binds, changes, reads):
    names = names_in(parse_cell(source))
    assert [" ".join(sorted(it)) for it in (names.binds, names.changes, names.reads)] == [binds, changes, reads]


def test_deleting_and_importing_everything_are_told_apart():
    names = names_in(ast.parse("del old\nfrom math import *"))
    assert (names.deletes, names.binds, names.imports_all) == ({"old"}, set(), True)


def test_line_ends_change_a_file_but_not_its_digest(folder):
    (path := folder / "notes").write_bytes(b"a\nb\n")
    before = files.version(path)
    path.write_bytes(b"a\nb\n")
    assert not files.version(path, before) != before  # noqa: SIM202 - undo asks in this way
    path.write_bytes(b"a\r\nb\r\n")
    assert ((after := files.version(path, before)) == before, after.digest == before.digest) == (False, True)


def test_a_file_is_read_again_unless_its_stamp_can_be_trusted(folder, monkeypatch):
    (path := folder / "data").write_text("one")
    fresh = files.version(path)
    assert files.version(path, fresh) is not fresh
    monkeypatch.setattr(files, "_TICK_NS", -(10**9))
    settled = files.version(path)
    assert files.version(path, settled) is settled
    path.write_text("three")
    assert files.version(path, settled) != settled


def test_a_pipe_is_never_opened(folder):
    os.mkfifo(folder / "pipe")
    assert files.version(folder / "pipe") != files.version(folder / "missing")
