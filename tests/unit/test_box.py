"""What the box passes on of the user's place."""

import pytest

from turnwise._driver.effects import Kind
from turnwise._jupyter.frontend import Outputs
from turnwise._notebook.box import BoxContext
from turnwise._record.cell_run import CellLog
from turnwise._record.outgoing import Outgoing

SOURCE = 'password = "Zq8-w7Rt-k2Lm"\nrate = 2'


def told(selection, *, is_shared=True, is_withheld=False):
    box = {"cell": "c1", "source": SOURCE, "selection": selection, "traceback": "ValueError"}
    outputs = Outputs(None, {"metadata": {"turnwise": {"box": box, "fix": "c1"}}}, can_update=True)
    context, message = BoxContext(log := CellLog(), lambda: is_shared), Outgoing(Kind.MESSAGE, "Why?")
    if is_withheld:
        log.withheld.add("c1", SOURCE)
    context.add_to(message, outputs)
    context.note_failure(outputs)
    return [it.text for it in message.attachments], log.failure_of("c1").is_shared


def test_the_selection_goes_along_but_no_part_of_a_secret():
    assert told("rate") == (["rate"], True)
    assert told("w7Rt-k2") == (['password = "[masked]"\nrate = 2'], True)


@pytest.mark.parametrize("why", [{"is_shared": False}, {"is_withheld": True}])
def test_nothing_is_taken_from_a_cell_that_is_not_shared(why):
    assert told("rate", **why) == ([], False)
