"""What runs in the fresh process."""

import functools
import pickle
import re
import sys
import traceback
import types
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from turnwise._namespace.libraries import is_a
from turnwise._rerun.answers import KeptAnswer, KeptRows, ShownAnswer
from turnwise._rerun.fingerprint import Fingerprint, fingerprint
from turnwise._rerun.stand_ins import StandIns

ORDERS, RESULT = "orders", "result"  # files in a folder of the run's own
_ON_TURNWISE = re.compile(r"\s*(?:turnwise(?:_magics)?\b|Turnwise\b)")


class Orders(Struct, frozen=True):
    """From the live kernel."""

    answers: list[KeptAnswer]
    rows: list[KeptRows]
    magics: list[str]  # ours, and the CLI's commands
    rewritten: Collection[str]  # the functions whose code is not compared


class RerunFailure(Struct, frozen=True):
    """Where a fresh run stopped."""

    place: int  # the index of a cell, or the number of a script's line
    error: str
    message: str
    traceback: str = ""

    def without_words(self) -> "RerunFailure":
        return RerunFailure(self.place, self.error, "")


class RerunResult(Struct, frozen=True):
    """To the live kernel."""

    variables: dict[str, Fingerprint]
    failure: RerunFailure | None = None
    reworded: Sequence[str] = ()  # the questions that took the answer to other words


def fingerprints(variables: Mapping[str, object], rewritten: Collection[str]) -> dict[str, Fingerprint]:
    """Turnwise's own functions and classes are left out, since the fresh process has stand-ins for them."""
    return {name: fingerprint(_plain(it), rewritten) for name, it in variables.items() if not _is_ours(it)}


def _plain(value: Any) -> object:
    """What `x = %ask …` and `x = !ls` give is a plain string or list in an export."""
    if is_a(value, "IPython.utils.text", "SList"):
        return list(value)
    return str(value) if type(value) is ShownAnswer else value


def _is_ours(value: object) -> bool:
    if type(value) is types.ModuleType:
        return value.__name__ == "turnwise"
    return type(value) in (type, types.FunctionType) and str(value.__module__).partition(".")[0] == "turnwise"


@functools.cache
def _prepared(folder: str) -> tuple[Orders, StandIns]:
    orders: Orders = pickle.loads(Path(folder, ORDERS).read_bytes())
    (stand_ins := StandIns(orders.answers, orders.rows)).install()
    return orders, stand_ins


def _hand_over(folder: str, variables: Mapping[str, object], failure: RerunFailure | None) -> None:
    orders, stand_ins = _prepared(folder)
    result = RerunResult(fingerprints(variables, orders.rewritten), failure, stand_ins.reworded)
    (draft := Path(folder, "draft")).write_bytes(pickle.dumps(result))
    draft.replace(Path(folder, RESULT))  # whole, since the live kernel may be watching for it


# In a kernel, which the live one has call these


def begin(ipython: Any, folder: str) -> None:
    if "turnwise" in ipython.extension_manager.loaded:  # by the user's profile
        ipython.extension_manager.unload_extension("turnwise")
    orders, stand_ins = _prepared(folder)
    magics = ipython.magics_manager.magics

    def stand_in(name: str, magic: Callable[..., object]) -> None:
        vars(magic)["_ipython_magic_no_var_expand"] = True
        magics["line"][name] = magics["cell"][name] = magic

    def unless_on_turnwise(original: Callable[[str], object]) -> Callable[[str], object]:
        return lambda line: None if _ON_TURNWISE.match(line) else original(line)

    for name in orders.magics:
        stand_in(name, lambda line, body=None: None)
    stand_in("ask", lambda line, body=None: stand_ins.ask_magic(ipython.user_ns, line, body))
    for name in ("load_ext", "reload_ext", "unload_ext", "config"):
        magics["line"][name] = unless_on_turnwise(ipython.find_line_magic(name))
    # Or else a variable that is missing, and is called `model` or `status`, would be taken for one of those magics.
    for checker in ipython.prefilter_manager.checkers:
        if type(checker).__name__ == "AutoMagicChecker":
            checker.check = lambda line, check=checker.check: None if line.ifun in orders.magics else check(line)


def enter(_ipython: Any, folder: str, cell_number: int | None) -> None:
    _prepared(folder)[1].enter(cell_number)


def end(ipython: Any, folder: str) -> None:
    from turnwise._jupyter.shell import Shell

    _hand_over(folder, Shell(ipython).users_variables(), None)


# In plain Python


def run_script(folder: str, script: str) -> None:
    """As `python script` would."""
    _prepared(folder)
    main, failure = types.ModuleType("__main__"), None
    sys.modules["__main__"], main.__file__, sys.argv[:] = main, script, [script]
    sys.path.insert(0, str(Path(script).parent))
    try:
        exec(compile(Path(script).read_bytes(), script, "exec"), vars(main))
    except BaseException as error:
        lines = (line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == script)
        failure = RerunFailure(next(lines, getattr(error, "lineno", None) or 1), type(error).__name__, str(error))
    _hand_over(folder, {name: it for name, it in vars(main).items() if not re.fullmatch(r"_+|__\w+__", name)}, failure)
