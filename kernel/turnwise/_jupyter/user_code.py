"""The user's namespace and syntax, as IPython holds them."""

from typing import Any

from msgspec import Struct

from turnwise._jupyter.shell import Shell


class UserCode(Struct, frozen=True):
    """For the main thread."""

    shell: Shell

    @property
    def namespace(self) -> dict[str, Any]:
        return self.shell.ipython.user_ns  # type: ignore[no-any-return]

    @property
    def hidden(self) -> dict[str, Any]:
        """What IPython itself has put in the namespace."""
        return self.shell.ipython.user_ns_hidden  # type: ignore[no-any-return]

    @property
    def cell_number(self) -> int:
        return self.shell.cell_number

    def as_python(self, source: str) -> str:
        """With magics and `!` turned into calls."""
        return str(self.shell.ipython.transform_cell(source))
