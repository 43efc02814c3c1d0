"""A recording follows its notebook to a name that already has one, and neither loses a turn."""

import shutil

import pytest
from playwright.sync_api import expect

from support import machine


@pytest.mark.parametrize("draft", ["recorded", "never recorded", "moved by hand", "moved by hand while closed"])
def test_a_renamed_notebook_never_gets_a_deleted_ones_answers(lab, model, folder, draft):
    answers = iter(["Old answer", "New answer", "Asked again"])
    message, recording = model.scene(lambda _: next(answers)), folder / "report.turns.jsonl"
    lab.create("%replay", message, name="report.ipynb", ids="old")
    for index in (0, 1):
        lab.run(index)
    lab.shut_down_kernels()
    (folder / "report.ipynb").unlink()

    lab.create("%replay", message, name="draft.ipynb", app="lab/workspaces/draft/tree", ids="new")
    for index in (1,) if draft == "never recorded" else (0, 1):
        lab.run(index)
    if is_by_hand := draft.startswith("moved by hand"):
        (folder / "draft.turns.jsonl").replace(recording)
    if draft.endswith("closed"):
        lab.shut_down_kernels()
        (folder / "draft.ipynb").rename(folder / "report.ipynb")
        lab.open("report.ipynb", app="lab/workspaces/report/tree")
        expect(lab.toolbar).to_be_visible()
    else:
        lab.evaluate("await panel.context.rename('report.ipynb')")
        machine.eventually(lambda: is_by_hand or (folder / "report.earlier.turns.jsonl").exists())
        lab.evaluate("await panel.sessionContext.restartKernel()")
        lab.until_idle()
        lab.command("notebook:clear-all-cell-outputs")
    lab.run(0)
    expect(lab.run(1)).to_contain_text("Asked again" if draft == "never recorded" else "New answer")
    earlier = ["Old answer" in path.read_text() for path in folder.glob("*.earlier*")]
    assert earlier == ([] if is_by_hand else [True])


@pytest.mark.parametrize("copy", ["copy.ipynb", "first.ipynb"], ids=["beside it", "under its old name"])
def test_a_copy_never_takes_the_turns_of_its_renamed_original(lab, model, folder, copy):
    def open_and_ask(name):
        lab.shut_down_kernels()
        lab.open(name, app=f"lab/workspaces/{next(workspaces)}/tree")
        expect(lab.toolbar).to_be_visible()
        lab.command("notebook:clear-all-cell-outputs")
        lab.run(0)
        return lab.run(1).inner_text(), lab.run(2).inner_text()

    answers, workspaces = iter(["Original answer", "Copy answer"]), iter("abc")
    lab.create("%replay", "%conversations", model.scene(lambda _: next(answers)), name="first.ipynb")
    for index in (0, 2):
        lab.run(index)
    lab.saved("first.ipynb")
    lab.shut_down_kernels()
    shutil.copy(folder / "first.ipynb", folder / "copy.ipynb")
    (folder / "first.ipynb").rename(folder / "renamed.ipynb")
    (folder / "copy.ipynb").rename(folder / copy)
    listed, answer = open_and_ask(copy)
    assert ("no conversations yet" in listed, "Copy answer" in answer) == (True, True)
    listed, answer = open_and_ask("renamed.ipynb")
    assert (listed.count("--resume"), "Original answer" in answer, "replayed" in answer) == (1, True, True)
