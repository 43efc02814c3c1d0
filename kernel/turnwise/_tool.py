"""`@turnwise.tool`. What it needs is imported when it is used, not at the kernel's start."""

from collections.abc import Callable
from typing import Any, TypeVar, overload

from turnwise._ask import current_notebook

F = TypeVar("F", bound=Callable[..., Any])


@overload
def tool(function: F, /, *, read_only: bool = False) -> F: ...
@overload
def tool(*, read_only: bool = False) -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, read_only: bool = False) -> Any:
    """Make a function one of Claude's tools, and give it back as it is.

    >>> @tool(read_only=True)
    ... def revenue(year: int) -> float:
    ...     "Net revenue in euros, as Finance defines it."

    Claude is told its name, its docstring and its parameters' types. You are asked before each call, unless it is
    `read_only`. In a notebook it is a tool from the next message on. Anywhere, it can be given to `Session(tools=…)`.
    """
    if function is None:
        return lambda function: tool(function, read_only=read_only)
    from turnwise._session.functions import Function

    described = Function.declare(function, read_only=read_only)
    if (notebook := current_notebook()) is not None:
        notebook.functions.add(described)
    return function
