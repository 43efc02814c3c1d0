"""The steps of notebooks/8-handover.ipynb, for its test and for the README's picture."""

import shutil

from playwright.sync_api import expect

from support.lab import button
from support.machine import ROOT


def ask(lab, text):
    lab.until_idle()
    lab.command("turnwise:ask")
    field = lab.page.get_by_role("textbox", name="Ask Claude")
    field.fill(text)
    field.press("Enter")
    return lab.page.locator(".turnwise-entry", has_text=text).last


def up_to_the_last_request(lab):
    """Returns the box's entry in which Claude asks to change the cell that ran twice."""
    shutil.copy(ROOT / "notebooks/8-handover.ipynb", lab.folder)
    lab.open("8-handover.ipynb")
    lab.run(0)
    button(lab.run(1), "Fix with Claude").click()
    button(fixing := lab.page.locator(".turnwise-entry").last, "Allow").click()
    expect(fixing).to_contain_text("The cell now runs.")
    for shown in ("18.0", "0.018"):
        expect(lab.start(2)).to_contain_text(shown)
    expect(ask(lab, "%check")).to_contain_text("ran twice")
    expect(button(asking := ask(lab, "Make this run from the top."), "Allow")).to_be_visible()
    return asking
