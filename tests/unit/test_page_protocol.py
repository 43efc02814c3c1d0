from types import SimpleNamespace

import pytest

from turnwise import TurnwiseError
from turnwise._namespace import notebook_cells
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._page.cell_record import CellRecord
from turnwise._page.document import Snapshot
from turnwise._page.pages import Pages
from turnwise._record.cell_run import CellLog
from turnwise._tools.edit_cells import EditCells
from turnwise._tools.known_sources import KnownSources


def test_a_cells_record_follows_updates_streams_and_clears():
    record = CellRecord("owner", "id", "", 1)
    shown = {"data": {"text/plain": "old"}, "transient": {"display_id": "d"}}
    messages = [("display_data", shown), *[("stream", {"name": "stdout", "text": "a"})] * 2]
    messages += [("update_display_data", shown | {"data": {"text/plain": "new"}}), ("clear_output", {"wait": True})]
    assert [record.take(*message) for message in messages] == [[0], [1], [1], [0], []]
    assert [it.get("text") or it["data"]["text/plain"] for it in record.outputs] == ["new", "aa"]
    assert (record.take("error", {"ename": "E"}), len(record.outputs)) == ([0], 1)


def cells_of(*sources):
    return [NotebookCell.of({"cell_type": "code", "source": it}, f"{n:036}") for n, it in enumerate(sources)]


def test_an_outline_of_500_cells_stays_within_its_budget_and_a_longer_one_is_paged():
    cells = cells_of(*["words " * 1000] * 501)
    outline, rest = notebook_cells.outline(cells, 0).rsplit("\n", 1)
    assert (len(outline) <= 40_000, outline.count(": words words"), "start=500" in rest) == (True, 500, True)
    assert notebook_cells.outline(cells, 500).startswith(f"{500:036} code")


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"op": "replace", "id": "nope", "source": ""}, "no cell 'nope'"),
        ({"op": "insert", "after": "nope", "source": ""}, "no cell 'nope'"),
        ({"op": "insert", "after": None, "type": "raw", "source": ""}, "Edit 1 does not fit"),
        ({"op": "move", "id": f"{0:036}", "after": f"{0:036}"}, "Edit 1 does not fit"),
        ({"op": "replace", "id": f"{0:036}", "source": "password = '[masked]'"}, "holds a secret"),
        ("delete", "Edit 1 does not fit"),
    ],
)
def test_a_wrong_edit_is_refused_before_anybody_is_asked(edit, cause):
    document = SimpleNamespace(read=lambda: Snapshot({it.id: it for it in cells_of("password = 'hunter2'")}, 0))
    with pytest.raises(TurnwiseError, match=cause):
        EditCells(document, None, KnownSources(), CellLog(), bool, prose=False).plan({"edits": [edit]})


def greet(pages, session, path, root="", kind="hello"):
    pages.receive(session, {"kind": kind, "protocol": 1, "root": str(root), "path": path, "first_cell": "top"})


def test_a_call_goes_to_the_tab_that_ran_the_cell_and_never_to_another_notebook():
    pages = Pages(lambda data: None, lambda: "owner")
    greet(pages, "owner", "a.ipynb")
    greet(pages, "other", "b.ipynb")
    assert pages.current() is None
    greet(pages, "reloaded", "a.ipynb")
    assert pages.current().id == "reloaded"
    greet(pages, "owner", "a.ipynb", kind="here")
    assert pages.current().id == "owner"


def test_save_as_is_not_a_move(folder):
    pages, moves = Pages(lambda data: None, lambda: "page"), []
    pages.on_move(lambda old, new: moves.append((old.name, new.name)))
    for name in ("a.ipynb", "copy.ipynb"):
        (folder / name).touch()
    greet(pages, "page", "a.ipynb", folder)
    greet(pages, "page", "copy.ipynb", folder, "renamed")
    (folder / "copy.ipynb").rename(folder / "b.ipynb")
    greet(pages, "page", "b.ipynb", folder, "renamed")
    assert moves == [("copy.ipynb", "b.ipynb")]
