"""Batches, ids, ranges, searches and dependents, with no page."""

from types import SimpleNamespace

import pytest

from turnwise import TurnwiseError
from turnwise._driver.effects import Kind
from turnwise._namespace import notebook_cells
from turnwise._namespace.notebook_cells import NotebookCell
from turnwise._namespace.withheld import WithheldCells
from turnwise._notebook.whereabouts import Whereabouts
from turnwise._record.cell_run import CellLog, CellRun, note
from turnwise._record.outgoing import Outgoing, Place
from turnwise._session.exchange import Origin
from turnwise._tools.batch import Batch
from turnwise._tools.dependents import dependents
from turnwise._tools.known_sources import KnownSources
from turnwise._tools.tool import cell_named, cells_between


def notebook(**sources):
    return {id: NotebookCell(id, "code", source, None, [], {}, is_busy=False) for id, source in sources.items()}


def patched(source, *pairs):
    batch = Batch(notebook(a=source), KnownSources(int), WithheldCells(), prose=False)
    for number, (old, new) in enumerate(pairs, 1):
        batch.add(number, {"op": "patch", "id": "a", "old": old, "new": new})
    return batch.cells["a"].source


def test_patches_to_one_cell_are_made_in_order_whatever_its_line_ends():
    assert patched("a = 1\r\nb = 2", ("1\nb", "3\nc"), ("c = 2", "c = 4")) == "a = 3\r\nc = 4"


@pytest.mark.parametrize(
    ("old", "why"), [("z", "is not in"), ("11", "more than once"), ("", "must be some"), ("new", "differ")]
)
def test_a_patch_must_match_exactly_once(old, why):
    with pytest.raises(TurnwiseError, match=f"Edit 1: .*{why}"):
        patched("x = 111", (old, "new"))


def test_neither_a_patch_nor_a_search_can_test_a_guess_at_a_secret():
    source = "password = 'hunter2-x9'\nn = 2"
    assert patched(source, ("2", "3")) == "password = 'hunter2-x9'\nn = 3"
    for guess in ("hunt", "wrong"):
        with pytest.raises(TurnwiseError, match="is not in"):
            patched(source, (guess, "x"))
        assert notebook_cells.matches([*notebook(a=source).values()], guess) == "0 lines with that text."


def test_an_unambiguous_start_of_an_id_will_do():
    cells = notebook(c1="", c10="", d77="", e="")
    assert [cell_named(it, cells).id for it in ("c1", "d")] == ["c1", "d77"]
    assert [it.id for it in cells_between({"from": "c10", "to": "d"}, cells)] == ["c10", "d77"]
    for arguments, why in (({"from": "c"}, "several"), ({"to": ""}, "no cell"), ({"from": "e", "to": "d"}, "below")):
        with pytest.raises(TurnwiseError, match=why):
            cells_between(arguments, cells)


def test_only_a_random_id_is_shortened():
    ids = ["0a1b2c3d-1111-4222-8333-444455556666", f"{7:036}", "analysis-step-10"]
    assert [*map(notebook_cells.short_id, ids)] == ["0a1b2c3d", *ids[1:]]


def test_one_long_cell_gets_the_room_that_short_ones_leave():
    cells = notebook(long="x" * 20_000, **{f"c{it}": "y" for it in range(100)})
    assert "x" * 20_000 in notebook_cells.detail([*cells.values()], with_outputs=False)[0]


@pytest.mark.parametrize(
    ("edit", "below", "held"),
    [
        (("a = 1", "a = 2"), ["b = a", "c = b", "d = 1"], "01"),
        (("a = 1", "a = 2"), ["a = 5\nprint(a)", "print(a)"], ""),
        (("rate = 1", "rate = 2"), ["uses_rate()"], "0"),
        (("", "df.to_csv('out.csv')"), ["read('out.csv')", "read('other.csv')"], "0"),
        (("model.train(1)", "model.train(2)"), ["model.score()", "other"], "0"),
        (("a = 1", "a = 2"), ["!echo {a}", "%%timeit\na"], "01"),
        (("", "from x import *"), ["anything"], "0"),
        (("rate = 1", "rate = 2"), ["later()", "model.predict()"], "01"),
        (("rate = 1", "rate = 2"), ["eval(text)", "globals()[name]", "[rate for rate in other]"], "01"),
        (("set_limit(1)", "set_limit(2)"), ["print(limit)", "def f(limit): return limit"], "0"),
    ],
)
def test_a_cell_depends_on_an_edit_through_names_functions_and_files(edit, below, held):
    above = [
        "def uses_rate(): return rate\nprint(a)\nlater = partial(uses_rate)",
        "class Model:\n    def predict(self): return rate\nmodel = Model()",
        "def set_limit(to):\n    global limit\n    limit = to",
    ]
    cells = {"above": "\n".join(above), "edited": edit[1]}
    cells |= {str(number): source for number, source in enumerate(below)}
    assert dependents(cells, {"edited": edit}) == set(held)


def test_a_cells_state_is_that_of_its_last_run_whoever_ran_it():
    log, cells = CellLog(), notebook(a="%%python\n1", b="2", c="3", d="4", e="5")
    log.note_outcome(CellRun(1, "a", "1", by_claude=True))
    for run in (CellRun(2, "b", "two"), CellRun(3, "c", "3", error="Oops"), CellRun(4, None, "5")):
        log.add(run, None)
    states = [log.described(it, str).state for it in cells.values()]
    assert states == ["has run", "edited since it ran", "failed", "not run in this kernel", "has run"]


def test_the_note_of_recent_cells_says_when_it_leaves_lines_out():
    assert "x = 1\n(1 line of set-up left out" in note([CellRun(1, "a", "%env A=1\nx = 1", "x = 1")])
    assert "left out" not in note([CellRun(1, "a", "x = 1", "x = 1")])


def test_a_message_in_no_cell_gives_the_active_one_unless_it_is_withheld():
    cells, log = [*notebook(a="x" * 9000, b="y" * 9000).values()], CellLog()
    document = SimpleNamespace(down_to=lambda id, most, **_options: cells)
    whereabouts = Whereabouts(SimpleNamespace(cells=log), document, KnownSources(int), str)

    def told():
        message = Outgoing(Kind.MESSAGE, "Why?", place=Place("b"))
        whereabouts.add_to(message, Origin(None), is_shared=True, after_commands=True)
        return "".join(message.context())

    assert all(it in told() for it in ("cursor is in cell b", "yyy"))
    log.withheld.add("b", cells[1].source)
    assert "yyy" not in told()
