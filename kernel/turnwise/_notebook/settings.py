"""The `Turnwise` settings, from `%config`, IPython's config files and the environment."""

import contextlib
import dataclasses
import math
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import traitlets
from traitlets.config import Config, Configurable

from turnwise._cli import project
from turnwise._cli.options import Options, checked
from turnwise._errors import TurnwiseError

OPTIONS = tuple(field.name for field in dataclasses.fields(Options))
NAMES = (*OPTIONS, "share_cells", "mask_secrets", "notebook", "undo_memory_mb", "undo_disk_mb")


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
    mask_secrets = _setting("Whether passwords and keys are masked in all that Claude gets, and in exports.", True)
    notebook = _setting("The notebook's path, where the front end does not give it.")
    undo_memory_mb = _setting("How many megabytes the snapshots for %undo may take in memory.", 2048)
    undo_disk_mb = _setting("How many megabytes they may take in temporary files.", 8192)

    def __init__(self, parent: Configurable, folder: Path) -> None:
        super().__init__(parent=parent)
        self._change: Callable[[str, Any], None] = self.keep
        self._problems: dict[str, str] = {}
        self._followed: Options | None = None
        self._quiet = False
        if not self.config.get("Turnwise", {}).get("permission_mode"):
            self.permission_mode = project.default_mode(folder, os.environ)
        for name in NAMES:
            try:
                setattr(self, name, parsed(name, os.environ.get(f"TURNWISE_{name.upper()}") or getattr(self, name)))
            except TurnwiseError as error:
                setattr(self, name, self.trait_defaults(name))
                self._problems[name] = f"{error} Nothing was sent. Fix it with %config Turnwise.{name} = …"
        self.observe(self._changed, NAMES)

    @contextlib.contextmanager
    def changed_through(self, change: Callable[[str, Any], None]) -> Iterator[None]:
        """Inside, `change` decides whether a new value from `%config` or an assignment is taken."""
        self._change = change
        try:
            yield
        finally:
            self._change = self.keep

    def check(self) -> None:
        """Nothing may be sent while a setting is wrong."""
        for problem in self._problems.values():
            raise TurnwiseError(problem)

    def options(self) -> Options:
        return Options(**{name: getattr(self, name) for name in OPTIONS})

    def follow(self, options: Options) -> None:
        """Show the options that are in effect. Commands and approved plans change them too."""
        if options != self._followed:
            self._followed = options
            for name in OPTIONS:
                self._set_quietly(name, getattr(options, name))

    def keep(self, name: str, value: Any) -> None:
        """This value is in effect now. It is also filed in IPython's config, for when the extension is loaded again."""
        self._set_quietly(name, value)
        self._problems.pop(name, None)
        self.config.Turnwise[name] = value

    def restore(self, name: str) -> None:
        """A change was refused, and `%config` has filed the new value already."""
        self.config.Turnwise.pop(name, None)
        if name in NAMES:
            self.config.Turnwise[name] = getattr(self, name)

    def update_config(self, config: Config) -> None:
        """`%config` comes through here. Traitlets would report an unknown name to the server's log alone."""
        for name, value in config.get("Turnwise", {}).items():
            self._change(name, value)

    def _changed(self, change: Any) -> None:
        if not self._quiet:
            self._set_quietly(change.name, change.old)
            self._change(change.name, change.new)

    def _set_quietly(self, name: str, value: Any) -> None:
        self._quiet = True
        try:
            setattr(self, name, value)
        finally:
            self._quiet = False


def parsed(name: str, value: Any) -> Any:
    if name in OPTIONS:
        return checked(name, value)
    if name == "notebook":
        return str(value).strip() if value else None
    if name in ("undo_memory_mb", "undo_disk_mb"):
        return _megabytes(name, value)
    if name not in ("share_cells", "mask_secrets"):
        raise TurnwiseError(f"There is no setting {name}. The settings are {', '.join(NAMES)}.")
    word = str(value).strip().lower()
    if word not in ("true", "1", "yes", "on", "false", "0", "no", "off"):
        raise TurnwiseError(f"{name} cannot be {value!r}: choose True or False.")
    return word in ("true", "1", "yes", "on")


def _megabytes(name: str, value: Any) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= (number := float(str(value))) < math.inf:
            return int(number) if number.is_integer() else number
    raise TurnwiseError(f"{name} cannot be {value!r}: give a number of megabytes, or 0 to keep nothing.")
