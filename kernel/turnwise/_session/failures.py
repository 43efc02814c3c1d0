"""Why something failed, worded to end with a fix that works in a notebook."""

from turnwise._driver.events import Failure
from turnwise._text import dollars

REJECTED = "The API rejected the login (401)."
AFTER_A_CRASH = "Finished turns are kept, and nothing is sent twice. The next message restarts the CLI and goes on."
AT_START = "Nothing was sent. `turnwise doctor` checks the set-up."
_KEPT, _EARLIER_KEPT = "The conversation is kept.", "Earlier turns are kept, but not this one."
_KEPT_FOR_NOW = "Claude still has this turn, since dropping it would end background work. If more fail, use %stop."
_RETRY, _SEND_LESS = "Run this again to retry.", "Send less, or make room with %compact or %clear."
_LOGIN = "Run `turnwise cli auth login` in a terminal, or set ANTHROPIC_API_KEY, then run this again."


def over_budget(spent: float, budget: float) -> str:
    return f"{dollars(spent)} has been spent, and max_budget_usd is {dollars(budget)}. Raise it to go on."


def explained(reason: str, failures: set[Failure], over_budget: str | None, *, has_tasks: bool) -> tuple[str, str]:
    """The reason, and apart from it the advice on how to go on with the conversation."""
    if Failure.BUDGET in failures:
        return over_budget or reason, ""  # the CLI names only the part that was left for it
    if Failure.LOGIN in failures:
        return f"{reason.rstrip('.')}. {_LOGIN}", _KEPT
    if not failures:
        return reason, ""
    fix = _SEND_LESS if Failure.TOO_LONG in failures else _RETRY
    if Failure.REFUSED not in failures:
        return reason, f"{_KEPT} {fix}"
    return reason, f"{fix} {_KEPT_FOR_NOW}" if has_tasks else f"{_EARLIER_KEPT} {fix}"
