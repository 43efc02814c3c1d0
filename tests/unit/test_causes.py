"""Where this kernel's runs are not what the notebook's cells would do: the likely cause, and an export's doubts."""

import os
import random

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnwise._rerun.causes import Causes, Piece
from turnwise._rerun.effects import EffectReader

CELLS = ["rows = [1]", "rows.append(2)", "total = sum(rows)", "def grow():\n    rows.append(3)", "limit = 1"]


def causes(cells, runs, namespace):
    """A run is a cell's index, or some Python that is in no cell."""
    reader = EffectReader(namespace)
    pieces = [Piece(f"cell {index}", reader.of(it)) for index, it in enumerate(cells)]
    ran = [
        Piece(pieces[it].label, pieces[it].effects, pieces[it])
        if isinstance(it, int)
        else Piece(it, reader.of(it), None, "was deleted")
        for it in runs
    ]
    return Causes(ran, pieces, reader.is_immutable)


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ((0, 1, 1, 2), "cell 1 ran twice"),
        ((0, 1, 1, 0, 1, 2), ""),
        ((0, 1, "rows[0] = 5", "limit = 9", 2), "rows[0] = 5 was deleted"),
        (("rows = [7]", 0, 1, 2), ""),
        ((0, 1, 3, "grow()", 2), "grow() was deleted"),
        ((0, 1, "shuffle(rows)", "rows[0] = 5", "print(rows)", 2), "rows[0] = 5 was deleted"),
        ((0, 2), "cell 1 has not run in this kernel"),
        ((0, 2, 1), "cell 2 ran before cell 1, which is above it"),
        ((0, 1, "%%time\nrows *= 2", 2), "%%time\nrows *= 2 was deleted"),
    ],
)
def test_the_cause_is_what_went_into_the_variable(runs, expected):
    assert causes(CELLS, runs, {"rows": []}).of("total") == expected


ANALYSIS = [
    "import os, numpy as np, pandas as pd, matplotlib.pyplot as plt\n%matplotlib inline\nRATE = 2",
    "from pandas import options\nnp.random.seed(0)\nstyle(options)\n"
    "df = pd.read_csv('sales.csv')\nlines = iter(df.a)\nsame = df",
    "def shuffled():\n    return df.sample(frac=1)",
    "df['b'] = df.a * RATE\ndf.head()",
    "top = df.groupby('a').sum()\ntop.columns = ['c']",
    "with open('notes') as file:\n    notes = file.read()\nfor n in range(2):\n    draw = shuffled()",
    "df.plot()\nplt.title('Sales')",
]
LIVE = {
    "os": os,
    "style": pd.set_option,
    "np": np,
    "pd": pd,
    "plt": plt,
    "RATE": 2,
    "lines": iter([]),
    "shuffled": lambda: None,
}
LIVE |= dict.fromkeys(["df", "same", "top", "draw"], pd.DataFrame())
ALL = range(len(ANALYSIS))


def doubts(*runs):
    return [it.text.removesuffix(".") for it in causes(ANALYSIS, runs, LIVE).doubts()]


@pytest.mark.parametrize(
    "runs",
    [
        ALL,
        [*ALL, *ALL],
        [*ALL, 0, 2, 6],
        [0, 1, 2, 3, 3, 4, 4, 5],
        ["import numpy as np", 0, "RATE = 3", *ALL],
        [*ALL, "df.describe().T", "print(top.c.mean())", "!ls", "plt.hist(df.a)", "scratch = df.a + 1"],
    ],
    ids=["once", "run all twice", "definitions again", "overwritten by itself", "overwritten later", "looks"],
)
def test_runs_that_are_known_to_be_harmless_raise_no_doubt(runs):
    assert doubts(*runs) == []


@pytest.mark.parametrize(
    "deleted",
    [
        "np.random.seed(1)",
        "df.sample(3)",
        "shuffled()",
        "os.environ['A'] = ''",
        "df.to_csv('sales.csv')",
        "df.dropna(inplace=True)",
        "same['a'] = 0",
        "print(list(lines))",
        "RATE = 3",
        "options.mode = 1",
        "%cd ..",
        "!rm notes",
        "%%writefile notes\nx = 1",
    ],
)
def test_any_other_run_that_the_export_leaves_out_is_named(deleted):
    assert doubts(0, 1, 2, deleted, 3, 4, 5, 6)[0].lower() == f"{deleted} was deleted".lower()


