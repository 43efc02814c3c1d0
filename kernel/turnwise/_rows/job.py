"""One call of `ask_each`: what to send and when, what to do with each response, and when to stop.

All of that is decided on one thread, which the others reach through its inbox. Only keeping an answer and counting its
cost happen where it arrives, so that neither is lost if the job has ended by then.
"""

import functools
import math
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

from turnwise._errors import TurnError, TurnwiseError
from turnwise._rows.batches import Batches
from turnwise._rows.cache import CachedAnswer
from turnwise._rows.call import Host, RowsCall, Setup
from turnwise._rows.pace import Pace
from turnwise._rows.pool import Backend, Pool
from turnwise._rows.progress import RowsProgress, duration
from turnwise._rows.sheet import PendingRow, Sheet
from turnwise._rows.worker import Response, RowRequest, Verdict
from turnwise._session import failures
from turnwise._text import count

MAX_TRIES = {Verdict.FAULT: 4, Verdict.NO_CLI: 4, Verdict.REJECTED: 2}  # for one row
MAX_BATCH_BYTES = 8 * 2**20
TICK_SECONDS = 0.25


class Job:
    """Making one reads the rows and the caches, on the caller's thread. Any thread may `stop` it."""

    def __init__(self, call: RowsCall, host: Host) -> None:
        self.ended: Future[None] = Future()  # once no worker is left
        self.ended.set_running_or_notify_cancel()  # so that cancelling an `await` on it leaves it alone
        self._call, self._host, self._setup = call, host, Setup(call, host)
        self._sheet = Sheet(call.table, call.shape, self._setup.is_denied)
        self._pace = Pace(call.workers)
        self._inbox: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._halt: TurnwiseError | None = None  # why nothing more is sent
        self._is_stopped = False  # and what is in flight is not waited for
        self._in_flight: set[str] = set()  # digests
        self._unexplained: set[str] = (
            set()
        )  # rows with a lasting error that may be the account's, since the last answer
        self._batches_out = self._rows_paid = 0
        self._cost, self._is_scripted, self._limit = 0.0, self._setup.is_scripted, ""
        self._read_caches()
        if host.is_strict:
            self._forbid_calls()
        for cache in self._setup.caches if self._sheet.open else ():
            cache.check_writable()
        self._waiting = deque(self._sheet.open.values())
        self._started_at, self._open_at_start = time.monotonic(), len(self._waiting)

    @property
    def description(self) -> str:
        return f"ask_each on {count(self._sheet.progress().total, 'row')}"

    @property
    def outcomes(self) -> Mapping[str, str | TurnwiseError]:
        """By the digest of a row. It grows until the job has ended."""
        return self._sheet.closed

    def start(self, show: Callable[[RowsProgress], None]) -> None:
        """`show` is called on the job's thread, a few times a second and once at the end."""
        threading.Thread(target=self._run, args=[show], name="turnwise-rows", daemon=True).start()

    def stop(self) -> None:
        self._is_stopped = True
        self._inbox.put(lambda: None)

    def results(self) -> Any:
        """Once it has ended."""
        self.ended.result()
        error = self._sheet.error(self._halt, is_cached=bool(self._setup.caches))
        # Rows that were never asked must not pass for rows that failed.
        if error is not None and (self._call.raises or self._sheet.open):
            raise error
        return self._sheet.results()

    # The loop

    def _run(self, show: Callable[[RowsProgress], None]) -> None:
        task, executor = self._setup.task, self._call.executor
        try:
            backend = Pool(task, self._setup.machine) if executor is None else Batches(task, executor)
            try:
                self._work(backend, show)
            except TurnwiseError as error:
                self._halt = error
            finally:
                backend.close()
            while not self._inbox.empty():
                self._inbox.get()()
            if self._is_stopped:
                self._halt_for("Stopped.")
            show(self._progress(is_over=True))
        except BaseException as error:  # from a validator of the user's, most likely
            self.ended.set_exception(error)
        else:
            self.ended.set_result(None)

    def _work(self, backend: Backend, show: Callable[[RowsProgress], None]) -> None:
        next_tick = 0.0
        while True:
            self._send_what_is_allowed(backend)
            if self._is_stopped or not (self._batches_out or (self._waiting and not self._halt)):
                return
            if time.monotonic() >= next_tick:
                show(self._progress(is_over=False))
                next_tick = time.monotonic() + TICK_SECONDS
            try:
                handle = self._inbox.get(timeout=max(next_tick - time.monotonic(), 0))
            except queue.Empty:
                continue
            handle()

    def _send_what_is_allowed(self, backend: Backend) -> None:
        pace = self._pace
        while self._waiting and not (self._halt or self._is_stopped):
            limit = 1 if self._unexplained else pace.limit  # one more row tells whose error it is
            if self._batches_out >= limit or time.monotonic() < pace.resumes_at:
                return
            share = math.ceil((len(self._waiting) + len(self._in_flight)) / self._call.workers)
            if not (size := self._affordable(min(share, backend.largest_batch))):
                return
            self._read_caches()  # another process may be asking the same
            if batch := self._next_batch(size):
                on_throttled = functools.partial(self._inbox.put, functools.partial(pace.throttled, pace.round))
                backend.send(batch, functools.partial(self._arrived, pace.round), on_throttled)
                self._batches_out += 1
                self._in_flight.update(request.row for request in batch)

    def _affordable(self, wanted: int) -> int:
        """Rows in flight count as spent, at the mean price so far. The first goes alone, to find that price."""
        host, kernel_budget = self._host, self._host.options.max_budget_usd or math.inf
        left = math.inf
        for spent, budget in ((self._cost, self._call.budget), (host.spent(), kernel_budget)):
            if spent >= budget:
                self._halt = TurnError(failures.over_budget(spent, budget))
                return 0
            left = min(left, budget - spent)
        if left == math.inf or (self._rows_paid and not self._cost):
            return wanted
        rows = math.ceil(left / (self._cost / self._rows_paid)) if self._rows_paid else 1
        return max(min(wanted, rows - len(self._in_flight)), 0)

    def _next_batch(self, size: int) -> list[RowRequest]:
        batch: list[RowRequest] = []
        while self._waiting and len(batch) < size and not self._is_stopped:
            if sum(request.size for request in batch) > MAX_BATCH_BYTES:
                break
            if (entry := self._waiting.popleft()).row.digest in self._sheet.open:
                try:
                    batch.append(entry.request())
                except TurnwiseError as error:
                    self._sheet.fail(entry, error)
        return batch

    # Responses

    def _arrived(self, sent_in: int, responses: list[Response]) -> None:
        """Called on any thread."""
        self._host.charge(sum(response.cost for response in responses))
        unkept = None
        for answer in (_answer(it) for it in responses if it.verdict is Verdict.ANSWERED):
            for cache in self._setup.caches:
                try:
                    cache.add(answer)
                except TurnwiseError as error:
                    unkept = error
        self._inbox.put(functools.partial(self._take_batch, sent_in, responses, unkept))

    def _take_batch(self, sent_in: int, responses: list[Response], unkept: TurnwiseError | None) -> None:
        self._batches_out -= 1
        self._halt = self._halt or unkept
        for response in responses:
            self._take_news(sent_in, response)
            self._in_flight.discard(response.row)
            if (entry := self._sheet.open.get(response.row)) is not None:
                self._take(entry, response)

    def _take_news(self, sent_in: int, response: Response) -> None:
        """What it means for the job as a whole."""
        self._cost += response.cost
        self._is_scripted |= response.is_scripted
        if response.verdict is Verdict.BUSY:
            self._pace.turned_away(sent_in, time.monotonic())
        elif response.was_throttled:
            self._pace.throttled(sent_in)
        if response.verdict is Verdict.ANSWERED:
            self._pace.answered(sent_in)
            self._rows_paid += 1
            self._unexplained.clear()
        if response.limit:
            self._limit = response.limit
            self._halt_for(f"{response.limit} ask_each stops there, and an API key has no such limit.")
        elif response.verdict is Verdict.FATAL or (response.verdict is Verdict.BUSY and self._pace.has_given_up):
            self._halt_for(response.text)

    def _take(self, entry: PendingRow, response: Response) -> None:
        """What it means for its row."""
        verdict = response.verdict
        if verdict is Verdict.ANSWERED and self._sheet.take(_answer(response), is_cached=False):
            if response.warning:
                self._sheet.warn(entry, response.warning)
            return
        entry.misfits += verdict is Verdict.ANSWERED
        if entry.misfit is not None and entry.misfits > self._call.retries:
            self._sheet.fail(entry, entry.misfit)
        elif verdict is Verdict.BAD_ROW:
            self._sheet.fail(entry, TurnError(response.text))
        elif verdict in MAX_TRIES:
            self._take_error(entry, response)
        else:
            self._waiting.appendleft(entry)

    def _take_error(self, entry: PendingRow, response: Response) -> None:
        """One that is not known to be about the row, so the row never fails of it. It stays without an answer."""
        verdict = response.verdict
        entry.faults += 1
        is_given_up = entry.faults >= MAX_TRIES[verdict]
        if is_given_up or verdict is Verdict.REJECTED:
            self._unexplained.add(response.row)
        if len(self._unexplained) > 1 or (is_given_up and verdict is Verdict.NO_CLI):
            self._halt_for(response.text)
        elif is_given_up:
            entry.error = TurnError(response.text)
        elif verdict is Verdict.REJECTED:
            self._waiting.append(entry)
        else:
            self._waiting.appendleft(entry)

    def _halt_for(self, reason: str) -> None:
        self._halt = self._halt or TurnError(reason)

    # The caches

    def _read_caches(self) -> None:
        recording = self._setup.recording
        for cache in self._setup.caches:
            for answer in cache.read_new():
                is_wanted = answer.row in self._sheet.open and answer.row not in self._in_flight
                if is_wanted and self._sheet.take(answer, is_cached=True) and recording and cache is not recording:
                    recording.add(answer)

    def _forbid_calls(self) -> None:
        """A row whose recorded answers do not fit fails as it did then."""
        for entry in list(self._sheet.open.values()):
            if entry.misfit is not None:
                self._sheet.fail(entry, entry.misfit)
        if unrecorded := [position for entry in self._sheet.open.values() for position in entry.positions]:
            raise TurnwiseError(
                f"The recording has no answer for {count(len(unrecorded), 'row')}, from "
                f"{self._call.table.name_of(unrecorded[0])} on: the row, the prompt, the type or the model is new. "
                "--strict forbids calling the model. Run without it to record this."
            )

    def _progress(self, *, is_over: bool) -> RowsProgress:
        now, left = self._sheet.progress(), len(self._sheet.open)
        now.cost, now.seconds = self._cost, time.monotonic() - self._started_at
        now.is_scripted, now.is_over = self._is_scripted, is_over
        if self._rows_paid and (settled := self._open_at_start - left):
            now.projected_cost, now.seconds_left = now.cost * (1 + left / settled), now.seconds * left / settled
        if (pause := self._pace.resumes_at - time.monotonic()) > 0:
            now.pacing = f"rate limited, waiting {duration(pause)}"
        elif self._pace.is_slowed:
            now.pacing = f"rate limited, {self._pace.limit} of {self._call.workers} workers"
        if is_over and not (left or (self._call.raises and now.failed)):  # or an error will say it
            now.warnings += (*self._sheet.failures(), *filter(None, [self._limit]))
        elif is_over and left and self._is_stopped and self._setup.caches:
            now.warnings += ("The answers so far are cached. Run this again to go on.",)
        return now


def _answer(response: Response) -> CachedAnswer:
    return CachedAnswer(response.row, response.text, response.model)
