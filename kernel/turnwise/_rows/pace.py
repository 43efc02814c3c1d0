"""How many workers may be busy. As in TCP, a 429 halves that, and each round of answers adds one. It has no clock."""

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1.0, 60.0
MAX_PAUSES = 9  # in a row, which come to four minutes


class Pace:
    """Requests that were sent together fail together. `round` tells them apart, so that they count as one."""

    def __init__(self, workers: int) -> None:
        self.round = 0
        self.resumes_at = 0.0
        self._workers, self._window = workers, float(workers)
        self._halved = self._paused = -1  # the last round that did so
        self._pauses = 0

    @property
    def limit(self) -> int:
        return int(self._window)

    @property
    def is_slowed(self) -> bool:
        return self.limit < self._workers

    @property
    def has_given_up(self) -> bool:
        return self._pauses > MAX_PAUSES

    def answered(self, sent_in: int) -> None:
        self._pauses = 0
        if sent_in > self._halved:
            self._window = min(self._window + 1 / self.limit, self._workers)

    def throttled(self, sent_in: int) -> None:
        """The CLI has had a 429, and is trying again."""
        if sent_in > self._halved:
            self._window, self._halved = max(self._window / 2, 1), self.round
            self.round += 1

    def turned_away(self, sent_in: int, now: float) -> None:
        """The CLI has given up, so nothing is sent for a while."""
        self.throttled(sent_in)
        if sent_in > self._paused:
            self.resumes_at = now + min(FIRST_PAUSE_SECONDS * 2**self._pauses, LONGEST_PAUSE_SECONDS)
            self._pauses, self._paused = self._pauses + 1, self.round
            self.round += 1