def test_a_cell_that_ran_twice_out_of_order_or_never_is_named():
    assert doubts(*ALL, 5) == ["Cell 5 ran twice"]
    assert doubts(0, 1, 2, 4, 3, 5) == ["Cell 4 ran before cell 3, which is above it"]
    assert doubts(0, 1, 2, 3, 5) == ["Cell 4 has not run in this kernel"]
    assert len(causes(["%cd .."], [0, 0], {}).doubts()) == 1


def test_a_file_that_a_deleted_cell_may_have_written_is_named():
    runs = ["pd.read_csv('sales.csv')", "df.to_csv('other.csv')", *ALL]
    assert list(causes(ANALYSIS, runs, LIVE).files_left()) == []
    assert list(causes(ANALYSIS, ["df.to_csv('sales.csv')", *runs], LIVE).files_left()) == [
        "The code needs sales.csv, which may be from df.to_csv('sales.csv'). That was deleted."
    ]


STATEMENTS = [
    *("a = [1]", "b = a", "b = a + [2]", "a.append(n)", "b += [3]", "n = 1", "n += 1", "n = len(b)", "print(a, n)"),
    *("d = {'x': 0}", "d['x'] = n", "d['y'] = d['x'] + 1", "d['x'] += 1", "d['x'] = len(a)", "e = d", "n = len(e)"),
    *("def f():\n    a.append(0)", "def f():\n    global n\n    n += 2", "f()", "g = f", "g()", "b = a.copy()"),
    *("random.seed(n)", "n = random.randrange(99)", "for it in [1, 2]:\n    n += it", "if n > 1:\n    b = [n]"),
]
START = "import random\nrandom.seed(0)\na = [0]\nb = []\nn = 0\nd = {'x': 1}\ne = {}\ndef f(): pass\ng = f"


def after(sources):
    namespace = {"__name__": "__main__"}
    for source in sources:
        exec(source, namespace)
    return namespace


@settings(max_examples=150)
@given(st.lists(st.sampled_from(STATEMENTS), min_size=1, max_size=6), st.data())
def test_with_no_doubt_the_cells_end_as_the_runs_did(statements, data):
    cells, state = [START, *statements], random.getstate()
    runs = list(range(len(cells)))
    for extra in data.draw(st.lists(st.sampled_from([*runs, *STATEMENTS]), max_size=2)):
        runs.insert(data.draw(st.integers(1, len(runs))), extra)
    live, fresh = after(cells[it] if isinstance(it, int) else it for it in runs), after(cells)
    random.setstate(state)
    assert causes(cells, runs, live).doubts() or [live[it] for it in "abden"] == [fresh[it] for it in "abden"]


@pytest.mark.parametrize(
    ("later", "overwritten"),
    [
        (["print(rows)", "rows = []"], {"rows"}),
        (["total = sum(rows)", "save(total)", "del total"], {"total"}),
        (["rows", "rows[0] = 0"], {"rows"}),
        (["print(rows)"], set()),
        (["total = sum(rows)", "rows = []", "print(total)"], set()),
    ],
)
def test_the_end_proves_nothing_of_a_value_that_was_let_out_and_then_changed(later, overwritten):
    cells = [*CELLS[:2], *later]
    (doubt,) = causes(cells, [0, 1, *range(1, len(cells))], {"rows": [], "total": 0}).doubts()
    assert doubt.overwritten == overwritten


@pytest.mark.parametrize("runs", [(), (0, 1, 1, 1)])
def test_only_what_a_cell_last_showed_counts_as_let_out(runs):
    doubts = causes(["rows = [2]", "rows.sort()\nprint(rows)", "rows = []"], runs, {"rows": []}).doubts()
    assert doubts and not any(it.overwritten for it in doubts)
