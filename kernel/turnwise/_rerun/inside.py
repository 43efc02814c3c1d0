"""What runs in the fresh process. No model is called there: Turnwise gives the answers that it was sent with."""

import functools
import pickle
import re
import sys
import traceback
import types
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, NoReturn

from msgspec import Struct

from turnwise._errors import RowsError, TurnError, TurnwiseError
from turnwise._namespace.libraries import is_a
from turnwise._rerun.answers import KeptAnswer, ShownAnswer
from turnwise._rerun.fingerprint import Fingerprint, fingerprint
from turnwise._text import ASK_OPTIONS, one_line

ORDERS, RESULT = "orders", "result"  # files in a folder of the run's own
_ON_TURNWISE = re.compile(r"\s*(?:turnwise(?:_magics)?\b|Turnwise\b)")


class Orders(Struct, frozen=True):
    """From the live kernel."""

    answers: list[KeptAnswer]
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


class StandIns:
    """A question takes its cell's answer to the same words, or else that cell's next one, or else any cell's."""

    def __init__(self, answers: list[KeptAnswer]) -> None:
        self._answers, self._of_this_cell = answers, list[KeptAnswer]()

    def enter(self, cell_number: int | None) -> None:
        self._of_this_cell = [it for it in self._answers if it.cell_number == cell_number]

    def install(self) -> None:
        vars(sys.modules["turnwise"]).update(
            ask=_as_function(self.ask),
            ask_async=_as_coroutine(self.ask),
            ask_each=_as_function(self.ask_each),
            ask_each_async=_as_coroutine(self.ask_each),
            Session=_no_session,
            tool=_no_tool,
        )

    def ask(self, text: str, *, returns: object = None, attach: bool | None = None) -> Any:
        from turnwise._session.typed import Shape

        if (answer := self._take(text, is_rows=False).text) is None:
            raise TurnError("This question got no answer in the live kernel.")
        return Shape(returns).value(answer)

    def ask_each(self, prompt: str, rows: object, **_options: object) -> Any:
        if not (pickled := self._take(prompt, is_rows=True).rows):
            raise TurnwiseError("These answers cannot be pickled. Define their type at the top level of a cell.")
        if isinstance(outcome := pickle.loads(pickled), RowsError):
            raise outcome
        return outcome

    def ask_magic(self, namespace: dict[str, Any], line: str, body: str | None = None) -> str | None:
        """One that has no answer gives None, since most are not used for their value."""
        options = ASK_OPTIONS.match(line)
        assert options is not None
        try:
            answer = self._take(f"{line[options.end() :]}\n{body or ''}", is_rows=False).text
        except TurnwiseError:
            return None
        if options["name"] and answer is not None:
            namespace[options["name"]] = answer
        return None if answer is None else ShownAnswer(answer)

    def _take(self, prompt: str, *, is_rows: bool) -> KeptAnswer:
        own = [it for it in self._of_this_cell if (it.rows is not None) == is_rows]
        if answer := next((it for it in own if it.prompt.strip() == prompt.strip()), own[0] if own else None):
            self._of_this_cell.remove(answer)
            return answer
        for answer in reversed(self._answers):
            if answer.prompt.strip() == prompt.strip() and (answer.rows is not None) == is_rows:
                return answer
        raise TurnwiseError(f"The live kernel has no answer to “{one_line(prompt, 40)}”. Run this cell there first.")


def _as_function(method: Callable[..., Any]) -> Callable[..., Any]:
    """Which `fingerprints` knows for ours, as it would not a method."""
    return lambda *arguments, **options: method(*arguments, **options)


def _as_coroutine(method: Callable[..., Any]) -> Callable[..., Any]:
    async def call(*arguments: Any, **options: Any) -> Any:
        return method(*arguments, **options)

    return call


def _no_tool(function: Any = None, /, **_options: object) -> Any:
    return _no_tool if function is None else function


def _no_session(*_arguments: object, **_options: object) -> NoReturn:
    raise TurnwiseError("A check calls no model, so it cannot run a turnwise.Session.")


@functools.cache
def _prepared(folder: str) -> tuple[Orders, StandIns]:
    orders: Orders = pickle.loads(Path(folder, ORDERS).read_bytes())
    (stand_ins := StandIns(orders.answers)).install()
    return orders, stand_ins


def _hand_over(folder: str, variables: Mapping[str, object], failure: RerunFailure | None) -> None:
    result = RerunResult(fingerprints(variables, _prepared(folder)[0].rewritten), failure)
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
