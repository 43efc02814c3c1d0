"""One submission's events, turned into blocks in its cell as they happen."""

from msgspec.structs import asdict, replace

from turnwise._cli.tool_profiles import ToolProfiles, View
from turnwise._driver import events as e
from turnwise._driver.events import CallState, Decider
from turnwise._secrets import mask
from turnwise._session.content import Asked, Detailed, Finished, TaskState, Unprompted
from turnwise._views import checklist, markup
from turnwise._views.blocks import Line, Preformatted, Prose, Streamed, Thought
from turnwise._views.calls import ToolCallView
from turnwise._views.display import CellDisplay
from turnwise._views.footer import Footer
from turnwise._views.layout import Block


class Transcript:
    """A listener. With `quiet`, the answer's own text is left out, because the caller gets it as a value.

    Such calls are made in loops, so those of one cell share a footer.
    """

    def __init__(
        self, display: CellDisplay, tasks: checklist.Tasks, profiles: ToolProfiles, *, quiet: bool = False
    ) -> None:
        self.replayed = False
        self.is_empty = True
        self._display, self._tasks, self._profiles, self._quiet = display, tasks, profiles, quiet
        self._draft: list[Streamed] = []  # streamed, and not yet confirmed
        self._confirmed: dict[str, list[Streamed]] = {}  # since the last tool result
        self._earlier_attempts: dict[str, list[Streamed]] = {}
        self._by_line: dict[str, list[Streamed]] = {}
        self._calls: dict[str, ToolCallView] = {}
        self._task_calls: dict[str, e.ToolCall] = {}
        self._checklist: checklist.Checklist | None = None
        self._retry: Line | None = None
        self._has_streamed = False

    def __call__(self, content: e.Content) -> None:
        content = _masked(content)
        with self._display.lock:
            self._take(content)
            self.is_empty &= not isinstance(content, e.Text | e.Notice | e.ToolCall)
            first_word = isinstance(content, e.TextDelta) and not self._has_streamed
            self._has_streamed |= first_word
            if first_word or isinstance(content, Finished | TaskState | Asked):
                self._display.paint()
            elif not self.replayed:
                self._display.paint_soon()

    def _take(self, content: e.Content) -> None:
        parent = self._calls.get(content.parent or "")
        match content:
            case e.TextDelta() | e.Text(parent=None) if self._quiet:
                pass
            case e.TextDelta(text):
                self._stream(Prose, text)
            case e.ThinkingDelta(text) if text:
                self._stream(Thought, text)
            case e.DraftStarted():
                self._discard_draft()
                self._earlier_attempts |= self._confirmed
            case e.Text(text, from_model=False) if "\n" in text.strip() and not text.startswith("#"):
                self._add(Preformatted(text), parent)  # laid out for a terminal
            case e.Text(text) | e.Thinking(text) if text.strip():
                kind = Prose if isinstance(content, e.Text) else Thought
                if content.parent is None:
                    self._by_line.setdefault(content.uuid, []).extend(self._confirm(kind, text))
                else:
                    self._add(kind(text), parent)
            case e.ToolCall(id, name) if self._profiles.of(name).view is View.TASK_LIST and content.parent is None:
                self._task_calls[id] = content
            case e.ToolCall(id):
                self._calls[id] = ToolCallView(content, self._profiles.of(content.name), parent)
                self._add(self._calls[id], parent)
            case e.ToolResult():
                self._finish_call(content)
            case Asked(call_id):
                self._mark_waiting(self._calls.get(call_id), waiting=True)
                self._display.on_close.add(self._point_to_wait)
            case e.Decided(call_id, False) if call_id in self._calls and self._calls[call_id].was_not_run:
                pass  # the CLI repeats the user's own denial
            case e.Decided(call_id):
                self._mark_waiting(self._calls.get(call_id), waiting=False)
                self._record_decision(self._calls.get(call_id), content)
            case TaskState(call_id, state) if call := self._calls.get(call_id):
                if state is CallState.RUNNING or call.in_background:
                    call.state, call.in_background = state, True
                    self._touch(call)
            case e.Retracted(uuids):
                for piece in (piece for uuid in uuids for piece in self._by_line.pop(uuid, ())):
                    self._display.remove(piece)
            case e.Retry():
                self._say_retry(content)
            case e.Notice(text, warning):
                self._add(Line(text, markup.AMBER if warning else markup.GREY), parent)
            case Detailed(text, detail):
                self._display.add(Line(text, markup.AMBER, detail))
            case Unprompted(cause):
                self._quiet = False
                after = f", after the background task “{cause}”" if cause else ""
                self._display.add(Line(f"↳ Claude started this turn itself{after}", markup.BLUE))
            case Finished():
                self._finish(content)

    def _add(self, block: Block, parent: ToolCallView | None) -> None:
        if parent is None:
            self._display.add(block)
        else:
            parent.children.append(block)
            self._touch(parent)

    def _touch(self, call: ToolCallView) -> None:
        while call.parent is not None:
            call.changed()
            call = call.parent
        self._display.touch(call)

    # Streamed text is provisional: a retry streams it again, and only the whole message is the truth.

    def _stream(self, kind: type[Streamed], text: str) -> None:
        if self._draft and not isinstance(self._draft[-1], kind):
            self._keep_draft()
        if not self._draft:
            self._extend_draft(kind(growing=True))
            self._display.add(self._draft[-1])
        self._display.hint(None)
        self._draft[-1].append(text)
        self._display.touch(self._draft[-1])

    def _extend_draft(self, piece: Streamed) -> None:
        self._draft.append(piece)
        if isinstance(piece, Prose):
            piece.on_overflow = self._extend_draft

    def _confirm(self, kind: type[Streamed], text: str) -> list[Streamed]:
        sealed = "".join(piece.text for piece in self._draft[:-1])
        if not (self._draft and isinstance(self._draft[-1], kind) and text.startswith(sealed)):
            self._discard_draft()
            self._draft, sealed = [kind()], ""
            self._display.add(self._draft[0])
        self._draft[-1].text = text[len(sealed) :]
        for piece in self._earlier_attempts.pop(text, []):
            self._display.remove(piece)
        self._confirmed[text] = self._draft
        self._keep_draft()
        return self._confirmed[text]

    def _keep_draft(self) -> None:
        if self._draft:
            self._draft[-1].growing = False
            self._display.touch(self._draft[-1])
        self._draft = []

    def _discard_draft(self) -> None:
        for piece in self._draft:
            self._display.remove(piece)
        if self._draft and self._retry is not None:  # move it up, so that the emptied outputs are used again
            self._display.remove(self._retry)
            self._display.add(self._retry)
        self._draft = []

    def _finish_call(self, result: e.ToolResult) -> None:
        if result.parent is None:
            self._end_step()
        if call := self._calls.get(result.id):
            call.finish(result)
            self._touch(call)
        elif task_call := self._task_calls.pop(result.id, None):
            self._update_checklist(task_call, result)

    def _end_step(self) -> None:
        self._confirmed, self._earlier_attempts, self._retry = {}, {}, None

    def _update_checklist(self, call: e.ToolCall, result: e.ToolResult) -> None:
        if result.is_error:
            failed = ToolCallView(call, self._profiles.of(call.name), None)
            failed.finish(result)
            self._display.add(failed)
            return
        checklist.apply(self._tasks, call, result)
        if self._checklist is None:
            self._checklist = checklist.Checklist()
            self._display.add(self._checklist)
        self._checklist.items = list(self._tasks.values())
        self._display.touch(self._checklist)

    def _mark_waiting(self, call: ToolCallView | None, *, waiting: bool) -> None:
        while call is not None and self._display.screen.can_update:
            call.is_waiting = waiting
            call.note = "run %wait to answer" if waiting and self._display.is_closed else ""
            self._touch(call)
            call = call.parent

    def _point_to_wait(self) -> None:
        """The cell has ended, and no longer shows the requests that are open."""
        for call in self._calls.values():
            if call.is_waiting:
                self._mark_waiting(call, waiting=True)

    def _record_decision(self, call: ToolCallView | None, decision: e.Decided) -> None:
        allowed, text = decision.allowed, decision.text
        if call is not None and not allowed:
            call.note_not_run(decision.by)
            self._touch(call)
        if call is not None and decision.by is Decider.ALWAYS:  # a line each would drown a long turn
            call.note = text.lower()
            self._touch(call)
            return
        colour = markup.GREY if allowed and decision.by is not Decider.NOBODY else markup.AMBER
        if call is None:
            self._display.add(Line(text, colour))
        elif call.parent is None and self._display.screen.can_update:
            call.decisions.append(Line(text, colour))
            self._touch(call)
        else:  # a subagent's call is folded away, and a console cannot go back to a call
            self._display.add(Line(text if call is self._display.last else f"{text} ({call.name})", colour))

    def _say_retry(self, retry: e.Retry) -> None:
        cause = f"{retry.status} {retry.cause.replace('_', ' ')}" if retry.status else "a lost connection"
        if self._retry is None:
            self._retry = Line("", markup.AMBER)
            self._display.add(self._retry)
        self._retry.text = f"Retrying after {cause} (attempt {retry.attempt} of {retry.limit})"
        self._retry.text += f". The limit resets on {retry.resets}" if retry.resets else ""
        self._display.touch(self._retry)

    def _finish(self, turn: Finished) -> None:
        self._keep_draft()
        self._end_step()
        self._by_line.clear()
        for call in self._calls.values():
            if call.state is CallState.RUNNING and not (call.in_background or call.parent or turn.goes_on):
                call.state = CallState.STOPPED
                self._touch(call)
        if not (self.replayed or turn.tokens_out or turn.cost or (turn.scripted and self._has_streamed)):
            return
        footer = self._display.total() if self._quiet and self._display.screen.can_update else Footer()
        footer.count(turn, replayed=self.replayed)
        if footer.slot is None:
            self._display.add(footer)
        self._display.touch(footer)


def _masked(content: e.Content) -> e.Content:
    """All but Claude's own words and calls. Those can repeat only what the user typed, and must show what will run."""
    is_claudes = isinstance(content, e.TextDelta | e.ThinkingDelta | e.Thinking | e.ToolCall)
    if is_claudes or (isinstance(content, e.Text) and content.from_model):
        return content
    texts = {name: it for name, it in asdict(content).items() if name in ("text", "detail", "cause")}
    return replace(content, **{name: mask(text) for name, text in texts.items()})
