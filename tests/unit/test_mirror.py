"""Which cells' outputs are kept for a front end that may have missed them."""

import threading

import pytest

from support.model import PATIENCE
from turnwise._page import mirror as mirror_module
from turnwise._page.mirror import Mirror
from turnwise._page.pages import Pages


@pytest.fixture
def mirror():
    return Mirror(Pages(lambda data: None, lambda: "first"))


def run(mirror, number, cell_id, session="first"):
    request = {"msg_id": str(number), "header": {"session": session}, "metadata": {"cellId": cell_id}}
    mirror.observe("execute_input", {"code": "hi", "execution_count": number}, request)
    mirror.keep()
    mirror.observe("status", {"execution_state": "idle"}, request)
    return request


def write(mirror, *requests):
    for request in requests:
        mirror.observe("stream", {"name": "stdout", "text": "late"}, request)


def missed(mirror, session="second"):
    return [it.count for it in mirror.take_missed(session)]


def test_missed_cells_are_given_once_in_the_order_that_they_ran_and_never_to_their_owner(mirror):
    requests = [run(mirror, number, f"cell {number}") for number in range(1, 9)]
    write(mirror, *reversed(requests))
    assert missed(mirror, "first") == []
    assert (missed(mirror), missed(mirror)) == (list(range(1, 9)), [])
    write(mirror, requests[2])
    assert missed(mirror) == [3]


def test_nothing_was_missed_by_a_front_end_that_goes_on_to_run_a_cell(mirror):
    write(mirror, run(mirror, 1, "a"), run(mirror, 2, "b", "other"))
    run(mirror, 3, "c")
    assert missed(mirror) == [2]


def test_a_cell_that_is_run_again_loses_its_earlier_outputs(mirror):
    write(mirror, first := run(mirror, 1, "a"))
    write(mirror, run(mirror, 2, "a", "other"), first)
    assert missed(mirror) == [2]


def test_a_rename_does_not_make_saved_cells_unsaved(monkeypatch):
    monkeypatch.setattr(mirror_module, "_SAVE_SECONDS", 0)
    sent, painted = [], threading.Event()

    def send(data):
        if data["kind"] == "repaint":
            sent.append(data["cell"])
            if data["cell"] == "unsaved":
                painted.set()

    def say(session, kind, path):
        pages.receive(session, {"kind": kind, "protocol": 1, "root": "", "path": path, "first_cell": ""})

    mirror = Mirror(pages := Pages(send, lambda: "first"))
    say("first", "hello", "a.ipynb")
    run(mirror, 1, "saved")
    say("first", "saved", "a.ipynb")
    run(mirror, 2, "unsaved")
    say("first", "renamed", "b.ipynb")
    say("reloaded", "hello", "b.ipynb")
    assert (painted.wait(PATIENCE), sent) == (True, ["unsaved"])


def test_only_the_latest_cells_are_kept_and_a_forgotten_one_can_run_again(mirror, monkeypatch):
    monkeypatch.setattr(mirror_module, "MAX_CELLS", 2)
    for number, cell_id in enumerate("abca", 1):
        write(mirror, run(mirror, number, cell_id, f"session {number}"))
    assert missed(mirror) == [3, 4]
