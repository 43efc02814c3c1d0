"""The notebook's tools as a set."""

from msgspec.structs import replace

from turnwise._cli.tool_profiles import ToolProfiles
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._jupyter.interrupts import on_main_thread
from turnwise._record.facts.kind import FactKind, unchecked
from turnwise._record.recorded import Fact
from turnwise._record.turn import TurnLog
from turnwise._secrets import mask
from turnwise._session.requests import Preview
from turnwise._session.tools import ToolOutput, ToolSpec
from turnwise._tools.tool import Consent, OutputArea, PreviewedTool, Tool


class Toolbox:
    """Calls a tool by its name. Whatever goes wrong, there is an output, since Claude is waiting for one."""

    def __init__(self, turns: TurnLog) -> None:
        self.profiles = ToolProfiles()
        self.fact_kinds: dict[str, FactKind] = {}  # by what they are about
        self.is_running = False  # on the main thread
        self._turns = turns
        self._tools: dict[str, Tool] = {}
        self._approved: dict[str, Consent] = {}  # by call id, from the approval until the call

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

    def preview(self, name: str, arguments: Json, call_id: str = "") -> Preview | None:
        """Raises TurnwiseError if the call could only fail."""
        if (tool := self._tools.get(name)) is not None:
            self._check_earlier_edits(tool, arguments, call_id)
        if not isinstance(tool, PreviewedTool):
            return None
        (plan := tool.plan(arguments)).rehearse()
        return plan.preview

    def caution(self, name: str, arguments: Json) -> str:
        return self._tools[name].caution(arguments) if name in self._tools else ""

    def hold_to(self, call_id: str, consent: Consent) -> None:
        """The user has allowed this call on seeing a preview, if it has one, so it may do that and nothing else."""
        self._approved[call_id] = consent

    def call(self, name: str, arguments: Json, area: OutputArea, call_id: str = "") -> ToolOutput:
        """Every tool's text is masked here, so a tool need do that itself only before it cuts."""
        output = self._unmasked(name, arguments, area, call_id, consent := self._approved.pop(call_id, Consent()))
        if not (output.is_error or consent.left_out):
            self._turns.sent_together.note_made(call_id)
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

    def _unmasked(self, name: str, arguments: Json, area: OutputArea, call_id: str, consent: Consent) -> ToolOutput:
        is_main = on_main_thread()
        self.is_running |= is_main
        try:
            self._check_earlier_edits(self._tools[name], arguments, call_id)
            return _call(self._tools[name], arguments, area, consent)
        except TurnwiseError as error:
            return ToolOutput(str(error), is_error=True)
        except KeyboardInterrupt:
            return ToolOutput("Interrupted by the user.", is_error=True)
        except Exception as error:
            return ToolOutput(f"{name} failed: {error!r}", is_error=True)
        finally:
            self.is_running &= not is_main

    def _check_earlier_edits(self, tool: Tool, arguments: Json, call_id: str) -> None:
        if tool.spec.profile.runs_python(arguments) and self._turns.sent_together.follows_a_refused_edit(call_id):
            raise TurnwiseError(
                "Nothing was run, since an edit that was sent along with this did not go through whole."
            )


def _call(tool: Tool, arguments: Json, area: OutputArea, consent: Consent) -> ToolOutput:
    if not isinstance(tool, PreviewedTool):
        return tool.call(arguments, area)
    plan = tool.plan(arguments)
    if consent.preview not in (None, plan.preview):
        raise TurnwiseError("A cell has changed since the user was asked, so nothing was done. Read the cells again.")
    return plan.run_within(consent, area) if plan.run_within else plan.run(area)
