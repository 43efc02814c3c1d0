"""How far a job has got, in numbers and in words."""

from dataclasses import dataclass

from turnwise._text import count, dollars


@dataclass
class RowsProgress:
    """It counts rows, and equal rows once each."""

    total: int = 0
    answered: int = 0
    cached: int = 0
    missing: int = 0
    failed: int = 0
    cost: float = 0.0
    seconds: float = 0.0
    projected_cost: float | None = None
    seconds_left: float | None = None
    pacing: str = ""
    models: tuple[str, ...] = ()
    is_scripted: bool = False
    is_over: bool = False
    warnings: tuple[str, ...] = ()

    @property
    def done(self) -> int:
        return self.answered + self.cached + self.missing + self.failed

    def line(self) -> str:
        rows = count(self.total, "row")
        if not self.is_over or self.done < self.total:
            rows = f"Stopped at {self.done:,} of {rows}" if self.is_over else f"{self.done:,} of {rows}"
        kinds = {"answered": self.answered, "cached": self.cached, "missing": self.missing, "failed": self.failed}
        kinds_text = ", ".join(f"{number:,} {kind}" for kind, number in kinds.items() if number)
        parts = [
            f"{rows}: {kinds_text}" if kinds_text else rows,
            *(self._totals() if self.is_over else self._outlook()),
        ]
        if self.is_scripted:
            parts.append("scripted model, not Claude")
        return " · ".join(filter(None, parts))

    def _totals(self) -> list[str]:
        return [duration(self.seconds) if self.cost else "", dollars(self.cost), ", ".join(self.models)]

    def _outlook(self) -> list[str]:
        return [
            dollars(self.cost) + (f" of about {dollars(self.projected_cost)}" if self.projected_cost else ""),
            "" if self.seconds_left is None else f"{duration(self.seconds_left)} left",
            self.pacing,
        ]


def duration(seconds: float) -> str:
    minutes, rest = divmod(max(round(seconds), 1), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    if not minutes:
        return f"{rest} s"
    return f"{minutes} min {rest} s" if rest else f"{minutes} min"
