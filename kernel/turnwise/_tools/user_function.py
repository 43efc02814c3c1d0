"""The user's own functions as tools.

A call is written as the Python that the user would type, such as `revenue(year=2024)`, and is run as Claude's own is.
So its output, its masking, its replay, its undo and its export need nothing here.
"""

import functools
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._jupyter.shell import Shell
from turnwise._record.facts.kind import FactKind, Recheck, ResultFacts
from turnwise._record.recorded import Fact, short_digest
from turnwise._session.requests import Preview
from turnwise._session.tools import ToolOutput
from turnwise._tools.runner import Runner
from turnwise._tools.tool import CallPlan, OutputArea, PreviewedTool
from turnwise._tools.toolbox import Toolbox

if TYPE_CHECKING:
    from turnwise._session.functions import Function


class UserFunctions(FactKind):
    """Those of one notebook. Its facts are how each is described, and that one which was called is still a tool."""

    about = "function"

    def __init__(
        self,
        toolbox: Toolbox,
        runner: Runner,
        shell: Shell,
        literal: Callable[[Any], str],
        end_always: Callable[[str], None],
    ) -> None:
        """`literal` writes a value as Python, and `end_always` takes back the approval with these words."""
        self._toolbox, self._runner, self._shell = toolbox, runner, shell
        self._literal, self._end_always = literal, end_always
        self._digests: dict[str, str] = {}  # of what Claude is told of each, by its name
        toolbox.fact_kinds[self.about] = self

    def add(self, function: "Function") -> None:
        if function.name in self._toolbox and function.name not in self._digests:
            raise TurnwiseError(f"{function.name} cannot be a tool, since one of Claude's own tools has that name.")
        spec = function.spec
        self._digests[function.name] = short_digest(spec.description, spec.parameters, spec.definitions)
        self._end_always(str(function.spec.profile.always))
        self._toolbox.add(_FunctionTool(function, self._runner, self._shell, self._literal))

    def offered(self) -> list[Fact]:
        return [Fact(self.about, name, digest) for name, digest in list(self._digests.items())]

    def check(self, fact: Fact, recheck: Recheck) -> str | None:
        now = self._digests.get(fact.subject)
        if fact.call:
            return None if now else f"`{fact.subject}` is no longer a tool"
        return None if now in (None, fact.digest) else f"the tool `{fact.subject}` is new, or is described otherwise"


@dataclass
class _FunctionTool(PreviewedTool):
    function: "Function"
    runner: Runner
    shell: Shell
    literal: Callable[[Any], str]

    def __post_init__(self) -> None:
        self.spec = self.function.spec

    def plan(self, arguments: Json) -> CallPlan:
        """So nobody is asked about a call whose arguments do not fit."""
        self.function.arguments(arguments)
        shown = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
        return CallPlan(Preview(f"{self.spec.name}({shown})"), functools.partial(self._run, arguments))

    def caution(self, arguments: Json) -> str:
        return self.runner.caution([f"{self.spec.name}()"])

    def facts(self, arguments: Json, output: ToolOutput) -> list[Fact]:
        return [Fact(UserFunctions.about, self.spec.name), ResultFacts().capture(output)]

    def _run(self, arguments: Json, area: OutputArea) -> ToolOutput:
        positional, named = self.function.arguments(arguments)
        try:
            written = [*map(self.literal, positional), *(f"{name}={self.literal(it)}" for name, it in named.items())]
        except ValueError as error:
            raise TurnwiseError(f"{self.spec.name} was not called, since {error}.") from None
        call = f"{self._reference()}({', '.join(written)})"
        return self.runner.run(f"await {call}" if self.function.is_async else call, area)

    def _reference(self) -> str:
        """An expression for the function. One that the user has replaced must not answer in the new one's name."""
        function, name, variables = self.function.function, self.spec.name, self.shell.namespace()
        if _is_or_wraps(variables.get(name), function):
            return name
        module, is_top_level = function.__module__, getattr(function, "__qualname__", "") == name
        if is_top_level and module == "__main__":
            raise TurnwiseError(f"{name} is no longer a tool: it was deleted, or defined again without @turnwise.tool.")
        is_in_its_module = is_top_level and _is_or_wraps(getattr(sys.modules.get(module), name, None), function)
        owner = sys.modules[module] if is_in_its_module else getattr(function, "__self__", None)
        for variable, value in variables.items():  # by a variable where there is one, since an undo follows those
            if value is function:
                return variable
            if value is owner and owner is not None:
                return f"{variable}.{name}"
        if is_in_its_module:
            return f"__import__({module!r}, fromlist=['*']).{name}"
        raise TurnwiseError(f"{name} was not called, since no variable holds it. The user can assign it to one.")


def _is_or_wraps(value: Any, function: Callable[..., Any]) -> bool:
    """Another decorator may stand above ours."""
    return callable(value) and inspect.unwrap(value, stop=lambda it: it is function) is function
