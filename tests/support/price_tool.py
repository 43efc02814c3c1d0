"""A tool with a new kind of fact, whole in one file. It looks a price up outside the notebook, and binds it."""

import json
from pathlib import Path

from turnwise._ask import current_notebook
from turnwise._cli.tool_profiles import Reach, ToolProfile
from turnwise._record.facts.kind import FactKind
from turnwise._record.recorded import Fact, short_digest
from turnwise._session.tools import ToolOutput, ToolSpec
from turnwise._tools.tool import Tool


def price_of(item):
    return json.loads(Path("prices.json").read_text())[item]


class PriceFacts(FactKind):
    about = "price"

    def capture(self, item):
        return Fact(self.about, item, short_digest(price_of(item)))

    def check(self, fact, recheck):
        return None if self.capture(fact.subject).digest == fact.digest else f"the price of {fact.subject} has changed"


class FetchPrice(Tool):
    spec = ToolSpec(
        "fetch_price",
        "Bind an item's price to `price`.",
        {"item": {"type": "string"}},
        required=("item",),
        profile=ToolProfile(always="looking up prices", sees_outside=False, changes=Reach.NOTEBOOK, runs_again=True),
    )

    def __init__(self, runner):
        self._runner, self._prices = runner, PriceFacts()
        self.fact_kinds = [self._prices]

    def call(self, arguments, area):
        self._runner.run(f"price = {price_of(arguments['item'])}", area)
        return ToolOutput(f"It costs {price_of(arguments['item'])}.")

    def facts(self, arguments, output):
        return [self._prices.capture(arguments["item"])]


def load_ipython_extension(shell):
    notebook = current_notebook()
    notebook.toolbox.add(FetchPrice(notebook.runner))
