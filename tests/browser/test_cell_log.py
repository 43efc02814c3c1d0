import re

from support.model import call

OFF, ON = "%config Turnwise.share_cells = False", "%config Turnwise.share_cells = True"


def test_such_a_cell_is_not_read_run_or_overwritten_in_the_page(lab, model):
    changes = [{"op": "replace", "id": "c1", "source": ""}, {"op": "delete", "id": "c1"}]
    refused = [call("run_cells", ids=["c1"]), *(call("edit_cells", edits=[it]) for it in changes)]
    scene = model.scene(call("read_cells"), call("read_cells", ids=["c1", "c3"]), *refused, "Done.")
    lab.create(OFF, "%%python\nprint('private' + '-row')", ON, "%%python\nprint('public' + '-row')", scene)
    lab.command("notebook:run-all-cells")
    assert ("public-row" in model.sent(), re.search("private['-]", model.sent())) == (True, None)
    assert model.sent().count("Cell c1 ran while share_cells was off") == len(refused)
