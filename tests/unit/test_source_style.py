"""The rules for the source that no linter has."""

import ast
from collections import Counter

import pytest

from support.machine import ROOT


@pytest.fixture(scope="module")
def modules():
    return {file: ast.parse(file.read_bytes()) for top in ("kernel", "magics") for file in (ROOT / top).rglob("*.py")}


def test_each_class_has_a_name_of_its_own(modules):
    names = Counter(it.name for module in modules.values() for it in module.body if isinstance(it, ast.ClassDef))
    assert "Turn" in names
    assert [name for name, count in names.items() if count > 1] == []


def test_no_text_is_multiplied_by_a_boolean(modules):
    def is_boolean(node):
        last_name = ast.unparse(node).rpartition(".")[2]
        return isinstance(node, ast.Compare) or last_name.startswith(("not ", "bool(", "is_", "has_", "was_"))

    products = [
        (file, it)
        for file, module in modules.items()
        for it in ast.walk(module)
        if isinstance(it, ast.BinOp) and isinstance(it.op, ast.Mult)
    ]
    assert products
    assert [f"{file}:{it.lineno}" for file, it in products if is_boolean(it.left) or is_boolean(it.right)] == []
