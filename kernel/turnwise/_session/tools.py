"""What a conversation needs from whoever gives Claude tools."""

from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct

from turnwise._cli.tool_profiles import ToolProfile, ToolProfiles
from turnwise._driver.events import Image, Json


class ToolSpec(Struct, frozen=True):
    """A tool as Claude is told of it, and what it declares to the rest of Turnwise."""

    name: str
    description: str
    parameters: Json
    required: tuple[str, ...] = ()
    profile: ToolProfile = ToolProfile()
    definitions: Json = {}  # that the parameters refer to


class ToolOutput(Struct, frozen=True):
    """What Claude gets back."""

    text: str
    images: tuple[Image, ...] = ()
    is_error: bool = False


class ToolUse(Struct, frozen=True, eq=False):
    """One call that the CLI is waiting for. Any thread may `finish` it."""

    name: str
    arguments: Json
    finish: Callable[[ToolOutput], None]
    call_id: str = ""  # the model's


class Tools(Protocol):
    """The methods are called on the delivery thread, and must not block."""

    @property
    def specs(self) -> Sequence[ToolSpec]: ...

    @property
    def profiles(self) -> ToolProfiles: ...

    def start(self, use: ToolUse) -> None: ...

    def cancel(self, use: ToolUse) -> None:
        """Its output is no longer wanted."""
