"""Which transcript a piece of content belongs in, when that is not simply the owner of the running turn."""

import re
from collections import OrderedDict, deque

from msgspec import Struct
from msgspec.structs import replace

from turnwise._driver import events as e
from turnwise._driver.effects import TaskOver
from turnwise._driver.events import CallState
from turnwise._session.content import Finished, Listener, TaskState, Unprompted

_ANSWERED_CALLS_KEPT = 200


class _ShownCall(Struct, frozen=True):
    """Where a tool call was shown."""

    name: str
    listener: Listener
    is_nested: bool  # a subagent's own, whose end is news to that subagent alone


class _BegunTask(Struct):
    """Work that a call began."""

    description: str
    call_id: str
    call: _ShownCall
    in_background: bool = False  # its call has returned


class Router:
    """Called with the conversation locked, so the listeners that it is given must only queue."""

    def __init__(self) -> None:
        self.latest: Listener = lambda content: None  # where content goes that belongs nowhere else
        self._tasks: dict[str, _BegunTask] = {}
        self._open: dict[str, _ShownCall] = {}
        self._answered: OrderedDict[str, _ShownCall] = OrderedDict()  # a line about one can still come late
        self._unreported: deque[_BegunTask] = deque(maxlen=_ANSWERED_CALLS_KEPT)  # finished; the model has yet to hear
        self._unprompted: Listener | None = None  # has the turn that the CLI started

    def deliver(self, owner: Listener | None, content: e.Content) -> None:
        if isinstance(content, e.Decided):
            listener = self.for_call(content.call_id)
        elif content.parent is not None:
            listener = self.for_call(content.parent)
        elif isinstance(content, e.ToolResult):
            listener = self.for_call(content.id)
            self._unreported.clear()  # the model hears of them with this result, so they will start no turn
        elif owner is not None:
            listener = owner
        elif isinstance(content, e.Notice | e.DraftStarted | e.Retry) and self._unprompted is None:
            listener = self.latest  # not worth a label of its own
        else:
            listener = self._label_unprompted()
        if isinstance(content, e.ToolCall):
            self._open[content.id] = _ShownCall(content.name, listener, is_nested=content.parent is not None)
        elif isinstance(content, e.ToolResult):
            self._close_call(content.id)
        listener(content)

    def for_call(self, call_id: str, task_id: str | None = None) -> Listener:
        if (call := self._call(call_id)) is None and task_id in self._tasks:
            call = self._tasks[task_id].call
        return call.listener if call else self.latest

    def newest_call_to(self, server: str) -> str:
        """The call that a server's question is probably about. The CLI does not say."""
        prefix = f"mcp__{re.sub(r'[^A-Za-z0-9_-]', '_', server)}__"
        return next((id for id, call in reversed(self._open.items()) if call.name.startswith(prefix)), "")

    def task_started(self, event: e.TaskStarted) -> None:
        call = self._call(event.call_id) or _ShownCall("", self.latest, is_nested=False)
        self._tasks[event.id] = _BegunTask(event.description, event.call_id, call)

    def task_stopping(self, id: str, owner: Listener | None) -> None:
        """Stop ends more than the turn, and the turn's cell says so."""
        if owner is not None and (task := self._tasks.get(id)) and task.in_background:
            owner(e.Notice(f"Stop also ends the background task “{task.description}”.", warning=True))

    def task_over(self, over: TaskOver, owner: Listener | None) -> None:
        if (task := self._tasks.pop(over.id, None)) is None:
            return
        listener = task.call.listener
        self._remember(task.call_id, task.call)
        listener(TaskState(task.call_id, over.state or CallState.STOPPED))
        if over.state is None:
            listener(e.Notice(f"The background task “{task.description}” ended, and the CLI did not say how.", True))
        elif over.by_interrupt and task.in_background:
            text = f"This CLI cannot stop a turn alone, so the background task “{task.description}” was ended too."
            (owner or listener)(e.Notice(text, warning=True))
        elif over.state is not CallState.STOPPED and not task.call.is_nested:
            self._unreported.append(task)

    def hand_over(self, previous: Listener | None, so_far: Finished) -> None:
        """The running turn has taken in a message, which gets the rest of it."""
        if (listener := previous or self._unprompted) is not None:
            listener(e.Notice("A later message joined this turn, so the rest is under that one."))
            listener(replace(so_far, goes_on=True))
        self._unprompted = None

    def finish_turn(self, owner: Listener | None, finished: Finished) -> None:
        listener, self._unprompted = owner or self._unprompted, None
        if listener is not None:
            listener(finished)
        elif self._unreported:
            self._unreported.popleft()  # when tasks end together, all but the last get an empty turn

    def cli_gone(self) -> None:
        for task in self._tasks.values():
            task.call.listener(TaskState(task.call_id, CallState.STOPPED))
            task.call.listener(e.Notice(f"Background work ended with the CLI: {task.description}", warning=True))
        for kept in (self._tasks, self._open, self._answered, self._unreported):
            kept.clear()

    def _call(self, id: str) -> _ShownCall | None:
        tasks = (task.call for task in self._tasks.values() if task.call_id == id)
        return self._open.get(id) or self._answered.get(id) or next(tasks, None)

    def _close_call(self, id: str) -> None:
        if (call := self._open.pop(id, None)) is not None:
            self._remember(id, call)
        for task in self._tasks.values():
            if task.call_id == id:
                task.in_background = True
                task.call.listener(TaskState(id, CallState.RUNNING))

    def _remember(self, id: str, call: _ShownCall) -> None:
        self._answered[id] = call
        if len(self._answered) > _ANSWERED_CALLS_KEPT:
            self._answered.popitem(last=False)

    def _label_unprompted(self) -> Listener:
        if self._unprompted is None:
            cause = self._unreported.popleft() if self._unreported else None
            self._unprompted = cause.call.listener if cause else self.latest
            self._unprompted(Unprompted(cause.description if cause else ""))
        return self._unprompted
