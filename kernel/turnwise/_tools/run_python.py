"""`run_python`: Claude's code in the user's namespace."""

from turnwise._cli.tool_profiles import Reach, ToolProfile, View
from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._record.facts.inputs import InputFacts
from turnwise._record.facts.kind import ResultFacts
from turnwise._record.recorded import Fact
from turnwise._session.tools import ToolOutput, ToolSpec
from turnwise._tools.capture import MAX_RETURNED_CHARACTERS
from turnwise._tools.runner import Runner
from turnwise._tools.tool import ANY_PYTHON, CODE, OutputArea, Tool, text_argument


class RunPython(Tool):
    """Runs on the main thread, as the user's own code does, so that plots, signals and GUIs work."""

    spec = ToolSpec(
        "run_python",
        "Run Python in the user's live notebook namespace. The user sees the code and its output. You get prints, the "
        f"last expression and tracebacks, cut to {MAX_RETURNED_CHARACTERS:,} characters, and plots as images. "
        "HTML comes as its text, and a chart that cannot be drawn here as its labels and first values. "
        "Top-level await and IPython magics work; input() does not.",
        CODE,
        required=("code",),
        profile=ToolProfile(
            always=ANY_PYTHON,
            view=View.CODE,
            sees_outside=False,
            changes=Reach.NOTEBOOK,
            python=lambda arguments: fields.text(arguments, "code"),
            runs_again=True,
        ),
    )

    def __init__(self, runner: Runner, inputs: InputFacts) -> None:
        self._runner, self._inputs, self._results = runner, inputs, ResultFacts()
        self.fact_kinds = [self._results, inputs]

    def call(self, arguments: Json, area: OutputArea) -> ToolOutput:
        return self._runner.run(text_argument(arguments, "code"), area)

    def caution(self, arguments: Json) -> str:
        return self._runner.caution([fields.text(arguments, "code")])

    def facts(self, arguments: Json, output: ToolOutput) -> list[Fact]:
        return [self._results.capture(output), self._inputs.capture(fields.text(arguments, "code"))]
