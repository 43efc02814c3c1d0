"""`turnwise.ask_each` and its twin. What they need is imported when they are called, not at the kernel's start."""

import os
from collections.abc import Iterable
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any, Literal

from turnwise._ask import current_notebook

if TYPE_CHECKING:
    from turnwise._notebook.rows import RowAsker


def ask_each(
    prompt: str,
    rows: Iterable[object],
    *,
    returns: object = None,
    columns: bool = False,
    model: str | None = None,
    workers: int = 4,
    retries: int = 2,
    cache: bool | str | os.PathLike[str] = True,
    errors: Literal["raise", "none"] = "raise",
    max_budget_usd: float | None = None,
    executor: Executor | None = None,
) -> Any:
    """Ask one question about each row, and return the answers in order: a Series for pandas, and else a list.

    >>> df["label"] = ask_each("Is this a complaint?", df["review"], returns=Literal["yes", "no"])

    A row is text, a record, an image, or the `Path` of an image or a PDF. A missing one gives None. Each is asked
    alone, with no tools, `workers` at a time. An answer that does not fit `returns` is retried `retries` times.
    With `columns=True` the result is a frame of the rows' library, with a column for each field of `returns`.

    Answers are cached as they arrive, so running this again asks only for what is missing. `cache` can be False, or
    a path. If rows fail, the others are finished and `RowsError` is raised; with `errors="none"` those rows give None.
    With an `executor`, batches of rows are asked wherever it runs them, with the login that is there.
    """
    from turnwise._rows import script
    from turnwise._rows.call import RowsCall
    from turnwise._rows.job import Job

    call = RowsCall(prompt, rows, returns, columns, model, workers, retries, cache, errors, max_budget_usd, executor)
    return asker.run(call) if (asker := _in_notebook()) else script.run(Job(call, script.host()))


async def ask_each_async(
    prompt: str,
    rows: Iterable[object],
    *,
    returns: object = None,
    columns: bool = False,
    model: str | None = None,
    workers: int = 4,
    retries: int = 2,
    cache: bool | str | os.PathLike[str] = True,
    errors: Literal["raise", "none"] = "raise",
    max_budget_usd: float | None = None,
    executor: Executor | None = None,
) -> Any:
    """`ask_each`, awaitable. Cancelling it ends the run, and the answers so far stay in the cache."""
    from turnwise._rows import script
    from turnwise._rows.call import RowsCall
    from turnwise._rows.job import Job

    call = RowsCall(prompt, rows, returns, columns, model, workers, retries, cache, errors, max_budget_usd, executor)
    return await (asker.run_async(call) if (asker := _in_notebook()) else script.run_async(Job(call, script.host())))


def _in_notebook() -> "RowAsker | None":
    if (notebook := current_notebook()) is None:
        return None
    from turnwise._notebook.rows import RowAsker

    return RowAsker(notebook.conversation, notebook.settings, notebook.replay, notebook.cells, notebook.row_answers)
