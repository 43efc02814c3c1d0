"""`describe_variable`: what `@name` would attach."""

import difflib

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._jupyter.interrupts import Interrupts
from turnwise._jupyter.shell import Shell
from turnwise._namespace.describe import describe
from turnwise._namespace.libraries import is_database
from turnwise._namespace.members import NamedTable
from turnwise._record.facts.databases import DatabaseFacts
from turnwise._record.facts.kind import unchecked
from turnwise._record.facts.variables import VariableFacts
from turnwise._record.recorded import Fact
from turnwise._session.tools import ToolOutput, ToolSpec
from turnwise._tools.tool import LOOKS, OutputArea, Tool, text_argument


class DescribeVariable(Tool):
    """Runs on the main thread, because it calls a `repr` or draws a figure."""

    spec = ToolSpec(
        "describe_variable",
        "Describe one variable: a frame's shape, types, nulls and first rows, a figure as an image, the tables of a "
        "database connection or engine, and so on.",
        {
            "name": {"type": "string", "description": "A variable's name, not an expression"},
            "table": {"type": "string", "description": "For a database: one table's name, or a word to find names by"},
        },
        required=("name",),
        profile=LOOKS,
    )

    def __init__(self, shell: Shell, interrupts: Interrupts) -> None:
        self._shell, self._interrupts = shell, interrupts
        self._variables, self._databases = VariableFacts(shell), DatabaseFacts(shell)
        self.fact_kinds = [self._variables, self._databases]

    def call(self, arguments: Json, area: OutputArea) -> ToolOutput:
        name, variables = text_argument(arguments, "name").strip(), self._shell.variables()
        if not name.isidentifier():
            raise TurnwiseError("This takes a variable's name. Use run_python for an expression.")
        if name not in variables:
            nearest = ", ".join(difflib.get_close_matches(name, variables)) or "none"
            raise TurnwiseError(f"There is no variable {name}. Similar names: {nearest}.")
        value, table = variables[name], fields.text(arguments, "table").strip()
        if table and not is_database(value):
            raise TurnwiseError(f"{name} is not a database, so it has no tables. Leave out `table`.")
        with self._interrupts.raising():
            description = describe(name, NamedTable(value, table) if table else value)
        return ToolOutput(description.text, (description.image,) if description.image else ())

    def facts(self, arguments: Json, output: ToolOutput) -> list[Fact]:
        name, table = (fields.text(arguments, key).strip() for key in ("name", "table"))
        if self._interrupts.is_pending:  # a capture would begin again the look that was stopped
            return [unchecked(f"the look at `{name}`")]
        if is_database(self._shell.variables().get(name)):
            return [self._databases.capture(name, table, output.text)]
        return [self._variables.capture(name)]
