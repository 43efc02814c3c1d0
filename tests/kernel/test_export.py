"""`%export`, judged by running what it wrote in a Python that has no Turnwise, and comparing the variables."""

import re

import nbclient
import nbformat
import pytest
from nbformat.v4 import new_code_cell

from support import machine
from support.model import Gate, call, python
from turnwise._offline import demo_script
from turnwise._setup.demo import notebooks

BOTH = ("out.py", "out.ipynb")
ALLOWED = {"TURNWISE_ALLOWED_TOOLS": "run_python,Write,Bash"}


@pytest.fixture
def check(value_after):
    """Both kinds of export must end as the kernel has. Returns what `%export` said of the script."""

    def run(kernel, expression):
        said = [kernel.run(f"%export {name}").text for name in BOTH]
        live = eval(kernel.value(f"repr(({expression}))"))
        assert [value_after(name, expression) for name in BOTH] == [live, live]
        return said[0]

    return run


def test_the_analysis_ends_with_equal_variables(env, model, folder, monkeypatch, value_after):
    monkeypatch.setattr(demo_script, "_WORD_SECONDS", 0)
    model.fallback, variables = demo_script.script, "df.to_csv(), by_region.to_csv(), best"
    env.update(ALLOWED, TURNWISE_NOTEBOOK="demo.ipynb")
    exports = []
    for run in ("live", "replayed"):
        notebook = nbformat.read(next(path for path in notebooks() if "analysis" in path.name), 4)
        added = [f"%export {run}.py", f"%export {run}.ipynb", f"print(repr(({variables})), end='')"]
        notebook.cells += map(new_code_cell, added)
        live = nbclient.execute(notebook, cwd=str(folder)).cells[-1].outputs[0].text
        exports.append((folder / f"{run}.py").read_text())
    assert [value_after(name, variables) for name in ("live.py", "live.ipynb")] == [live, live]
    assert exports[0] == exports[1]
    assert "from the scripted model, not from Claude" in exports[0]
    assert "best = Finding(region='north', share=0." in exports[0]
    assert "# You: What is in @df, and is anything missing?\n\n# Claude: " in exports[0]


def test_only_surviving_python_goes_in_and_in_order(start_kernel, model, folder, check):
    kernel = start_kernel(**ALLOWED)
    kernel.run("%%python\nlog = ['mine']  # a comment")
    tries = ["log.append(misspelt)", "log.append('half')\n1 / 0\nlog.append('never')", "def (", "log.append('whole')"]
    kernel.run(model.scene(*map(python, tries), "First answer."))
    kernel.attempt("%%python\nlog.append('before')\nlog.append(log.pop() + '!') or {}['key']\nlog.append('after')")
    kernel.run(model.scene(python("log.append('undone')"), "Undone answer."))
    kernel.run("%undo --yes")
    kernel.run("%clear\n" + model.scene(python("log.append('cleared')"), call("Bash", command="touch a"), "Second."))
    kernel.run("%cost")
    kernel.run("%%ask --out said\n" + model.scene("Bound 'text'."))
    kernel.run("%%ask --bg\n" + model.scene(gate := Gate(), python("log.append('unused')")))
    gate.open()
    kernel.run("%%ask --bg\n" + model.scene(python("log.append('waited for')"), "Third."))
    kernel.run("%%python\nlog.append('meanwhile')")
    kernel.run("%wait")
    kernel.run("%%python\n%%time\nlog.append('timed')")
    kernel.run("%config Turnwise.share_cells = False")
    said = check(kernel, "log, said")
    script = (folder / "out.py").read_text()
    assert "does not repeat Claude's 1 shell or tool call" in said
    assert "differ" not in said
    assert [it for it in ("misspelt", "ndone", "%cost", "share_cells", "%%python") if it in script] == []
    assert [it for it in ("# a comment", "# Claude: First answer.", "# Claude: Third.") if it not in script] == []


@pytest.mark.parametrize("environment", machine.ENVIRONMENTS)
def test_undo_and_export_work_in_every_environment(start_kernel, model, environment, value_after):
    kernel, failing = start_kernel(**ALLOWED), "log.append(len(log))\nlog.append(1 / 0)\nlog.append('never')"
    kernel.attempt(f"%%python\nlog = []\n{failing}")
    kernel.run(model.scene(python(failing), "Failed."))
    kernel.run(model.scene(python("log.clear()"), "Cleared."))
    kernel.run("%undo --yes")
    kernel.run("%export out.py")
    assert (kernel.value("log"), value_after("out.py", "log")) == ("[0, 1]", "[0, 1]")


