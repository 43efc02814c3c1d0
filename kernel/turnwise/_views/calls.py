"""A tool call: one line with its state, which unfolds to its input, its subagent's work and its result."""

import functools
import textwrap

from turnwise._cli.tool_profiles import ToolProfile, View
from turnwise._driver.events import CallState, Decider, ToolCall, ToolResult
from turnwise._text import count, cut_middle, one_line, printable, uncoloured
from turnwise._views import inputs, markdown, markup
from turnwise._views.blocks import thumbnail
from turnwise._views.layout import Block
from turnwise._views.markup import Rendered

MAX_SHOWN_CHARACTERS = 6000
_STATES = {
    CallState.RUNNING: ("●", markup.BLUE),
    CallState.WAITING: ("●", markup.AMBER),
    CallState.DONE: ("✓", markup.GREEN),
    CallState.FAILED: ("✗", markup.RED),
    CallState.DENIED: ("⊘", markup.AMBER),
    CallState.REFUSED: ("✗", markup.AMBER),
    CallState.STOPPED: ("■", markup.GREY),
}
_NOT_RUN = {Decider.WITHDRAWN: CallState.STOPPED, Decider.TOOL: CallState.REFUSED}
_cut = functools.partial(cut_middle, limit=MAX_SHOWN_CHARACTERS)


class ToolCallView(Block):
    """One call, with its subagent's blocks as its children."""

    def __init__(self, call: ToolCall, profile: ToolProfile, parent: "ToolCallView | None") -> None:
        self.parent = parent
        self.children: list[Block] = []
        self.decisions: list[Block] = []  # shown under it, outside the fold
        self.state, self.note = CallState.RUNNING, ""
        self.in_background = self.is_waiting = self.was_not_run = False
        self._title, self._headline = inputs.title(call.name), printable(inputs.headline(call.input))
        self._runs_here = bool(profile.python(call.input))
        if self._runs_here and profile.view is View.ARGUMENTS:  # a user's function, whose result is shown under this
            self._headline = printable(one_line(", ".join(f"{name}={it!r}" for name, it in call.input.items())))
        # A plan, or code for this notebook, is the point of the call, so it is shown unfolded and whole.
        match call.input:
            case {"code": str(code)} if profile.view is View.CODE:
                self._point, self._input = markdown.fence(code, "python"), inputs.Shown("", printable(code))
            case {"edits": list(edits)} if profile.view is View.CELL_EDITS:
                self._headline = count(len(edits), "edit")
                self._point, self._input = "", inputs.shown(profile.view, call.input, _cut)
            case {"plan": str(plan)} if profile.view is View.PLAN:
                self._point, self._input = markdown.safe(plan), inputs.Shown("", printable(plan))
            case _:
                self._point, self._input = "", inputs.shown(profile.view, call.input, _cut)
        self._result = inputs.Shown("", "")

    @property
    def name(self) -> str:
        return f"{self._title} {self._headline}".rstrip()

    @property
    def busy(self) -> bool:
        return self.state is CallState.RUNNING

    def note_not_run(self, by: Decider) -> None:
        self.state, self.was_not_run = _NOT_RUN.get(by, CallState.DENIED), True

    def finish(self, result: ToolResult) -> None:
        if self.was_not_run or (self.in_background and not result.is_error):
            return  # the result is only a note for the model
        self.state = CallState.FAILED if result.is_error else CallState.DONE
        if result.was_stopped:
            self.state = CallState.STOPPED
        elif not self._point or result.is_error:  # Python's output is in the cell, and the others' is for the model
            text = printable(_cut(uncoloured(result.text)))
            html = markup.pre(markup.escape(text)) if text else ""
            self._result = inputs.Shown(html + "".join(map(thumbnail, result.images)), text)

    def render(self) -> Rendered:
        state = CallState.WAITING if self.is_waiting else self.state
        mark, colour = _STATES[state]
        headline = self._headline
        where = " in the background" if self.in_background and state is CallState.RUNNING else ""
        said = " · ".join(filter(None, [state + where, self.note]))
        summary = " ".join(
            [
                markup.coloured(mark, colour),
                f"<b>{markup.words(self._title)}</b>",
                markup.code(headline) if headline else "",
                markup.coloured(markup.words(said), markup.GREY),
            ]
        )
        children = [child.rendered() for child in self.children]
        inner = [self._point] if self._point else []
        inner += [child.markdown for child in children]
        result = "" if self._runs_here else self._result.html
        is_open = bool(self._point) and not self.is_waiting  # a request shows it already
        if inner:
            html = markup.fold(summary, self._input.html, "\n\n".join([*inner, result]), open=is_open)
        else:
            html = markup.fold(summary, self._input.html + result)
        details = [self._input.plain if self._input.plain != headline else ""]
        if self.state is not CallState.RUNNING:
            details += [*(child.plain for child in children), self._result.plain]
        body = textwrap.indent(cut_middle("\n".join(filter(None, details)), 2 * MAX_SHOWN_CHARACTERS), "    ")
        parts = [Rendered(html, f"{mark} {self.name} ({said})\n{body}".rstrip())]
        parts += (decision.rendered() for decision in self.decisions)
        return Rendered("".join(part.markdown for part in parts), "\n".join(part.plain for part in parts))
