"""`list_variables`: every name, with a glimpse of its value."""

from types import ModuleType

from turnwise._driver.events import Json
from turnwise._jupyter.interrupts import Interrupts
from turnwise._jupyter.shell import Shell
from turnwise._namespace.describe import summary
from turnwise._record.facts.variables import VariableListFacts
from turnwise._record.recorded import Fact
from turnwise._session.tools import ToolOutput, ToolSpec
from turnwise._tools.tool import LOOKS, OutputArea, Tool

MAX_LISTED = 200


class ListVariables(Tool):
    """Runs on the main thread, because a `repr` is the user's own code."""

    spec = ToolSpec(
        "list_variables",
        "List the variables in the notebook's Python, each with its type and a glimpse.",
        {},
        profile=LOOKS,
    )

    def __init__(self, shell: Shell, interrupts: Interrupts) -> None:
        self._shell, self._interrupts = shell, interrupts
        self._list = VariableListFacts(shell)
        self.fact_kinds = [self._list]

    def call(self, arguments: Json, area: OutputArea) -> ToolOutput:
        variables = self._shell.variables()
        modules = [name for name, value in variables.items() if issubclass(type(value), ModuleType)]
        names = [name for name in variables if name not in modules]
        with self._interrupts.raising():
            lines = [summary(name, variables[name]) for name in names[-MAX_LISTED:]]
        if len(names) > len(lines):
            lines.append(f"… and {len(names) - len(lines):,} older ones")
        if modules:
            lines.append(f"modules: {', '.join(modules[:100])}")
        return ToolOutput("\n".join(lines) or "There are no variables.")

    def facts(self, arguments: Json, output: ToolOutput) -> list[Fact]:
        return [self._list.capture()]