def test_what_is_left_out_is_named(start_kernel, model):
    kernel = start_kernel(**ALLOWED)
    rewound = kernel.run(model.scene(python("total = 1"), "Set."))
    kernel.run(f"%rewind {rewound.number}")
    kernel.run(model.scene(python("items = []"), python("import sys; sys.path.pop()"), "Made."))
    kernel.run("%%python\nlength = len(items) + total")
    kernel.run("%undo --yes")
    kernel.attempt("%%python\nimport turnwise\nturnwise.Session\nraise KeyboardInterrupt")
    said = kernel.run("%export out.py").text
    named = [
        "Claude's Python (“total = 1”) was rewound. The export leaves it out.",
        "was interrupted",
        "Session still needs",
    ]
    assert [it for it in named if it not in said] == []
    assert "Your code used items before" in said
    assert "sys.path.pop()”) was undone, but may have left a change in a library" in said
    assert said.endswith("Add --check, which runs it and compares.")


TYPES = """
import asyncio, datetime, decimal, enum, turnwise as tw, pydantic
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal, NamedTuple
from turnwise import AnswerError, ask

class Size(enum.Enum):
    SMALL = "small"

class Pair(NamedTuple):
    day: datetime.date
    price: decimal.Decimal

class Order(pydantic.BaseModel):
    size: Size
    pairs: list[Pair]
    count: int = 1
    _doubled = pydantic.field_validator("count")(lambda count: count * 2)

def local(text):
    @dataclass
    class Local:
        tags: set[int]
    return ask(text, returns=Local)
"""


def test_typed_answers_become_their_values(magics, model, folder, check):
    order = '{"size": "small", "pairs": [["2024-02-29", "1.10"]], "count": 2}'
    one, two, three = (model.scene(str(number)) for number in (1, 2, 3))
    cells = [
        TYPES,
        f"order = tw.ask('{model.scene(order)}', returns=Order)",
        f"items = ask('{model.scene(python('made = 5'), '[1.5]')}', returns=list[float])\nitems.append(made)",
        f"waited = await tw.ask_async('{model.scene('true')}', returns=bool)",
        f"looped = [ask(text, returns=int) for text in {[one, two, one]}]",
        f"pooled = list(ThreadPoolExecutor(3).map(lambda text: ask(text, returns=int), {[three, two, one]}))",
        f"gathered = await asyncio.gather(*(tw.ask_async(text) for text in {[one, two]}))",
        f"""inner = local('{model.scene('{"tags": [1]}')}')""",
        f"try:\n    bad = ask('{model.scene('no number')}', returns=int)\nexcept AnswerError:\n    bad = None",
        f"line = %ask {model.scene('A line.')}\n%ask --out out {model.scene(python('made += 1'), 'Out.')}",
        f"spaced = [ask(f' \\n/{{n}} {one}\\r\\n', returns=int, attach=False) for n in range(2)]",
        f"%%time\ntimed = ask('{three}', returns=int)",
    ]
    for cell in cells:
        magics.run(cell)
    said = check(magics, "order, items, waited, looped, pooled, gathered, inner, bad, line, out, made, spaced, timed")
    assert said.splitlines()[1:] == ["Answers here come from the scripted model, not from Claude."]
    assert "\nwaited = True\n" in (folder / "out.py").read_text()


def test_a_script_needs_no_ipython(magics, model, check):
    cells = [
        "from __future__ import annotations\nimport asyncio, os\n%matplotlib inline\nname = 'word'",
        "listed = !echo $name {name * 2}\nlisted = list(listed)\n!touch made-{name}\n%env COLOUR=red",
        "%%bash\nmkdir -p inner",
        "%cd inner\nwhere = os.getcwd()\n%cd ..",
        "%%writefile note.txt\nnoted",
        "%time timed = 1\nif timed:\n    %who\ndisplay(timed)",
        "slept: int = await asyncio.sleep(0, 7)",
        "%ask " + model.scene(python("late = await asyncio.sleep(0, slept + 1)"), "Done."),
    ]
    for cell in cells:
        magics.run(cell)
    made = "open('note.txt').read(), os.remove('note.txt'), os.rmdir('inner'), os.remove('made-word')"
    check(magics, f"listed, where, timed, late, os.environ['COLOUR'], {made}")
    magics.run("%store name")
    assert "%store name needs IPython, and is left out" in magics.run("%export other.py").text


