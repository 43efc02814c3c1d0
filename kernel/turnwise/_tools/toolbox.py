"""The notebook's tools as a set."""

from msgspec.structs import replace

from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._record.facts.kind import FactKind, unchecked
from turnwise._record.recorded import Fact
from turnwise._record.turn import TurnLog
from turnwise._secrets import mask
from turnwise._session.requests import Preview
from turnwise._session.tool_profiles import ToolProfiles
from turnwise._session.tools import ToolOutput, ToolSpec
from turnwise._tools.tool import OutputArea, PreviewedTool, Tool


class Toolbox:
    """Calls a tool by its name. Whatever goes wrong, there is an output, since Claude is waiting for one."""

    def __init__(self, turns: TurnLog) -> None:
        self.profiles = ToolProfiles()
        self.fact_kinds: dict[str, FactKind] = {}  # by what they are about
        self.is_running = False
        self._turns = turns
        self._tools: dict[str, Tool] = {}
        self._approved: dict[str, Preview] = {}  # by call id, from the approval until the call

    def add(self, *tools: Tool) -> None:
        """A CLI that is running is replaced before the next message, and the conversation is kept."""
        for tool in tools:
            self._tools = self._tools | {tool.spec.name: tool}
            self.profiles.declare(tool.spec.name, tool.spec.profile)
            self.fact_kinds.update({kind.about: kind for kind in tool.fact_kinds})

    @property
    def specs(self) -> tuple[ToolSpec, ...]:
        return tuple(tool.spec for tool in self._tools.values())

    def __contains__(self, name: str) -> bool:
        return name in self._tools

    def preview(self, name: str, arguments: Json) -> Preview | None:
        """Raises TurnwiseError if the call could only fail."""
        tool = self._tools.get(name)
        return tool.plan(arguments).preview if isinstance(tool, PreviewedTool) else None

    def caution(self, name: str, arguments: Json) -> str:
        return self._tools[name].caution(arguments) if name in self._tools else ""

    def hold_to(self, call_id: str, preview: Preview) -> None:
        """The user has allowed this call on seeing `preview`, so it may do that and nothing else."""
        self._approved[call_id] = preview

    def call(self, name: str, arguments: Json, area: OutputArea, call_id: str = "") -> ToolOutput:
        """Every tool's text is masked here, so a tool need do that itself only before it cuts."""
        output = self._unmasked(name, arguments, area, self._approved.pop(call_id, None))
        output = replace(output, text=mask(output.text))
        if call_id and self._turns.takes_facts:
            self.note_facts(call_id, name, arguments, output)
        return output

    def note_facts(self, call_id: str, name: str, arguments: Json, output: ToolOutput) -> None:
        tool = self._tools[name]
        try:
            facts = list(tool.facts(arguments, output))
        except Exception as error:  # a fact of no known kind counts as changed
            facts = [Fact(f"{name}, whose facts raised {type(error).__name__}")]
        if tool.spec.profile.sees_outside:
            facts.append(unchecked(f"what {name} gave"))
        self._turns.shown_by_our_tools[call_id] = facts

    def _unmasked(self, name: str, arguments: Json, area: OutputArea, approved: Preview | None) -> ToolOutput:
        self.is_running = True
        try:
            return _call(self._tools[name], arguments, area, approved)
        except TurnwiseError as error:
            return ToolOutput(str(error), is_error=True)
        except KeyboardInterrupt:
            return ToolOutput("Interrupted by the user.", is_error=True)
        except Exception as error:
            return ToolOutput(f"{name} failed: {error!r}", is_error=True)
        finally:
            self.is_running = False


def _call(tool: Tool, arguments: Json, area: OutputArea, approved: Preview | None) -> ToolOutput:
    if approved is None or not isinstance(tool, PreviewedTool):
        return tool.call(arguments, area)
    if (plan := tool.plan(arguments)).preview != approved:
        raise TurnwiseError("A cell has changed since the user was asked, so nothing was done. Read the cells again.")
    return plan.run(area)
