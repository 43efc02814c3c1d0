"""Several requests about the notebook's cells at once, from subagents. Each does what it showed, or nothing."""

import re

from playwright.sync_api import expect

from support.lab import button, text_of
from support.model import Gate, call
from turnwise._offline.server import Answer


def agents(*prompts):
    fields = {"description": "helper", "subagent_type": "general-purpose", "run_in_background": False}
    return Answer(calls=[("Agent", {"prompt": prompt, **fields}) for prompt in prompts])


def after(gate, step):
    return lambda prompt: Answer(gate(prompt).words, step.calls)


def results(model):
    return "\n".join(result for prompt in model.prompts for result in prompt.results)


def test_each_of_two_requests_runs_only_what_it_showed(cli, lab, model):
    gate = Gate(before="", after="")
    first, second = model.scene(call("run_cells", ids=["c0"])), model.scene(after(gate, call("run_cells", ids=["c1"])))
    lab.create("%%python\n'shown'", "%%python\n'other'", model.scene(agents(first, second), "Over."))
    forms = lab.start(2).locator("form")
    expect(forms).to_contain_text("'shown'")
    gate.open()
    expect(lab.output(2)).to_contain_text(re.compile(r"(run_cells[^\n]*?waiting for you.*){2}", re.DOTALL))
    lab.set_source("c0", "%%python\n'swapped'")
    button(forms.filter(has_text="'shown'"), "Allow").click()
    button(forms.filter(has_text="'other'"), "Allow").click()
    expect(lab.finish(2)).to_contain_text("Over.")
    assert [text_of(cell).strip() for cell in lab.saved()[:2]] == ["", "'other'"]
    assert "changed since the user was asked" in results(model)


def test_an_edit_is_refused_if_its_cell_changed_even_though_another_agent_has_read_it_since(cli, lab, model):
    gate, has_read = Gate(before="", after=""), Gate(before="", after="")
    editor = model.scene(call("edit_cells", edits=[{"op": "replace", "id": "c0", "source": "x = 2"}]))
    reader = model.scene(after(gate, call("read_cells", ids=["c0"])), has_read)
    lab.create("%%python\nx = 1", model.scene(agents(editor, reader), "Over."))
    expect(lab.start(1).locator("form")).to_contain_text("-x = 1")
    lab.set_source("c0", "%%python\nx = 'an hour of work'")
    gate.open()
    has_read.reached()
    has_read.open()
    button(lab.output(1), "Allow").click()
    expect(lab.finish(1)).to_contain_text("Over.")
    assert lab.saved()[0].source == "%%python\nx = 'an hour of work'"
    assert "changed since the user was asked" in results(model)
