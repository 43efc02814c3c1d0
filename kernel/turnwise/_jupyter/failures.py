"""How far a piece of code got before it raised."""

import traceback

from msgspec import Struct

from turnwise._jupyter.shell import Shell

_TOP_LEVEL = ("<module>", "<cell line:")  # the second is IPython 7.34's name for it


class FailedStatement(Struct, frozen=True):
    """`line` is of the top-level statement, in the code as IPython transformed it. It is 0 if none ran."""

    error: str
    line: int | None  # None if it is not known
    was_interrupted: bool = False


def failure_of(error: BaseException, shell: Shell) -> FailedStatement:
    frames = traceback.walk_tb(error.__traceback__)
    namespace = shell.ipython.user_global_ns
    lines = (
        line for frame, line in frames if frame.f_code.co_name.startswith(_TOP_LEVEL) and frame.f_globals is namespace
    )
    return FailedStatement(type(error).__name__, next(lines, 0), not isinstance(error, Exception))
