"""The bundled notebooks that need a page, followed as they say, with the offline demo's model."""

import nbformat
from playwright.sync_api import expect

from support import handover
from support.lab import button, text_of
from turnwise._offline import demo_script


def test_the_handover_ends_in_a_checked_export(lab, model, folder):
    model.fallback = demo_script.script
    asking = handover.up_to_the_last_request(lab)
    button(asking, "Allow").click()
    expect(asking).to_contain_text("side effects happen again")
    button(asking, "Allow").click()
    expect(asking).to_contain_text("scripted model")
    assert "the same as in this kernel" in model.result()
    expect(handover.ask(lab, "%export report.ipynb --clean --check")).to_contain_text("the same as in this kernel")
    assert text_of(nbformat.read(folder / "report.ipynb", 4).cells[-1]) == "{'north': 18.0, 'south': 10.5}"
