"""The likely cause of a difference, from the runs in this kernel and the notebook's cells."""

import pytest

from turnwise._rerun.causes import Causes, Piece

CELLS = ["rows = [1]", "rows.append(2)", "total = sum(rows)", "def grow():\n    rows.append(3)", "limit = 1"]


def cause(name, *runs):
    """A run is a cell's index, or some Python that is in no cell."""
    cells = [Piece(f"cell {index}", it) for index, it in enumerate(CELLS)]
    pieces = [
        Piece(cells[it].label, CELLS[it], cells[it]) if isinstance(it, int) else Piece(it, it, None, "was deleted")
        for it in runs
    ]
    return Causes(pieces, cells).of(name)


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
    assert cause("total", *runs) == expected
