"""The background tasks of one CLI. They end with it, so the driver must know of them before it replaces one."""

from turnwise._driver import effects as fx
from turnwise._driver import events as e
from turnwise._text import count, one_line


class Tasks:
    """Follows both the CLI's lines about single tasks and, on newer CLIs, its list of all of them."""

    def __init__(self) -> None:
        self._descriptions: dict[str, str] = {}  # by id
        self._listed: set[str] = set()
        self._stopping: set[str] = set()
        self.reports_due = 0  # tasks that have finished, and that the model has yet to hear of

    @property
    def alive(self) -> tuple[str, ...]:
        return tuple(self._descriptions.values())

    @property
    def not_stopping(self) -> list[str]:
        """Those that the user has not asked to stop."""
        return [description for id, description in self._descriptions.items() if id not in self._stopping]

    def why_not(self, cause: str) -> str:
        return (
            f"{cause} restarts the CLI, which would end {count(len(self.not_stopping), 'background task')} "
            f"({one_line(', '.join(self.not_stopping))}). Nothing was changed or sent. Use %wait or %stop first."
        )

    def stop(self) -> list[fx.Effect]:
        self._stopping, self.reports_due = set(self._descriptions), 0
        return [fx.StopTask(id) for id in self._descriptions]

    def follow(self, event: e.TaskStarted | e.TaskEnded | e.TasksListed, *, interrupting: bool) -> list[fx.Effect]:
        match event:
            case e.TaskStarted(id, description=description):
                self._descriptions[id] = description
                return [fx.Trace("taskStarted")]
            case e.TaskEnded(id, state):
                by_interrupt = interrupting and state is e.CallState.STOPPED and id not in self._stopping
                return self._end(fx.TaskOver(id, state, by_interrupt))
            case e.TasksListed(descriptions):
                # Only a task that was on the list can leave it: one that runs in the foreground is never there.
                gone, self._listed = self._listed - descriptions.keys(), set(descriptions)
                self._descriptions |= descriptions
                return [effect for id in sorted(gone) for effect in self._end(fx.TaskOver(id, None))]

    def _end(self, over: fx.TaskOver) -> list[fx.Effect]:
        self._stopping.discard(over.id)
        if self._descriptions.pop(over.id, None) is None:
            return []
        self.reports_due += over.state in (e.CallState.DONE, e.CallState.FAILED)
        return [over, fx.Trace("taskEnded")]
