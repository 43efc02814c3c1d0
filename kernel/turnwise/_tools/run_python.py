"""`run_python`: Claude's code in the user's namespace."""

from turnwise._driver.events import Json
from turnwise._session.tools import ToolOutput, ToolSpec
from turnwise._tools.capture import MAX_RETURNED_CHARACTERS, Capture, new_reader
from turnwise._tools.runner import Runner
from turnwise._tools.tool import CODE, OutputArea, Tool, text_argument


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
        read_only=False,
    )

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    def call(self, arguments: Json, area: OutputArea) -> ToolOutput:
        capture = Capture(area, new_reader())
        try:
            self._runner.run(text_argument(arguments, "code"), capture)
        finally:
            capture.finish()
        return self._runner.result(capture)