def test_an_answer_stays_text(kernel, model, folder, check):
    lines = ["# coding: rot13", "a\rran = 1", "b\x0cran = 1\u2028ran = 1\0", '"""', "<img src=x onerror=go()>", "é\\"]
    kernel.run(model.scene("\n".join(lines)) + "\rran = 1")
    check(kernel, "'ran' in dir()")
    assert kernel.value("'ran' in dir()") == "False"
    assert "<img" not in "".join(it.source for it in nbformat.read(folder / "out.ipynb", 4).cells).replace("\\<", "")


def test_no_file_is_overwritten_unasked(kernel, folder):
    (mine := folder / "my file.PY").write_text("mine")
    (folder / "work.ipynb").write_text("open")
    (folder / "folder.py").mkdir()
    for line, options, error in [
        ("my file.PY", {"allow_stdin": False}, "was left as it is"),
        ("'my file.PY'", {"answers": ["n"]}, "was left as it is"),
        ("./work.ipynb", {"answers": ["y"]}, "is the open notebook"),
        ("", {}, "Name a .ipynb or .py file"),
        ("notes.txt", {}, "Name a .ipynb or .py file"),
        ("missing/out.py", {}, "No such file or directory"),
        ("folder.py", {"answers": ["y"]}, "Is a directory"),
    ]:
        assert error in kernel.attempt(f"%export {line}", **options).error
    assert {it.name: it.is_dir() or it.read_text() for it in folder.iterdir()} == {
        "my file.PY": "mine",
        "work.ipynb": "open",
        "folder.py": True,
    }
    kernel.run("%export my file.PY", answers=["y"])
    assert mine.read_text().startswith("# Exported from")


def test_a_rewound_answer_keeps_its_name_and_an_undone_one_does_not(magics, model, check):
    rewound = magics.run(f"%%ask --out title\n{model.scene('A title')}")
    magics.run("%ask the key finding")
    magics.run(f"size = len(title)\n%ask --out line {model.scene('A line')}")
    magics.run(f"%rewind {rewound.number}")
    magics.run(f"kept = 1\n%ask --out title {model.scene('Undone')}")
    magics.run("%undo --yes")
    said = check(magics, "title, size, line, kept")
    assert re.search("rewound are left out, with their answers: .*“the key finding”", said)
    magics.run(f"%ask --out title {model.scene('Undone')}\nsize = len(title)")
    magics.run("%undo --yes")
    assert "Your code used title before" in magics.run("%export other.py").text


@pytest.mark.parametrize(
    ("cells", "is_named"),
    [
        (["{ask}", "size = len(title)"], True),
        (["{ask}", "title = 'Mine'"], True),
        (["{ask}\nsize = len(title)"], True),
        (["{ask}", "second = title.split()[1]"], True),
        (["size = len(title)\n{ask}"], False),
        (["%ask --out title now\nsize = len(title)", "{ask}"], False),
    ],
    ids=["read", "set", "read in its cell", "failed without it", "read before asking", "read after a plain --out"],
)
def test_a_variable_that_was_used_before_its_background_answer_came_is_named(magics, model, cells, is_named):
    ask = f"%ask --bg --out title {model.scene(gate := Gate('A ', 'title'))}"
    for cell in ("title = 'TODO'", *cells):
        magics.attempt(cell.format(ask=ask))
    waiting = magics.start("print('wait' + 'ing')\n%wait\nshout = title.upper()")
    magics.until(lambda: "waiting" in waiting.text)
    gate.open()
    magics.finish(waiting)
    magics.run("whisper = title.lower()")
    assert magics.value("shout") == "'A TITLE'"
    assert ("Your code used title before" in magics.run("%export out.py").text) == is_named


def test_without_a_page_rewound_python_is_named_though_the_same_ran_again(start_kernel, model):
    kernel, adding = start_kernel(**ALLOWED), model.scene(python("total += 1"), "Added.")
    kernel.run("%%python\ntotal = 0")
    kernel.run(f"%rewind {kernel.run(adding).number}")
    kernel.run(adding)
    assert "(“total += 1”) was rewound" in kernel.run("%export out.py").text


