"""What works in the user's cell works in Claude's Python."""

import base64
import io
import re

import PIL.Image

from support.model import python

SET_UP = """from __future__ import annotations
import ast, asyncio, concurrent.futures, ctypes, multiprocessing, os, pathlib, sys, warnings
class Doubler(ast.NodeTransformer):
    def visit_Constant(self, node):
        return ast.copy_location(ast.Constant(84), node) if node.value == 'double me' else node
get_ipython().ast_transformers.append(Doubler())
get_ipython().events.register('pre_run_cell', lambda info: globals().update(announced=info.raw_cell))
pathlib.Path('broken.py').write_text('print("begun")\\n[][1]')
def shout(word):
    print(word, flush=True)
"""
CORPUS = [
    "v = 6\nprint(v)\nv * 7",
    "v = 1\nv;  # quiet",
    "v = 'kept'\n1 / 0\nv = 'never'",
    "v = (",
    "if 1:\nv = 2",
    "%%capture\nv = 3\nprint('hidden')\n{}['key']",
    "%%capture said\nprint('kept')\n5",
    "v = said.stdout",
    "%run broken.py",
    "def f(x: NotDefined): ...\nv = f.__annotations__",
    "v = 'double me'",
    "v = announced",
    "v = await asyncio.sleep(0, 'slept')\nv",
    "await asyncio.sleep(0)\nint('x')",
    "v = !echo shell\n!echo more",
    "%no_such_magic",
    "v = 1\nsys.stdout.write('no end')\nNone",
    "with multiprocessing.get_context('fork').Pool(1) as pool:\n    v = pool.map(shout, ['forked'])",
    "libc = ctypes.CDLL(None)\nlibc.puts(b'from C')\nv = libc.fflush(None)",
    "v = os.system('echo from a child')",
    "get_ipython().ast_node_interactivity = 'all'",
    "1\n2\nv = 3",
]
ERROR = re.compile(r"\b[A-Z]\w+Error\b(?=:)")


def test_a_corpus_of_cells_gives_the_same_outputs_errors_and_variables_both_ways(magics, model):
    magics.run(SET_UP)
    values, users = [], []
    for code in CORPUS:
        cell = magics.attempt(code)
        if re.search("forked|from C|from a child", code):  # which ipykernel may send once the cell is over
            magics.until(lambda cell=cell: cell.text)
        users.append(re.sub(r"\x1b\[[\d;]*m", "", cell.text))
        values.append(magics.value("v"))
    magics.run("get_ipython().ast_node_interactivity = 'last_expr'\ndel v, said")
    steps = [step for code in CORPUS for step in (python(code), python("print(repr(v))"))]
    magics.run(f"%ask {model.scene(*steps, 'Done.')}")
    blocks = (it for message in model.prompts[-1].body["messages"] for it in message["content"] if isinstance(it, dict))
    failed = [bool(it.get("is_error")) for it in blocks if it["type"] == "tool_result"][::2]
    results = [prompt.results[0].removesuffix("(no output)") for prompt in model.prompts if prompt.results]
    for code, user, claude, is_error in zip(CORPUS, users, results[::2], failed, strict=True):
        assert (code, ERROR.findall(claude)[-1:], is_error) == (code, *[it := ERROR.findall(user)[-1:], bool(it)])
        assert is_error or claude.split() == user.split(), code
    assert [it.strip() for it in results[1::2]] == values


def test_claudes_python_leaves_no_reference_and_hears_no_process_or_c_code_of_the_users(magics, model):
    magics.run(
        "import ctypes, numpy, os, subprocess, threading\narr = numpy.zeros(3)\n"
        "child = subprocess.Popen('read x; echo us\"\"ers', shell=True, stdin=subprocess.PIPE)\n'mine'"
    )
    steps = python("arr"), python("(lambda it: 1 / 0)(arr)"), python("child.communicate(b'\\n'); print('over')")
    unflushed = python("ctypes.CDLL(None).puts(b'unflushed');")
    magics.run(f"%ask {model.scene(*steps, unflushed, 'Done.')}")
    assert [it.results[0].strip() for it in list(model.prompts)[-2:]] == ["over", "unflushed"]
    assert magics.run("import gc; gc.collect(); arr.resize(5); print(_, list(Out.values()))").text == "mine ['mine']"
    magics.run(
        "go = threading.Event()\n"
        "(t := threading.Thread(target=lambda: go.wait() and os.write(1, b'us' b'ers'))).start()"
    )
    cell = magics.run(f"%ask {model.scene(python('go.set(); t.join()'), 'Done.')}")
    assert ("users" in cell.text, "users" in model.result(), "user alone" in model.result()) == (True, False, True)


def test_the_newest_images_stay_and_a_large_one_keeps_what_the_api_takes(magics, model):
    code = "import PIL.Image\nfor _width in (1, 2, 3, 4, 5, 6, 7, 4000): display(PIL.Image.new('RGB', (_width, 9)))"
    magics.run(f"%ask {model.scene(python(code), 'Done.')}")
    widths = [PIL.Image.open(io.BytesIO(base64.b64decode(it["data"]))).width for it in model.images()]
    assert widths == [3, 4, 5, 6, 7, 2000]  # which the CLI keeps to, since the API takes no more in over 20 images
    magics.run("wide = PIL.Image.new('RGB', (4000, 9))\n%ask @wide")
    assert PIL.Image.open(io.BytesIO(base64.b64decode(model.images()[-1]["data"]))).width == 2000
