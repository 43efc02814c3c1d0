"""What is known about a conversation, for showing. Nothing may decide by it: that is the driver's job."""

import time
from collections import deque
from dataclasses import dataclass

from turnwise._driver import events as e
from turnwise._session.approvals import Request
from turnwise._text import one_line

MAX_TRACE = 10_000


@dataclass(frozen=True)
class Status:
    phase: str  # starting, idle, running or stopped
    self_started: bool
    stopping: bool
    retry: e.Retry | None
    silent_seconds: float
    held: tuple[str, ...]
    tasks: tuple[str, ...]
    requests: tuple[Request, ...]
    model: str
    mode: str
    context_tokens: int
    context_window: int
    cost: float
    billing: str

    @property
    def active(self) -> bool:
        return self.phase in ("starting", "running") or bool(self.held or self.tasks or self.requests)


class Facts:
    """Gathers what the CLI reports about itself."""

    def __init__(self) -> None:
        self.commands: tuple[e.Command, ...] = ()
        self.models: tuple[str, ...] = ()
        self.billing = self.model = self.session_id = ""
        self.context_tokens = self.context_window = 0
        self.retry: e.Retry | None = None
        self.last_heard = time.monotonic()
        self.spent = 0.0  # over every CLI and every clear
        self.turn_cost = 0.0
        self._cli_total = 0.0

    def new_cli(self) -> None:
        self._cli_total, self.retry = 0.0, None

    def observe(self, event: e.Event) -> None:
        self.last_heard = time.monotonic()
        match event:
            case e.Retry(parent=None):
                self.retry = event
            case e.TextDelta() | e.ThinkingDelta() | e.DraftStarted():
                self.retry = None
            case e.Init(session_id, model):
                self.session_id, self.model = session_id, model or self.model
            case e.Stored(context_tokens=size):
                self.context_tokens = size or self.context_tokens
                self.retry = None
            case e.CommandsChanged(commands):
                self.commands = commands
            case e.Result(total_cost=total):
                # Some CLIs start the total again at a clear, and some do not.
                self.turn_cost = total - self._cli_total if total >= self._cli_total else total
                self.spent += self.turn_cost
                self._cli_total, self.retry = total, None
                self.context_window = event.context_windows.get(self.model, self.context_window)


class Trace:
    def __init__(self) -> None:
        self._started = time.monotonic()
        self._lines: deque[str] = deque(maxlen=MAX_TRACE)

    def add(self, name: str, detail: str = "") -> None:
        self._lines.append(f"{time.monotonic() - self._started:.3f} {name} {one_line(detail, 60)}".rstrip())

    def lines(self) -> list[str]:
        return list(self._lines)
