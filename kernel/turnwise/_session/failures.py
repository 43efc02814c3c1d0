"""The CLI's reasons for a failed turn, reworded so that they end with a mend that works in a notebook."""

from turnwise._text import dollars

LOGIN = "Run `turnwise cli auth login` in a terminal, or set ANTHROPIC_API_KEY, then run this again."
REJECTED = f"The API rejected the login (401). The conversation is kept. {LOGIN}"
AFTER_A_CRASH = "Finished turns are kept, and nothing is sent twice. The next message restarts the CLI and goes on."


def over_budget(spent: float, budget: float) -> str:
    return f"{dollars(spent)} has been spent, and max_budget_usd is {dollars(budget)}. Raise it to go on."


def with_mend(reason: str, api_error: str) -> str:
    if api_error == "authentication_failed":
        return f"{reason.removesuffix(' · Please run /login').rstrip('.')}. {LOGIN}"
    if "too long" in reason.lower():
        return f"{reason}\nThe conversation is kept. Send less, or make room with %compact or %clear."
    if api_error:
        return f"{reason}\nThe conversation is kept. Run this again to retry."
    return reason
