"""What is known about a conversation, for showing. Whether a turn is running is copied here, never worked out."""

import time
from collections import deque
from collections.abc import Mapping

from msgspec import Struct, field

from turnwise._cli.options import Options
from turnwise._driver import events as e
from turnwise._driver import system_lines, wire
from turnwise._driver.effects import Phase
from turnwise._session import commands
from turnwise._session.content import Finished
from turnwise._session.requests import Request
from turnwise._text import one_line

MAX_TRACE = 10_000
SILENCE_SECONDS = 15
OFFLINE = "TURNWISE_OFFLINE"  # set by the demo, so that the scripted model is always marked as such


class Facts(Struct):
    """What the CLI has reported about itself."""

    scripted: bool = False
    commands: Mapping[str, e.Command] = {}
    models: tuple[str, ...] = ()
    billing: str = ""
    model: str = ""
    context_tokens: int = 0
    context_window: int = 0
    retry: e.Retry | None = None
    last_heard: float = field(default_factory=time.monotonic)
    spent: float = 0.0  # over every CLI and every clear
    _turn_cost: float = 0.0
    _cli_total: float = 0.0

    def new_cli(self, env: Mapping[str, str]) -> None:
        self._cli_total, self.retry, self.scripted = 0.0, None, bool(env.get(OFFLINE))

    def forget_context(self) -> None:
        self.context_tokens = 0

    def forget_model(self) -> None:
        self.model = ""

    def read_introduction(self, body: e.Json) -> None:
        self.commands = commands.index(system_lines.commands(body))
        self.models, self.billing = wire.models(body), wire.billing(body)

    def note_activity(self) -> None:
        self.last_heard = time.monotonic()

    @property
    def silent_seconds(self) -> float:
        return time.monotonic() - self.last_heard

    def observe(self, event: e.Event) -> bool:
        """Returns whether this is worth showing now. The rest waits for the end of the turn."""
        was_stalled = self.retry is not None or self.silent_seconds >= SILENCE_SECONDS
        self.note_activity()
        match event:
            case e.Retry():
                self.retry = event
                return True
            case e.Content():
                self.retry = None
            case e.Init(model=model) if model != self.model:
                self.model = model
                return True
            case e.Stored(context_tokens=size):
                self.context_tokens = size or self.context_tokens
            case e.CommandsChanged(listed):
                self.commands = commands.index(listed)
            case e.Result(total_cost=total):
                total = total or (self._cli_total if event.is_error else 0)  # a failure may report nothing
                # Some CLIs start the total again at a clear, and some do not.
                self._turn_cost = total - self._cli_total if total >= self._cli_total else total
                self.spent += self._turn_cost
                self._cli_total, self.retry = total, None
                self.context_window = event.context_windows.get(self.model, self.context_window)
        return was_stalled or isinstance(event, e.TasksListed | e.ModeChanged)

    def catch_up(self, cli_total: float) -> None:
        """With what the CLI has spent outside a turn."""
        if cli_total > self._cli_total:
            self.spent += cli_total - self._cli_total
            self._cli_total = cli_total

    def usage(self, result: e.Result | None) -> Finished:
        """For the result that was observed last."""
        if result is None:
            return Finished(scripted=self.scripted)
        return Finished(result.seconds, result.tokens_in, result.tokens_out, self._turn_cost, self.scripted)


class Status(Struct, frozen=True):
    """A conversation at one moment."""

    phase: Phase
    self_started: bool
    stopping: bool
    at_rest: bool
    report_is_due: bool  # a task has ended, and the CLI will probably start a turn about it
    held: tuple[str, ...]
    tasks: tuple[str, ...]
    jobs: tuple[str, ...]  # work that goes on beside the conversation
    requests: tuple[Request, ...]
    always: frozenset[str]
    options: Options
    facts: Facts

    @property
    def active(self) -> bool:
        is_pending = bool(self.held or self.tasks or self.jobs or self.requests)
        return is_pending or self.phase in (Phase.STARTING, Phase.RUNNING)


class EventLog:
    """The newest of the driver's events, for `%events`."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._lines: deque[str] = deque(maxlen=MAX_TRACE)

    def add(self, name: str, detail: str = "") -> None:
        self._lines.append(f"{time.monotonic() - self._started:.3f} {name} {one_line(detail, 60)}".rstrip())

    def lines(self) -> list[str]:
        return list(self._lines)
