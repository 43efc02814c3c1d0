"""One analysis says which names some code binds, deletes, reads and reaches, and errs on the safe side."""

import ast
import sys

import pytest

from turnwise._record.cell_run import bindings
from turnwise._record.names import ReachedNames, changes_in, names_in, names_of, parse_cell, variables_read


def spelled(*sets):
    return [" ".join(sorted(it)) for it in sets]


def as_python(source):
    return compile(source, "<test>", "exec")


@pytest.mark.parametrize(
    ("source", "binds", "deletes", "reads"),
    [
        ("a, *b = c", "a b", "", "c"),
        ("df.loc[row] = 1", "", "", "df row"),
        ("n += 1", "n", "", "n"),
        ("size: Unit", "", "", "Unit" if sys.version_info < (3, 14) else None),
        ("del old, table[key]", "", "old", "key table"),
        ("import os.path, numpy as np\nfor row in rows: pass", "np os row", "", "rows"),
        ("squares = [x * x for x in xs]", "squares", "", "xs"),
        ("any((found := x) for x in xs)", "found", "", "any xs"),
        ("f = lambda x: (y := x + offset)", "f", "", "offset"),
        ("@deco\ndef f(x=default):\n    def g(): return x + outer\n    local = g", "f", "", "deco default outer"),
        ("class A(Base):\n    rate = rate\n    def f(self): return other", "A", "", "Base other rate"),
        ("class A:\n    global count\n    count = 1", "A count", "", ""),
        ("try: f()\nexcept E as error: pass", "error", "error", "E f"),
        ("match it:\n    case [first, *rest] | {1: first, **rest}: pass", "first rest", "", "it"),
        ("with open(path) as file: pass", "file", "", "open path"),
        ("ﬁle = 1", "file", "", ""),
    ],
)
def test_text_and_compiled_code_get_the_same_answer(source, binds, deletes, reads):
    for names in names_in(parse_cell(source)), names_of(as_python(source)):
        found = [{it for it in each if not it.startswith("__")} for each in (names.binds, names.deletes, names.reads)]
        assert spelled(*found[:2]) == [binds, deletes] and reads in (None, *spelled(found[2]))


def test_what_a_function_sets_is_kept_apart_from_what_defining_it_does():
    names = names_in(parse_cell("def f():\n    global a, b, unset\n    a = local = 1\n    del b"))
    assert spelled(names.binds, names.deletes, names.sets_when_called) == ["f", "", "a b"]


@pytest.mark.parametrize("source", ["%timeit f(rate)", "found = !ls {rate}", "get_ipython().system('ls {rate}')"])
def test_a_magic_reads_its_words(source):
    assert "rate" in names_in(parse_cell(source)).reads


@pytest.mark.parametrize("source", ["eval(text)", "def f(): globals()[n]", "%run a.py", "import __main__", "return 1"])
def test_code_that_finds_variables_by_itself_or_cannot_be_compiled_can_read_any(source):
    assert names_in(parse_cell(source)).is_dynamic


def test_a_statement_that_we_made_needs_no_line_numbers():
    assert names_in(ast.Assign([ast.Name("a")], ast.Name("b"))).uses == {"a", "b"}


def test_importing_everything_binds_no_known_name():
    names = names_in(ast.parse("from math import *"))
    assert (names.binds, names.imports_all) == (set(), True)


@pytest.mark.parametrize(
    ("source", "changes", "certain"),
    [
        ("a, *b = c; df.loc[row] = 1; n += 1; del old", "a b df n old", "a b df n old"),
        ("df.dropna(inplace=True); items.append(1); df2.head(); sys.path.append(p)", "df items sys", "sys"),
        ("import os.path\nfor row in rows: pass", "", ""),
        ("def f(x):\n    local = x", "f", "f"),
        ("%run other.py", "*", "*"),
        ("%time total = 1\nfound = !ls", "found total", "found total"),
    ],
)
def test_the_changes_that_recordings_go_by_stay_as_they_are(source, changes, certain):
    tree = parse_cell(source)
    assert spelled(changes_in(tree), changes_in(tree, guess=False), bindings(source)) == [changes, certain, changes]


HOLDERS = {
    "a function": "def it(): return rate",
    "a private helper": "def _helper(): return rate\ndef it(): return _helper()",
    "an inherited method": "class A:\n    def f(self): return rate\nclass B(A): pass\nit = B()",
    "a bound method": "it = type('A', (), {'f': lambda self: rate})().f",
    "a property": "class A:\n    f = property(lambda self: rate)\nit = A()",
    "a static method": "class it:\n    @staticmethod\n    def f(): return rate",
    "a closure": "it = (lambda f: lambda: f())(lambda: rate)",
    "a default": "def it(f=lambda: rate): return f()",
    "a cached function": "@functools.cache\ndef it(): return rate",
    "a library's decorator": "@contextlib.contextmanager\ndef it(): yield rate",
    "a partial": "it = functools.partial(lambda x: rate, 1)",
    "a container": "it = {'steps': [lambda: rate]}",
    "a library's object": "it = threading.Thread(target=lambda: rate)",
    "a generator": "it = (rate for _ in 'ab')",
    "a query": "it = 'SELECT * FROM rate'",
    "a query in a function": "def it(): return sql('SELECT * FROM rate')",
}


@pytest.mark.parametrize("source", HOLDERS.values(), ids=HOLDERS)
def test_a_variable_is_reached_through_whatever_holds_a_function_that_reads_it(source):
    namespace = {"__name__": "__main__", "rate": 1, "unrelated": 2}
    exec(f"import contextlib, functools, threading\n{source}", namespace)
    read = variables_read("use(it)", namespace, set(namespace) - {"__builtins__"})
    assert "rate" in read and "unrelated" not in read


@pytest.mark.parametrize("source", ["it()", "pd.eval(f'x{n}')", "%run other.py", "not (Python"])
def test_all_variables_are_reached_where_there_is_no_telling(source):
    exec("def it(): return globals()[name]", namespace := {"unrelated": 2})
    assert "unrelated" in variables_read(source, namespace, {"it", "unrelated"})


def test_following_a_value_runs_none_of_its_code():
    namespace = {"__name__": "__main__"}
    exec("class A:\n    __getattribute__ = __iter__ = __eq__ = lambda *_: 1 / zero\nit = A()", namespace)
    (reach := ReachedNames(namespace, {"zero"}, ())).follow_inside(namespace["it"])
    assert list(reach.names()) == ["zero"]