def test_a_clean_export_is_the_work_with_its_outputs_and_is_checked_by_running_it(magics, model, folder):
    magics.run("total = 2\nprint('printed')\ntotal")
    magics.run(f"%ask {model.scene(python('total += 1; print(total)'), 'The answer.')}")
    magics.run(f"n = %ask {model.scene('Five')}\nprint(len(n))")
    (folder / "key").write_text("Zq8-" + "w7Rt" * 5)
    magics.run("api_key = open('key').read()\nprint([api_key])")
    magics.run("%config Turnwise.share_cells = False")
    magics.run("print('with' + 'held')")
    magics.run("%config Turnwise.share_cells = True")
    magics.run("found = globals().get('total')\nfor _ in range(1): pass")
    magics.attempt("again = total\nraise KeyboardInterrupt")
    assert "may differ" in magics.run("%export whole.ipynb").text
    said = magics.run("%export clean.ipynb --CLEAN --check").text
    assert "side effects happen again" in said
    assert said.endswith("The export runs from the top, with 5 variables the same as in this kernel.")
    for name in ("whole.ipynb", "clean.ipynb"):
        nbformat.validate(notebook := nbformat.read(folder / name, 4))
        outputs = [it.get("text") or it.data["text/plain"] for cell in notebook.cells for it in cell.get("outputs", ())]
        assert outputs == ["printed\n", "2", "3\n", "4\n", "['[masked]']\n"]
    clean = (folder / "clean.ipynb").read_text()
    assert [it for it in ("The answer.", "scene-", "Claude ran", "may differ") if it in clean + said] == []


def test_a_script_does_what_the_notebook_did_or_names_the_line(magics, model, folder):
    cells = [
        "import asyncio, matplotlib.pyplot as plt\nplt.plot([1])",
        "plt.plot([2])\nlines = len(plt.gca().lines)",
        "def start():\n    return asyncio.create_task(asyncio.sleep(0, 7))\ntasks = [start()]",
        "seven = await tasks.pop()",
        f"%ask {model.scene(python('''import json; open('made.csv', 'w').close()'''), 'Made.')}",
        "%undo --yes",
        "%%capture caught\nprint(open('made.csv').read())",
        "text = caught.stdout",
    ]
    for cell in cells:
        magics.run(cell)
    said = magics.run("%export out.py --check").text
    assert re.search(r"fails at line \d+, “text = caught.stdout”.\nNameError", said)
    assert "“text = caught.stdout” reads caught, which nothing before it sets" in said
    assert "Your code names made.csv, from “scene-0”, which was undone" in said
    assert "Differs" not in said
    assert (folder / "out.py").read_text().count("\n_show_figures()") == 3  # two plots, and what was captured


def test_a_function_that_the_export_rewrote_is_not_called_different(start_kernel, model, folder):
    kernel = start_kernel("python3", TURNWISE_ALLOWED_TOOLS="check_notebook")
    nbformat.write(nbformat.v4.new_notebook(), folder / "work.ipynb")
    cells = [
        "%%time\nimport os, turnwise\ndef plain():\n    return os.getcwd()  # a comment\nlisted = !echo a",
        "@turnwise.tool\ndef double(n: int) -> int:\n    'Doubles.'\n    return 2 * n",
        "class Judge:\n    def grade(self, text):\n        return turnwise.ask(text, returns=int)",
        f"judge = Judge()\n_grade = judge.grade('{model.scene('4')}')",
        f"%ask {model.scene(call('check_notebook'), 'Checked.')}",
    ]
    for cell in cells:
        kernel.run(cell)
    for name in BOTH:
        said = kernel.run(f"%export {name} --clean --check").text
        assert "tool call" not in said
        assert said.splitlines()[-2:] == [
            "The export runs from the top, with 5 variables the same as in this kernel.",
            "Could not be compared in full: Judge, judge.",
        ]
    assert "# a comment" in (folder / "out.py").read_text()

    (folder / "shared").mkdir()
    kernel.run("open('work.ipynb').close()")
    said = kernel.run("%export shared/out.ipynb --check").text
    assert ("It runs in its own folder" in said, "FileNotFoundError" in said) == (True, True)
