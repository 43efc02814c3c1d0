"""`describe_variable`: what `@name` would attach."""

import difflib

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._jupyter.interrupts import Interrupts
from turnwise._jupyter.shell import Shell
from turnwise._namespace.describe import describe
from turnwise._record.facts.variables import VariableFacts
from turnwise._record.recorded import Fact
from turnwise._session.tools import ToolOutput, ToolSpec
from turnwise._tools.tool import LOOKS, OutputArea, Tool, text_argument


class DescribeVariable(Tool):
    """Runs on the main thread, because it calls a `repr` or draws a figure."""

    spec = ToolSpec(
        "describe_variable",
        "Describe one variable: a frame's shape, types, nulls and first rows, a figure as an image, and so on.",
        {"name": {"type": "string", "description": "A variable's name, not an expression"}},
        required=("name",),
        profile=LOOKS,
    )

    def __init__(self, shell: Shell, interrupts: Interrupts) -> None:
        self._shell, self._interrupts = shell, interrupts
        self._variables = VariableFacts(shell)
        self.fact_kinds = [self._variables]

    def call(self, arguments: Json, area: OutputArea) -> ToolOutput:
        name, variables = text_argument(arguments, "name").strip(), self._shell.variables()
        if not name.isidentifier():
            raise TurnwiseError("This takes a variable's name. Use run_python for an expression.")
        if name not in variables:
            nearest = ", ".join(difflib.get_close_matches(name, variables)) or "none"
            raise TurnwiseError(f"There is no variable {name}. Similar names: {nearest}.")
        with self._interrupts.raising():
            description = describe(name, variables[name])
        return ToolOutput(description.text, (description.image,) if description.image else ())

    def facts(self, arguments: Json, output: ToolOutput) -> list[Fact]:
        return [self._variables.capture(fields.text(arguments, "name").strip())]
