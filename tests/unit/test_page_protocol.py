import threading
from types import SimpleNamespace
from unittest import mock

import pytest

from support.machine import eventually
from turnwise import TurnwiseError
from turnwise._jupyter.cell_outputs import Ours
from turnwise._jupyter.server_runs import ServerRun
from turnwise._namespace import notebook_cells
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._page.cell_record import CellRecord
from turnwise._page.document import PageState
from turnwise._page.mirror import Mirror
from turnwise._page.pages import Pages
from turnwise._page.queued import QueuedCells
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
        ({"op": "insert", "after": None, "type": "raw", "source": ""}, "Edit 1: It does not fit"),
        ({"op": "move", "id": f"{0:036}", "after": f"{0:036}"}, "after itself"),
        ({"op": "replace", "id": f"{0:036}", "source": "password = '[masked]'"}, "holds a secret"),
        ("delete", "Edit 1: It does not fit"),
    ],
)
def test_a_wrong_edit_is_refused_before_anybody_is_asked(edit, cause):
    document = SimpleNamespace(read=lambda: PageState({it.id: it for it in cells_of("password = 'hunter2'")}, 0))
    tool = EditCells(document, None, mock.Mock(), KnownSources(int), CellLog(), bool, bool, bool, prose=False)
    with pytest.raises(TurnwiseError, match=cause):
        tool.plan({"edits": [edit]})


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


def test_work_that_a_page_has_begun_is_waited_for_past_the_usual_limit(monkeypatch):
    def page(call):
        if call["kind"] == "call":
            pages.receive("page", {"kind": "begun", "id": call["id"]})
            threading.Timer(0.05, pages.receive, ["page", {"kind": "reply", "id": call["id"], "value": 1}]).start()

    monkeypatch.setattr("turnwise._page.pages.CALL_SECONDS", 0)
    greet(pages := Pages(page, lambda: "page"), "page", "a.ipynb")
    assert pages.call("edit") == 1


def test_a_shared_document_has_one_writer_until_that_one_leaves_or_misses_a_roll_call():
    pages, news = Pages(lambda data: None, lambda: "owner"), []
    for kind in ("left", "returned"):
        pages.on(kind, lambda page, _, kind=kind: news.append(f"{page.id} {kind}"))
    for session in ("oldest", "owner", "newest"):
        greet(pages, session, "a.ipynb")
    assert [pages.writer(owner, "a.ipynb") for owner in ("owner", "a server")] == ["owner", "oldest"]
    greet(pages, "oldest", "a.ipynb", kind="here")
    pages._end_roll_call()
    assert pages.writer("owner", "a.ipynb") == "oldest"
    pages.receive("oldest", {"kind": "leaving"})
    assert pages.writer("owner", "a.ipynb") == "newest"
    greet(pages, "owner", "a.ipynb", kind="here")
    assert (pages.writer("owner", "a.ipynb"), news) == ("owner", ["owner left", "oldest left", "owner returned"])


def test_a_writer_that_was_only_slow_is_sent_its_whole_cell_to_write_again():
    sent, whereabouts = [], {"protocol": 1, "root": "", "path": "a.ipynb", "first_cell": "", "is_shared": True}
    mirror = Mirror(pages := Pages(sent.append, lambda: "owner"))
    for session, kind in (("owner", "hello"), ("other", "hello"), ("owner", "here")):
        pages.receive(session, {"kind": kind, **whereabouts})
    request = {"msg_id": "run", "header": {"session": "owner"}, "metadata": {"cellId": "cell"}}
    mirror.observe("execute_input", {"code": "hi"}, request)
    mirror.keep()

    def has_repainted(**fields):
        mirror._repaint()
        return eventually(lambda: any(it.items() >= {"is_whole": True, **fields}.items() for it in list(sent)))

    pages.receive("owner", {"kind": "leaving"})
    assert has_repainted(writer="other", owner="owner")
    mirror.observe("status", {"execution_state": "idle"}, request)
    pages.receive("owner", {"kind": "here", **whereabouts})
    mirror._mend()
    assert has_repainted(writer="owner", owner="", running=False)


def test_a_servers_request_gets_the_id_of_the_oldest_queued_cell_with_its_text():
    pages = Pages(lambda data: None, lambda: "server")
    queued = QueuedCells(pages)
    greet(pages, "page", "a.ipynb")
    for cell, source in (("cancelled", "hi"), ("other", "x"), ("first", "hi"), ("second", "hi"), ("cancelled", "")):
        pages.receive("page", {"kind": "queued", "cell": cell, "source": source})
    requests = [{"header": {"session": "server"}, "content": {"code": "hi"}} for _ in range(2)]
    for request in requests:
        queued.identify(request)
    assert ([it["metadata"]["cellId"] for it in requests], pages.current().id) == (["first", "second"], "page")


def test_a_server_that_cannot_update_an_output_ends_with_each_once_and_the_users_own_kept():
    shown = []

    def server(kind, content, _=None):
        assert kind != "update_display_data"
        shown.clear() if kind == "clear_output" else shown.append(content.get("text") or content["data"])

    run = ServerRun({"header": {}}, server)
    messages = [("stream", {"text": "cleared"}), ("clear_output", {"wait": True}), ("stream", {"text": "printed"})]
    messages += [("display_data", Ours(data="0", transient={"display_id": "d"})), ("stream", {"text": "later"})]
    for id, number in [("d", 1), ("d", 2), ("of an earlier cell", 3)]:
        messages.append(("update_display_data", Ours(data=str(number), transient={"display_id": id})))
    for message in messages:
        run.relay(*message, lambda message=message: server(*message))
    run.end()
    assert shown == ["printed", "2", "later"]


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
