"""Putting together the tools that Claude gets in a notebook."""

from collections.abc import Callable

from turnwise._jupyter.frontend import Frontend
from turnwise._jupyter.interrupts import Interrupts
from turnwise._jupyter.shell import Shell
from turnwise._namespace.cell_log import CellLog
from turnwise._namespace.secret_search import SecretSearch
from turnwise._notebook.settings import Turnwise
from turnwise._page.document import Document
from turnwise._tools.describe_variable import DescribeVariable
from turnwise._tools.edit_cells import EditCells
from turnwise._tools.known_sources import KnownSources
from turnwise._tools.list_variables import ListVariables
from turnwise._tools.output_history import OutputHistory
from turnwise._tools.propose_cell import ProposeCell
from turnwise._tools.read_cells import ReadCells
from turnwise._tools.run_cells import RunCells
from turnwise._tools.run_python import RunPython
from turnwise._tools.runner import Runner
from turnwise._tools.toolbox import Toolbox


def build_toolbox(
    shell: Shell,
    frontend: Frontend,
    interrupts: Interrupts,
    log: CellLog,
    history: OutputHistory,
    document: Document,
    settings: Turnwise,
    secrets: SecretSearch,
    *,
    has_tasks: Callable[[], bool],
    python_in: Callable[[str], str | None],
) -> Toolbox:
    known, runner = KnownSources(), Runner(shell, interrupts, secrets)
    return Toolbox(
        RunPython(runner),
        ProposeCell(frontend, document),
        ListVariables(shell, interrupts),
        DescribeVariable(shell, interrupts),
        ReadCells(history, log, document, known, interrupts, lambda: settings.share_cells),
        EditCells(document, known, log, has_tasks, prose=frontend.reads_prose),
        RunCells(document, runner, log, python_in, lambda: settings.share_cells),
    )
