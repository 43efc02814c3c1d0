"""Claude's Python in format 1, which stored it masked, and only warned if it gave something else."""

from turnwise._driver.events import ToolCall, ToolResult
from turnwise._history.replay.format_1.fingerprint import steady
from turnwise._history.replay.format_1.secrets import MASK, mask
from turnwise._session.tools import ToolOutput


def is_masked(call: ToolCall) -> bool:
    return MASK in str(call.input.get("code"))


def differs(output: ToolOutput, recorded: ToolResult) -> bool:
    return output.is_error != recorded.is_error or steady(mask(output.text)).strip() != steady(recorded.text).strip()
