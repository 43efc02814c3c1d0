"""Which transcript a piece of content belongs in, when that is not simply the owner of the running turn."""

import dataclasses
from collections import OrderedDict, deque
from collections.abc import Sequence
from dataclasses import dataclass

from turnwise._driver import events as e
from turnwise._driver.effects import Kind
from turnwise._session.reply import Finished, Listener, Reply, TaskState, Unprompted

_CALLS_KEPT = 200
_TASK_STATES = {"completed": "done", "failed": "failed"}


@dataclass(frozen=True)
class Task:
    description: str
    call_id: str
    listener: Listener
    is_nested: bool  # a subagent's own, whose end is news to that subagent alone


@dataclass(frozen=True)
class _Call:
    listener: Listener
    is_nested: bool


class Router:
    def __init__(self) -> None:
        self.tasks: dict[str, Task] = {}
        self.latest: Listener = lambda content: None  # where content goes that belongs nowhere else
        self._calls: OrderedDict[str, _Call] = OrderedDict()
        self._causes: deque[Task] = deque(maxlen=_CALLS_KEPT)  # tasks whose end the CLI has yet to act on
        self._unprompted: Listener | None = None  # has the turn that the CLI started

    @property
    def expects_a_turn(self) -> bool:
        """A task has ended, and the CLI will probably start a turn about it."""
        return bool(self._causes)

    def deliver(self, owner: Listener | None, content: e.Content) -> None:
        if isinstance(content, e.Decided):
            listener = self.for_call(content.call_id)
        elif content.parent is not None:
            listener = self.for_call(content.parent)
        elif isinstance(content, e.ToolResult):
            listener = self.for_call(content.id)
            self._causes.clear()  # the model hears of them with this result, so they will start no turn
        elif owner is not None:
            listener = owner
        elif isinstance(content, e.Notice | e.DraftStarted | e.Retry) and self._unprompted is None:
            listener = self.latest  # not worth a label of its own
        else:
            listener = self._label_unprompted()
        if isinstance(content, e.ToolCall):
            self._calls[content.id] = _Call(listener, is_nested=content.parent is not None)
            if len(self._calls) > _CALLS_KEPT:
                self._calls.popitem(last=False)
        elif isinstance(content, e.ToolResult) and any(task.call_id == content.id for task in self.tasks.values()):
            listener(TaskState(content.id, "running"))
        listener(content)

    def for_call(self, call_id: str, task_id: str | None = None) -> Listener:
        if call_id in self._calls:
            return self._calls[call_id].listener
        tasks = (task for id, task in self.tasks.items() if id == task_id or task.call_id == call_id)
        return next((task.listener for task in tasks), self.latest)

    def follow_task(self, event: e.TaskStarted | e.TaskEnded) -> None:
        if isinstance(event, e.TaskStarted):
            call = self._calls.get(event.call_id, _Call(self.latest, is_nested=False))
            self.tasks[event.id] = Task(event.description, event.call_id, call.listener, call.is_nested)
        elif (task := self.tasks.pop(event.id, None)) is not None:
            task.listener(TaskState(task.call_id, _TASK_STATES.get(event.status, "stopped")))
            if event.status != "stopped" and not task.is_nested:
                self._causes.append(task)

    def hand_over(self, previous: Listener | None, so_far: Finished) -> None:
        """The running turn has taken in a message, which gets the rest of it."""
        if (listener := previous or self._unprompted) is not None:
            listener(e.Notice("A later message joined this turn, so the rest is under that one."))
            listener(dataclasses.replace(so_far, goes_on=True))
        self._unprompted = None

    def finish_turn(self, members: Sequence[Reply], finished: Finished) -> None:
        listener, self._unprompted = members[-1].listener if members else self._unprompted, None
        if listener is not None:
            listener(finished)
        elif self._causes:
            self._causes.popleft()  # when tasks end together, all but the last get an empty turn
        if members and (members[-1].submission.kind is Kind.MESSAGE or finished.tokens_out):
            self.latest = members[-1].listener

    def cli_gone(self) -> None:
        for task in self.tasks.values():
            task.listener(TaskState(task.call_id, "stopped"))
            task.listener(e.Notice(f"Background work ended with the CLI: {task.description}", warning=True))
        self.tasks.clear()
        self._calls.clear()
        self._causes.clear()

    def _label_unprompted(self) -> Listener:
        if self._unprompted is None:
            cause = self._causes.popleft() if self._causes else None
            self._unprompted = cause.listener if cause else self.latest
            self._unprompted(Unprompted(cause.description if cause else ""))
        return self._unprompted
