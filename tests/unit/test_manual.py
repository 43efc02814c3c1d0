"""The manual names the whole public surface, its links lead somewhere, and it stays short."""

import re

import pytest

import turnwise
from support.machine import ROOT
from turnwise._notebook.settings import Turnwise
from turnwise._setup.demo import notebooks
from turnwise_magics._magics import TurnwiseMagics

FOR_CONTRIBUTORS = {"architecture", "formats", "performance"}
PAGES = sorted((ROOT / "docs").glob("*.md"))


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "README.md", ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        assert (target := page.parent / path if path else page).exists()
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page_and_the_tour_to_every_notebook():
    tour, *others = notebooks()
    assert [it.name for it in PAGES if f"(docs/{it.name})" not in (ROOT / "README.md").read_text()] == []
    assert [it.name for it in others if f"({it.name})" not in tour.read_text()] == []


def test_every_magic_setting_and_public_name_is_in_the_manual():
    reference, api = ((ROOT / "docs" / name).read_text() for name in ("reference.md", "python-api.md"))
    names = [*(f"%{name}" for name in TurnwiseMagics.declared()), *Turnwise.class_trait_names(config=True)]
    assert [name for name in names if not re.search(rf"`{name}\b", reference)] == []
    assert [name for name in turnwise.__all__ if name not in api + (ROOT / "docs/rows.md").read_text()] == []


def test_the_manual_can_be_read_in_an_hour():
    assert sum(len(it.read_text().split()) for it in PAGES if it.stem not in FOR_CONTRIBUTORS) < 9000
