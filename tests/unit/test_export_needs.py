"""What an export names as needed and not provided."""

import ast

import pytest

from turnwise._export.needs import unmet


def named(code, *, for_script=True):
    return [it.partition(", which")[0] for it in unmet(ast.parse(code).body, {"live"}, for_script=for_script)]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("1 + 1\nlast = _", ["“last = _” reads _"]),
        ("first = Out[1]\nagain = Out[2]", ["“first = Out[1]” reads Out"]),
        ("n = n + 1", ["“n = n + 1” reads n"]),
        ("early = late\nlate = 1", ["“early = late” reads late"]),
        ("def f():\n    return gone", ["“return gone” reads gone"]),
        ("try:\n    typo, live\nexcept Exception:\n    pass", ["“(typo, live)” reads live"]),
        ("from math import *\nprint(pi, _3)", ["“print(pi, _3)” reads _3"]),
        ("import ipywidgets.widgets", ["“import ipywidgets.widgets” imports ipywidgets.widgets"]),
        ("def f(a):\n    global b\n    b = [it + a + c for it in range(3)]\nc = 1\nf(1)\nprint(b, __name__)", []),
        ("for _ in range(2):\n    if _:\n        print(before)\n    before = _", []),
        ("class A:\n    x = 1\n    y = x", []),
    ],
)
def test_a_script_names_the_line(code, expected):
    assert named(code) == expected


def test_a_notebook_has_ipython_but_not_the_same_history():
    code = "import IPython\ndisplay(get_ipython())\nlast = _"
    assert named(code, for_script=False) == ["“last = _” reads _"]
