"""The arguments of `ask_each`, checked, and what they come to in the place where it is called."""

import math
import operator
import os
import re
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from turnwise._cli.folder.arguments import Arguments
from turnwise._cli.options import Options, checked
from turnwise._cli.project import Project
from turnwise._errors import TurnwiseError
from turnwise._rows.cache import Cache
from turnwise._rows.frames import FrameMaker
from turnwise._rows.row import digest
from turnwise._rows.table import Table
from turnwise._rows.worker import Machine, Task
from turnwise._session.reply import check_text
from turnwise._session.status import OFFLINE
from turnwise._session.typed import Shape

MAX_WORKERS, MAX_IN_EXECUTOR = 64, 4096
DEFAULT_EFFORT = "low"  # the newest models cannot be told not to think
_CHANGES_THE_MODEL = re.compile(r"ANTHROPIC_DEFAULT_[A-Z]+_MODEL|CLAUDE_CODE_EFFORT_LEVEL")


@dataclass(frozen=True)
class Host:
    """The notebook or the script that makes the call."""

    options: Options
    folder: Path
    env: Mapping[str, str]
    spent: Callable[[], float]  # toward the budget in `options`
    charge: Callable[[float], None]
    recording: Path | None = None  # the file of answers, under `%replay`
    is_strict: bool = False


class RowsCall:
    """Raises `TurnwiseError` for a bad argument, before anything is started."""

    def __init__(
        self,
        prompt: str,
        rows: object,
        returns: object,
        columns: bool,
        model: str | None,
        workers: int,
        retries: int,
        cache: bool | str | os.PathLike[str],
        errors: str,
        max_budget_usd: float | None,
        executor: Executor | None,
    ) -> None:
        check_text(prompt)
        if errors not in ("raise", "none"):
            raise TurnwiseError(f'errors cannot be {errors!r}: choose "raise" or "none".')
        if not isinstance(cache, bool | str | os.PathLike) or cache == "":
            raise TurnwiseError(f"cache cannot be {cache!r}: give True, False or a path.")
        if executor is not None and not isinstance(executor, Executor):
            raise TurnwiseError(
                f"executor is a {type(executor).__name__}, not a concurrent.futures.Executor. "
                "For a Dask client, pass client.get_executor()."
            )
        if not isinstance(columns, bool):
            raise TurnwiseError(f"columns cannot be {columns!r}: give True or False. The fields of returns name them.")
        self.prompt, self.shape = prompt, Shape(returns)
        self.table = Table(rows, FrameMaker(rows, returns) if columns else None)
        self.model: str | None = checked("model", model)
        self.workers = _whole("workers", workers, 1, MAX_WORKERS if executor is None else MAX_IN_EXECUTOR)
        self.retries = _whole("retries", retries, 0, 100)
        self.budget: float = checked("max_budget_usd", max_budget_usd) or math.inf
        self.cache, self.raises, self.executor = cache, errors == "raise", executor

    @property
    def question(self) -> str:
        """A digest of what the call itself asks of each row."""
        return digest(self.prompt, self.shape.schema, self.model)


class Setup:
    """Read from the host and its settings files. No CLI is needed, so a call that is wholly cached starts none."""

    def __init__(self, call: RowsCall, host: Host) -> None:
        options, env = host.options, dict(host.env)
        project, arguments = Project.read(host.folder, env), Arguments.parse(options.cli_args, host.folder)
        settings = project.settings(options.cli_args)
        variables = env | (settings["env"] if isinstance(settings.get("env"), dict) else {})
        model = call.model or options.model or variables.get("ANTHROPIC_MODEL") or settings.get("model")
        task = f"<task>\n{call.prompt}\n</task>"
        # The CLI is always told the model, so that it is the one in the digest, on any machine.
        self.task = Task(
            "\n".join([task, *call.shape.context]), str(model or "default"), options.effort or DEFAULT_EFFORT
        )
        # These may say who pays. The notebook's other arguments could give a worker tools.
        own_settings = (f"--settings={arguments.settings_argument}",) if arguments.settings_argument else ()
        self.machine = Machine(host.folder, env, options.cli, own_settings)
        self.is_denied = project.denier(options.cli_args)
        self.is_scripted = bool(env.get(OFFLINE))

        def question(*about_the_model: object) -> str:
            return digest(call.prompt, call.shape.schema, self.task.effort, self.is_scripted, *about_the_model)

        self.recording: Cache | None = None
        self.cache: Cache | None = None
        if host.recording is not None:  # which is shared, so one person's own settings must not count
            shared = call.model or options.model or env.get("ANTHROPIC_MODEL") or project.shared_setting("model")
            self.recording = Cache(host.recording, question(shared or "default"))
        if call.cache is not False and not host.is_strict:
            overrides = sorted(item for item in variables.items() if _CHANGES_THE_MODEL.fullmatch(item[0]))
            place = None if call.cache is True else Path(call.cache).expanduser().absolute()
            self.cache = Cache.at(place, question(self.task.model, *overrides))

    @property
    def caches(self) -> list[Cache]:
        """The recording comes first."""
        return [it for it in (self.recording, self.cache) if it is not None]


def _whole(name: str, value: Any, lowest: int, highest: int) -> int:
    if not hasattr(value, "__index__") or not lowest <= operator.index(value) <= highest:
        raise TurnwiseError(f"{name} cannot be {value!r}: give a whole number from {lowest} to {highest:,}.")
    return operator.index(value)
