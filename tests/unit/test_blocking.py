"""Work that can block fails where it would hold up the CLI, the transcript or the Stop button."""

import contextlib
from concurrent.futures import Future

import pytest

from support.model import PATIENCE
from turnwise import _jsonl as jsonl
from turnwise._blocking import no_blocking_lock
from turnwise._files import version
from turnwise._page.pages import PROTOCOL, NoPage, Pages
from turnwise._record.values.digest import digest
from turnwise._session.delivery import Delivery


@pytest.fixture(params=["a file's hash", "a digest", "a write", "the page"])
def work(request, folder):
    def ask_the_page():
        with contextlib.suppress(NoPage):
            Pages(None, str).call("cells")

    return {
        "a file's hash": lambda: version(folder),
        "a digest": lambda: digest(1),
        "a write": lambda: jsonl.append(folder / "x", {"version": 1}),
        "the page": ask_the_page,
    }[request.param]


def outcome(post, work):
    def run():
        try:
            work()
            future.set_result("done")
        except AssertionError as error:
            future.set_result(str(error))

    future = Future()
    post(run)
    return future.result(PATIENCE)


def test_it_fails_on_the_delivery_thread_and_runs_through_the_door(work):
    with contextlib.closing(Delivery()) as delivery:
        assert "on the delivery thread" in outcome(delivery.post, work)
        assert outcome(delivery.offload, work) == "done"


def test_it_fails_on_the_control_thread(work):
    pages = Pages(lambda _: None, str)
    pages.on("hello", lambda *_: work())
    with pytest.raises(AssertionError, match="on the control thread"):
        pages.receive("tab", {"kind": "hello", "protocol": PROTOCOL, "root": "", "path": "a", "first_cell": ""})


def test_it_fails_under_the_lock_but_not_while_another_thread_holds_that(work):
    lock = no_blocking_lock("the lock")
    with lock, contextlib.closing(Delivery()) as delivery:
        with pytest.raises(AssertionError, match="under the lock"):
            work()
        assert outcome(delivery.offload, work) == "done"
