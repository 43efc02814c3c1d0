"""The `Turnwise` settings, from `%config`, IPython's config files and the environment."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterator
from typing import Any

import traitlets
from traitlets.config import Config, Configurable

from turnwise._cli.options import Options, checked
from turnwise._errors import TurnwiseError

OPTIONS = tuple(field.name for field in dataclasses.fields(Options))
NAMES = (*OPTIONS, "share_cells", "notebook")


def _setting(help: str, default: object = None) -> Any:
    """Any value is taken in, and `parsed` checks it: a mistake in a config file must not stop the kernel."""
    return traitlets.Any(default, allow_none=True, help=help).tag(config=True)


class Turnwise(Configurable):
    """Settings for the notebook's conversation. Each can also be set as TURNWISE_NAME in the environment."""

    cli = _setting("Path of another CLI to use instead of the bundled one.")
    model = _setting("A model's alias or full name.")
    effort = _setting("low, medium, high, xhigh or max.")
    permission_mode = _setting("When tools need approval. See %permissions.", "default")
    allowed_tools = _setting('Tools that need no approval, such as ["run_python", "Bash(git log *)"].', ())
    max_budget_usd = _setting("Stop once this kernel has spent this much.")
    append_system_prompt = _setting("Text to add to the system prompt.")
    cli_args = _setting("Further arguments for the CLI.", ())
    share_cells = _setting("Whether Claude is told of the Python cells that you run, and may read them.", True)
    notebook = _setting("The notebook's path, where the front end does not give it.")

    def __init__(self, parent: Configurable, on_change: Callable[[str, Any], None]) -> None:
        super().__init__(parent=parent)
        self.problems: dict[str, str] = {}  # nothing is sent until these are mended
        self._on_change, self._quiet = on_change, False
        for name in NAMES:
            try:
                setattr(self, name, parsed(name, os.environ.get(f"TURNWISE_{name.upper()}") or getattr(self, name)))
            except TurnwiseError as error:
                setattr(self, name, self.trait_defaults(name))
                self.problems[name] = f"{error} Nothing was sent. Mend it with %config Turnwise.{name} = …"
        self.observe(self._changed, NAMES)

    def options(self) -> Options:
        return Options(**{name: getattr(self, name) for name in OPTIONS})

    def reflect(self, **values: Any) -> None:
        """Show values that are in effect already."""
        with self._quietly():
            for name, value in values.items():
                setattr(self, name, value)

    def update_config(self, config: Config) -> None:
        """`%config` comes through here. Traitlets would report an unknown name to the server's log alone."""
        for name, value in config.get("Turnwise", {}).items():
            self._on_change(name, value)

    def _changed(self, change: Any) -> None:
        if not self._quiet:
            self.reflect(**{change.name: change.old})
            self._on_change(change.name, change.new)

    @contextlib.contextmanager
    def _quietly(self) -> Iterator[None]:
        self._quiet = True
        try:
            yield
        finally:
            self._quiet = False


def parsed(name: str, value: Any) -> Any:
    if name in OPTIONS:
        return checked(name, value)
    if name == "notebook":
        return str(value).strip() if value else None
    if name != "share_cells":
        raise TurnwiseError(f"There is no setting {name}. The settings are {', '.join(NAMES)}.")
    word = str(value).strip().lower()
    if word not in ("true", "1", "yes", "on", "false", "0", "no", "off"):
        raise TurnwiseError(f"share_cells cannot be {value!r}: choose True or False.")
    return word in ("true", "1", "yes", "on")
