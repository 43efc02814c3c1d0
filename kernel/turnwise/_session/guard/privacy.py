"""What must not reach the model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from turnwise._secrets import mask_json, secrets_in


class Privacy:
    """Here that is secrets, and a notebook adds the cells that it withholds. Any thread may ask."""

    def masked(self, result: Any, files: Sequence[Path], cwd: Path) -> Any:
        """JSON of the same shape that may be sent. `files` are those that the call named."""
        return mask_json(result)

    def found_in(self, text: str, cwd: Path, *, by_name: bool = True) -> set[str]:
        """The parts of a text that may not be sent."""
        return secrets_in(text, by_name=by_name)

    def refusal(self, files: Sequence[Path]) -> str:
        """Why a call that could reshape these files, past recognition, may not be made."""
        return ""


SECRETS = Privacy()
