"""The analysis of names and the check for a changed file, which every feature shares."""

import os

from turnwise import _files as files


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
