"""What the record promises: a tool takes one file, blocking work holds nothing up, and a finished turn is stored."""

import runpy
import shutil

import pytest

from support import machine, price_tool
from support.model import Gate, call
from turnwise._record.stored.journal import Journal
from turnwise._record.stored.recording import Recording

SLOW_DISK = """%%python
import time
from turnwise import _jsonl
_jsonl.append = lambda *arguments, append=_jsonl.append: time.sleep(0.5) or append(*arguments)
"""
NOTE_SCANS = """%%python
import threading
from turnwise._ask import current_notebook
from turnwise._cli.project import Project
from turnwise._session.reply import Kind, Reply, Submission
conversation, scans = current_notebook().conversation, set()
def is_outdated(self, look=Project.is_outdated):
    scans.add("the lock" if conversation._lock._is_owned() else threading.current_thread().name)
    return look(self)
Project.is_outdated = is_outdated
"""
STUCK_HASH = """%%python
import os, time
from turnwise import _files
hashed = []
def stuck(path, hashes=_files._hashes):
    hashed.append(path.name)
    while not os.path.exists("go"):
        time.sleep(0.01)
    return hashes(path)
_files._hashes = stuck
"""


def test_a_tool_from_one_file_is_approved_shown_replayed_undone_and_exported(start_kernel, model, folder):
    shutil.copy(price_tool.__file__, folder)
    (prices := folder / "prices.json").write_text('{"tea": 3}')
    ask = "%ask " + model.scene(call("mcp__turnwise__fetch_price", item="tea"), "Three.")

    def run_all(flags="", answers=("y",)):
        kernel = start_kernel("python3")
        kernel.run(f"%load_ext price_tool\n%replay {flags}")
        return kernel, kernel.attempt(ask, answers=answers)

    kernel, cell = run_all()
    assert (len(cell.prompts), model.result(), kernel.value("price")) == (1, "It costs 3.", "3")
    for shown in ("“Always” covers looking up prices.", "fetch_price", "item: tea", "Changed: price: new"):
        assert shown in cell.text
    kernel.run("%export prices.py")
    assert runpy.run_path(str(folder / "prices.py"))["price"] == 3
    kernel.run("%undo --yes")
    assert kernel.value("'price' in dir()") == "False"

    calls = len(model.prompts)
    kernel, cell = run_all("--strict")
    assert ("replayed" in cell.text, len(cell.prompts), kernel.value("price")) == (True, 1, "3")
    prices.write_text('{"tea": 4}')
    assert "the price of tea has changed" in run_all("--strict")[1].error
    assert len(model.prompts) == calls

    kernel = start_kernel("python3")
    kernel.run("%replay --strict")
    assert "a kind of fact that cannot be checked here" in kernel.attempt(ask).error


@pytest.mark.parametrize("message", ["one", "%%ask --bg\none"])
def test_a_turn_is_in_its_files_before_its_cell_has_finished(kernel, folder, message):
    for source in ("%replay", SLOW_DISK, message):
        kernel.run(source)
    if "--bg" in message:
        kernel.run("%wait")
    assert Journal(folder / "work.ipynb").last_entry().title == "one"
    assert len(Recording(folder / "work.turns.jsonl").ids) == 1


def test_a_crash_in_the_next_cell_loses_no_turn(cli, start_kernel, model):
    first = start_kernel("python3")
    first.run("%ask one")
    first.start("import os\nget_ipython().run_line_magic('ask', 'two')\nos.kill(os.getpid(), 9)")
    machine.eventually(lambda: not first.manager.is_alive())
    second = start_kernel()
    second.run("%resume")
    second.run("three")
    assert "echo: two" in model.sent()


def test_an_answer_streams_while_a_file_is_hashed_and_that_is_done_once(kernel, model, folder):
    (folder / "big.csv").write_text("a\n1\n")
    for source in ("%replay", STUCK_HASH):
        kernel.run(source)
    gate = Gate("Still streaming")
    kernel.run("%%python\n_files._TICK_NS = 0")
    cell = kernel.start(model.scene(call("Read", file_path=str(folder / "big.csv")), gate))
    kernel.until(lambda: "big.csv" in cell.text and "(done)" in cell.text)
    (folder / "go").touch()
    gate.open()
    kernel.finish(cell)
    assert kernel.value("hashed") == "['big.csv']"


def test_the_folder_is_scanned_with_the_lock_free(kernel, model):
    kernel.run("one")
    kernel.run(NOTE_SCANS)
    kernel.run(f"%%ask --bg\n{model.scene(gate := Gate())}")
    kernel.run("%%python\nconversation.submit(Reply(Submission(Kind.COMMAND, '/clear')))")
    gate.open()
    kernel.run("%wait")
    assert kernel.value("sorted(scans)") == "['MainThread', 'turnwise-worker']"
