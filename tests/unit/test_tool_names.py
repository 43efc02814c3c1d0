"""A tool declares what it is, and nothing else in the source goes by its name."""

import ast
from pathlib import Path
from unittest import mock

import pytest

import turnwise
import turnwise_magics
from turnwise._cli import tool_profiles
from turnwise._session.functions import Function
from turnwise._tools.run_python import RunPython
from turnwise._tools.toolbox import Toolbox
from turnwise._tools.user_function import UserFunctions

EXEMPT = {
    "tool_profiles.py": "it is the table of the CLI's tools",
    "demo_script.py": "it plays the model, which calls a tool by its name",
}


def test_no_text_in_the_source_is_a_tools_name():
    files = (it for package in (turnwise, turnwise_magics) for it in Path(package.__file__).parent.rglob("*.py"))
    nodes = [
        (file, node) for file in files if file.name not in EXEMPT for node in ast.walk(ast.parse(file.read_bytes()))
    ]
    specs = (it for _, it in nodes if isinstance(it, ast.Call) and getattr(it.func, "id", "") == "ToolSpec")
    declared = {it.args[0] for it in specs if isinstance(it.args[0], ast.Constant)}
    ours = {it.value for it in declared}
    assert {"run_python", "check_notebook"} <= ours
    names = {*tool_profiles.CLI_TOOLS, *ours, *map(tool_profiles.full_name, ours)}
    texts = ((file, it) for file, it in nodes if isinstance(it, ast.Constant) and it not in declared)
    assert [f"{file}:{it.lineno}" for file, it in texts if names.intersection(str(it.value).split("|"))] == []


def test_a_function_cannot_take_the_name_of_one_of_the_notebooks_tools():
    def run_python(code: str): ...

    (toolbox := Toolbox(mock.Mock())).add(ours := RunPython(mock.Mock(), mock.Mock()))
    with pytest.raises(turnwise.TurnwiseError, match="Claude's own tools has that name"):
        UserFunctions(toolbox, mock.Mock(), mock.Mock(), repr, mock.Mock()).add(Function(run_python))
    assert toolbox.specs == (ours.spec,)
