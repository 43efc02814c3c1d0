"""What a CLI takes from the program around it, once, at its start."""

import re
from collections.abc import Sequence

from msgspec import Struct

from turnwise._driver.effects import Outdated
from turnwise._session.tools import ToolSpec
from turnwise._text import one_line

# These say who pays, and where a message goes.
_STEERS_THE_CLI = re.compile(
    r"(ANTHROPIC|CLAUDE|AWS|AZURE|GOOGLE|CLOUD_ML|VERTEX)_.*|.*_PROXY|NODE_EXTRA_CA_CERTS|HOME", re.IGNORECASE
)
# Libraries set these for themselves when they are imported, which is no reason to restart the CLI.
_SET_BY_LIBRARIES = {
    *("KMP_DUPLICATE_LIB_OK", "KMP_INIT_AT_FORK", "POLARS_ALLOW_EXTENSION", "_RJEM_MALLOC_CONF"),
    *("CUDA_MODULE_LOADING", "TF2_BEHAVIOR", "TPU_ML_PLATFORM", "TPU_ML_PLATFORM_VERSION", "PYTEST_CURRENT_TEST"),
}


class Surroundings(Struct, frozen=True):
    """A snapshot, to compare with the next."""

    env: dict[str, str]
    system_prompt: str
    tools: Sequence[ToolSpec] = ()

    def users_variables(self) -> dict[str, str]:
        return {name: value for name, value in self.env.items() if name not in _SET_BY_LIBRARIES}

    def outdated_by(self, now: "Surroundings") -> Outdated | None:
        """It names the variables, and never their values."""
        if changed := sorted({name for name, _ in now.users_variables().items() ^ self.users_variables().items()}):
            urgent = list(filter(_STEERS_THE_CLI.fullmatch, changed))
            return Outdated(f"The change to {one_line(', '.join(urgent or changed))}", urgent=bool(urgent))
        if now.system_prompt != self.system_prompt:
            return Outdated("The change to the notebook's path", urgent=False)
        if now.tools != self.tools:
            # The CLI was told at its start which need no approval.
            asking = {tool.name for tool in now.tools if tool.profile.needs_approval}
            is_stricter = any(tool.name in asking and not tool.profile.needs_approval for tool in self.tools)
            return Outdated("The change to Claude's tools", urgent=is_stricter)
        return None
