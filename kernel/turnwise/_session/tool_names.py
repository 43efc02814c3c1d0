"""The tools that Turnwise treats specially, by the names that the CLI gives them."""

from pathlib import Path

from turnwise._driver.events import Json

SERVER = "turnwise"
QUESTION, PLAN = "AskUserQuestion", "ExitPlanMode"
READ, MONITOR = "Read", "Monitor"
EDITS = ("Edit", "Write", "NotebookEdit")


def full_name(ours: str) -> str:
    return f"mcp__{SERVER}__{ours}"


RUN_PYTHON, PROPOSE_CELL = full_name("run_python"), full_name("propose_cell")
EDIT_CELLS, RUN_CELLS = full_name("edit_cells"), full_name("run_cells")


def short_name(tool: str) -> str:
    return tool.removeprefix(full_name(""))


def edited_path(tool: str, arguments: Json) -> Path | None:
    path = arguments.get("file_path") or arguments.get("notebook_path")
    return Path(path) if tool in EDITS and isinstance(path, str) and "\0" not in path else None
