"""The status in one line, as HTML and as plain text."""

from turnwise._cli.options import MODES_THAT_SKIP_APPROVALS
from turnwise._driver.effects import Phase
from turnwise._session.status import SILENCE_SECONDS, Status
from turnwise._text import count, dollars, one_line, printable, tokens
from turnwise._views import markup
from turnwise._views.inputs import Shown

_LINE = "font-size:12px;line-height:24px;white-space:nowrap;overflow:hidden;text-overflow:ellipsis"
_BADGE = "color:#ffffff;background-color:#c62828;padding:1px 6px;border-radius:3px;font-weight:bold"


def line(status: Status, when: str = "") -> Shown:
    """`when` marks a snapshot, which will not change."""
    word, colour = state(status)
    word += when
    parts = [(f"{markup.coloured('●', colour)} <b>{markup.words(word)}</b>", word)]
    if warning := mode_warning(status):
        parts.append((f'<span style="{_BADGE}">{warning}</span>', warning))
    parts += [(markup.coloured(markup.words(fact), markup.GREY), fact) for fact in _facts(status) if fact]
    html, plain = (" · ".join(column) for column in zip(*parts, strict=True))
    return Shown(f'<div class="turnwise-status" style="{_LINE}">{html}</div>', printable(plain))


def silence(status: Status) -> str:
    seconds = int(status.facts.silent_seconds // SILENCE_SECONDS) * SILENCE_SECONDS
    return f"silent for {seconds} s" if seconds and status.phase is Phase.RUNNING and not status.requests else ""


def hint(status: Status) -> str:
    """What a cell with nothing new to show is waiting for."""
    if status.requests or status.facts.retry:
        return ""
    if status.stopping:
        return "Stopping…"
    if status.phase is Phase.STARTING:
        return "Starting the CLI…"
    if quiet := silence(status):
        return f"Still running, but {quiet}. The stop button interrupts it."
    if status.phase is Phase.IDLE:
        return f"Waiting for {one_line(', '.join(status.tasks))}…" if status.tasks else ""
    return f"Working, with {len(status.held)} held until this turn ends…" if status.held else "Working…"


def mode_warning(status: Status, *, brief: bool = False) -> str:
    if (mode := status.options.permission_mode) not in MODES_THAT_SKIP_APPROVALS:
        return ""
    return f"⚠ {mode}" if brief else f"⚠ {mode}: skips approvals"


def pending(status: Status) -> list[str]:
    """What is still to come. Some of these are empty."""
    held = ", ".join(one_line(text, 16) for text in status.held[:3]) + (", …" if len(status.held) > 3 else "")
    tasks = count(len(status.tasks), "background task") if status.tasks else ""
    return [f"{len(status.held)} held: {held}" if held else "", silence(status), tasks, *status.jobs]


def state(status: Status, *, brief: bool = False) -> tuple[str, str]:
    if status.requests:
        return "waiting for you", markup.AMBER
    if status.stopping:
        return "stopping", markup.AMBER
    if (retry := status.facts.retry) is not None:
        return f"retrying ({retry.attempt} of {retry.limit})", markup.AMBER
    if status.phase is Phase.RUNNING and brief and not status.self_started:
        return "running", markup.BLUE
    if status.phase is Phase.RUNNING:
        return f"running (started by {'Claude' if status.self_started else 'you'})", markup.BLUE
    if status.jobs:
        return "running", markup.BLUE
    return status.phase, {Phase.IDLE: markup.GREEN, Phase.STOPPED: markup.RED}.get(status.phase, markup.GREY)


def _facts(status: Status) -> list[str]:
    facts, mode = status.facts, status.options.permission_mode
    context = tokens(facts.context_tokens)
    if facts.context_window:
        context = f"{facts.context_tokens / facts.context_window:.0%} ({context})"
    return [
        *pending(status),
        "offline: scripted model" if facts.scripted else facts.billing,
        (facts.model or status.options.model or "").removeprefix("claude-"),
        "" if mode in MODES_THAT_SKIP_APPROVALS else f"{mode} mode",
        f"context {context}" if facts.context_tokens else "",
        dollars(facts.spent),
    ]
