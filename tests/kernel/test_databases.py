"""Databases and stopped looks, through a real kernel and the real CLI."""

import contextlib
import sqlite3

import pytest

from support.databases import SHOP, assert_shows_the_shop
from support.machine import eventually
from support.model import call

CONNECT = "%%python\nimport sqlite3\ncon, rows = sqlite3.connect('shop.db'), []"
SLOW = """%%python
import time
class Slow:
    def __repr__(self):
        with open("looks", "a") as file:
            file.write("x")
        try:
            time.sleep(600)
        except KeyboardInterrupt:
            raise RuntimeError("Query interrupted")
slow = Slow()
slow.unreadable = (it for it in "ab")"""


@pytest.fixture
def shop(folder):
    with contextlib.closing(sqlite3.connect(folder / "shop.db")) as connection:
        connection.executescript(";".join(SHOP))
        yield connection


def test_claude_gets_the_tables_by_a_mention_and_one_table_by_its_tool(kernel, model, shop):
    kernel.run(CONNECT)
    kernel.run("What is in @con?")
    assert_shows_the_shop(model.newest().partition("<attachment")[2])
    assert not kernel.run(model.scene(call("describe_variable", name="con", table="Order lines"))).prompts
    assert 'table "Order Lines" (' in model.result() and "email" not in model.result()
    kernel.run(model.scene(call("describe_variable", name="rows", table="a")))
    assert "rows is not a database" in model.result()
    assert "@con.clients: No such table was found." in kernel.run("See @con.clients").text
    kernel.run("%%python\ncon.close()")
    assert "@con: The database could not be read. Cannot operate on a closed" in kernel.run("See @con").text


def test_a_replayed_answer_holds_until_the_table_that_claude_saw_changes(run_all, model, shop):
    asks = model.scene(call("describe_variable", name="con", table="customers"), "Seen.")
    run_all(CONNECT, asks)
    shop.executescript("CREATE TABLE other (a); DELETE FROM customers")
    assert run_all(CONNECT, asks)[2] == 0
    shop.executescript("ALTER TABLE customers ADD COLUMN age")
    _, (_, cell), calls = run_all(CONNECT, asks)
    assert (calls, "the tables of `con` have changed" in cell.text) == (2, True)


def test_stop_ends_a_look_and_the_recording_does_not_begin_it_again(kernel, model, folder):
    kernel.run("%replay")
    kernel.run(SLOW)
    cell = kernel.start(model.scene(call("describe_variable", name="slow")))
    eventually(lambda: (folder / "looks").exists() and (folder / "looks").read_text())
    kernel.interrupt()
    assert "Interrupted" in kernel.finish(cell).error
    assert ((folder / "looks").read_text(), len(model.prompts)) == ("x", 1)
