"""Replay goes live exactly when something that a turn rested on has changed, and says what."""

import itertools
import json
import re

import nbclient
import nbformat
import pytest

from support import layouts
from support.model import Gate, call, python

LOAD = "import pandas as pd, turnwise\ndf = pd.read_csv('data.csv')"
OUTPUT_CHANGED = "the output of a cell that Claude read has changed"


class Notebook:
    """Cells are given as `id: source`. Run All begins with `%replay`, which reads everything afresh."""

    def __init__(self, kernel, model, folder):
        self.kernel, self.model, self.folder = kernel, model, folder
        self.cells, self.calls = {}, 0

    def run(self, **cells):
        before = len(self.model.prompts)
        self.cells |= {id: self.kernel.attempt(source, cell_id=id) for id, source in cells.items()}
        self.calls = len(self.model.prompts) - before
        return self

    def run_all(self, flags="", **cells):
        self.kernel.run("%reset -f", silent=True)
        self.cells = {}
        return self.run(replay=f"%replay {flags}", **cells)

    @property
    def text(self):
        return "\n".join(cell.text for cell in self.cells.values())

    @property
    def reasons(self):
        return re.findall("Asked again, because (.*)\\.", self.text)

    def is_replayed(self, **cells):
        self.run_all("--strict", **cells)
        assert all(cell.ok for cell in self.cells.values()), self.text
        return self.calls == 0

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def save(self, **cells):
        cells = [nbformat.v4.new_code_cell(source, id=id) for id, source in cells.items()]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), self.folder / "work.ipynb")

    def write_data(self, seventh):
        self.write("data.csv", "v\n" + "1\n" * 6 + f"{seventh}\n" + "2\n" * 20)


@pytest.fixture
def notebook(start_kernel, model, folder):
    numbers = itertools.count(1)
    model.fallback = lambda _: str(next(numbers))
    return Notebook(start_kernel("python3", TURNWISE_ALLOWED_TOOLS="run_python,Edit,Write"), model, folder)


def test_a_change_deep_in_an_attachment_goes_live_fails_strict_or_is_kept_with_a_warning(notebook):
    cells = {"load": LOAD, "ask": "largest = turnwise.ask('Largest v in @df?', returns=int)"}
    notebook.write_data(10)
    notebook.run_all(**cells)
    assert notebook.is_replayed(**cells)
    notebook.write_data(999)
    assert "@df has changed" in notebook.run_all("--strict", **cells).cells["ask"].error
    assert notebook.calls == 0
    assert "may be stale: @df has changed" in notebook.run_all("--allow-stale", **cells).text
    assert (notebook.calls, notebook.kernel.value("largest")) == (0, "1")
    assert notebook.run_all(**cells).reasons == ["@df has changed"]
    assert notebook.kernel.value("largest") == "2"
    notebook.write_data(10)
    assert (notebook.is_replayed(**cells), notebook.kernel.value("largest")) == (True, "1")


PLOT = "import matplotlib.pyplot as plt\nplt.plot(df.v);"
SEEN = {
    "described": (call("describe_variable", name="df"), "`df` has changed"),
    "read": (call("Read", file_path="data.csv"), "data.csv has changed"),
    "shell": (call("Bash", command="cat *.csv"), "data.csv has changed"),
    "printed": (python("print(object(), df.v[6], 'seconds')\n%time 1"), "Claude's Python gives other output now"),
    "drawn": (python(PLOT), "Claude's Python gives other output now"),
    "listed": (call("list_variables"), "`top` has changed in the list of variables"),
    "output": (call("read_cells", last=9999), OUTPUT_CHANGED),
}


def test_whatever_a_tool_showed_is_checked(notebook, model):
    for name, (step, reason) in SEEN.items():
        cells = {"load": f"{LOAD}\ntop = int(df.v.max())\ntop", name: f"%ask {model.scene(step, 'Seen.')}"}
        notebook.write_data(10)
        notebook.run_all(**cells)
        assert notebook.is_replayed(**cells), name
        notebook.write_data(999)
        assert notebook.run_all(**cells).reasons == [reason]
        assert notebook.is_replayed(**cells), name


@pytest.mark.parametrize("shows", [PLOT, "display(df.style)"], ids=["plot", "table"])
def test_what_a_cell_displayed_is_checked_once_claude_has_read_it(notebook, model, shows):
    cells = {"load": LOAD, "show": shows, "ask": f"%ask {model.scene(call('read_cells', last=9999), 'Seen.')}"}
    notebook.write_data(10)
    notebook.run_all(**cells)
    assert notebook.is_replayed(**cells)
    notebook.write_data(999)
    assert notebook.run_all(**cells).reasons == [OUTPUT_CHANGED]


def test_an_attached_styler_counts_by_its_data(notebook):
    cells = {"load": f"{LOAD}\nstyled = df.style", "ask": "%ask See @styled"}
    notebook.write_data(10)
    notebook.run_all(**cells)
    assert notebook.is_replayed(**cells)
    notebook.write_data(999)
    assert notebook.run_all(**cells).reasons == ["@styled has changed"]


def test_of_two_cells_with_the_same_text_the_one_that_claude_read_is_checked(notebook, model):
    above = {"load": LOAD, "first": "df.v.max()"}
    below = {"cut": "df = df.head(2)", "second": "df.v.max()"}
    ask = f"%ask {model.scene(call('read_cells', ids=['first']), 'It is 10.')}"
    notebook.save(**above, **below)
    notebook.write_data(10)
    notebook.run_all(**above, **below, ask=ask)
    assert notebook.is_replayed(**above, **below, ask=ask)
    notebook.write_data(999)
    assert notebook.run_all(**above, **below, ask=ask).reasons == [OUTPUT_CHANGED]


@pytest.mark.parametrize("environment", [None, "hosted"])
def test_an_output_that_claude_read_below_the_message_is_checked_when_its_cell_runs(notebook, model, start_kernel):
    ask, show = f"%ask {model.scene(call('read_cells', ids=['show']), 'It is 10.')}", "print(open('n').read())"
    notebook.save(ask=ask, show=show)
    notebook.write("n", "10")
    notebook.run_all(show=show, ask=ask)
    notebook.kernel = start_kernel("python3")
    assert notebook.is_replayed(ask=ask, show=show)
    assert ("a later cell's output" in notebook.text, "stale" in notebook.text) == (True, False)
    for flags, fails in [("--strict", True), ("", False)]:
        notebook.write("n", "10")
        notebook.run(show=show).write("n", "999")
        cells = notebook.run_all(flags, ask=ask, show=show).cells
        assert f"may be stale: {OUTPUT_CHANGED}" in cells["ask"].text
        assert (not cells["show"].ok, "is stale: Claude had read" in cells["show"].text) == (fails, fails)
    assert notebook.run(ask=ask).reasons == [OUTPUT_CHANGED]


def test_an_output_left_by_an_earlier_kernel_is_checked_once_its_cell_runs(notebook, model):
    source, output = "print(open('n').read())", nbformat.v4.new_output("stream", text="10\n")
    saved = nbformat.v4.new_code_cell(source, id="show", outputs=[output])
    nbformat.write(nbformat.v4.new_notebook(cells=[saved]), notebook.folder / "work.ipynb")
    ask = f"%ask {model.scene(call('read_cells', ids=['show']), 'It is 10.')}"
    notebook.run_all(ask=ask)
    notebook.write("n", "10")
    assert notebook.is_replayed(show=source, ask=ask)
    notebook.write("n", "999")
    assert notebook.run_all(show=source, ask=ask).reasons == [OUTPUT_CHANGED]


def test_the_python_of_a_turn_that_proves_stale_is_taken_back_before_claude_is_asked(notebook, model):
    code = "df.v *= 2\nprint(df.v.max(), file=open('log', 'a'))\nprint(df.v.max())"
    cells = {"load": LOAD, "ask": f"%ask {model.scene(python(code), 'Doubled.')}"}
    notebook.write_data(10)
    notebook.run_all(**cells)
    notebook.write_data(400)
    assert not notebook.run_all("--strict", **cells).cells["ask"].ok
    assert notebook.kernel.value("int(df.v.max())") == "400"
    notebook.run_all(**cells)
    assert notebook.kernel.value("int(df.v.max())") == "800"
    assert re.search("not taken back: .*log", notebook.text)


def test_what_claudes_python_made_is_checked_after_it_has_run(notebook, model):
    steps = python("made = df.copy()"), call("describe_variable", name="made"), "Seen."
    cells = {"load": LOAD, "ask": f"%ask {(scene := model.scene(*steps))}"}
    notebook.write_data(10)
    notebook.run_all(**cells)
    assert notebook.is_replayed(**cells)
    notebook.write_data(999)
    assert notebook.run_all(**cells).reasons == ["`made` has changed"]
    assert (notebook.text.count("Seen."), model.heard()) == (1, [scene])


def test_text_that_looks_like_a_timing_and_mentioned_files_count(notebook):
    cells = {"load": "era = open('era').read()", "ask": "%ask About @era and @notes.txt"}
    for era, notes, reasons in [
        ("1980s", "a\nb", []),
        ("1990s", "a\nb", ["@era has changed"]),
        ("1990s", "a\nc", ["notes.txt has changed"]),
    ]:
        notebook.write("era", era)
        notebook.write("notes.txt", notes)
        assert notebook.run_all(**cells).reasons == reasons
    notebook.write("notes.txt", "a\r\nc")
    assert notebook.is_replayed(**cells)


def test_settings_instructions_and_a_value_beside_the_magic_count(notebook):
    def run(limit):
        return notebook.run(replay=f"%replay\nlimit = {limit}", ask="%ask hello").reasons

    assert (run(1), run(1), notebook.calls) == ([], [], 0)
    assert run(2) == ["the Python that sets `limit` has changed"]
    for setting, reason in [("model = 'haiku'", "the model"), ("append_system_prompt = 'Hi'", "append_system_prompt")]:
        notebook.kernel.run(f"%config Turnwise.{setting}")
        assert run(2) == [f"{reason} has changed"]
    notebook.write("CLAUDE.md", "Answer in French.")
    assert run(2) == ["CLAUDE.md has changed"]


def test_a_command_that_sets_the_model_in_the_same_cell_replays(run_all):
    run_all("%model haiku\nhello")
    assert run_all("%model haiku\nhello")[2] == 0


def test_what_can_be_neither_shown_nor_compared_goes_live(notebook):
    sealed = (
        "class Sealed:\n    def __repr__(self): raise OSError\n    def __reduce__(self): raise OSError\nit = Sealed()"
    )
    for _ in range(2):
        notebook.run_all(load=sealed, ask="%ask What is @it?")
    assert notebook.reasons == ["@it can be neither shown nor compared"]


def test_what_cannot_be_checked_is_said_to_be(notebook, model):
    cells = {"load": "rows = (it for it in 'ab')", "ask": f"%ask @rows {model.scene(call('Bash', command='date'))}"}
    notebook.run_all(**cells)
    assert notebook.is_replayed(**cells)
    assert "@rows is unchecked beyond its description: a generator cannot be read" in notebook.text
    assert "unchecked: what Bash gave" in notebook.text


def test_a_recorded_notice_is_not_taken_for_news(notebook):
    cells = {"one": "%ask one", "set": "%env CITY=Oslo", "two": "%ask two"}
    notebook.run_all(**cells)
    assert notebook.is_replayed(**cells)
    assert re.search("When recorded: .* restarted the CLI", notebook.text)


def test_an_answer_that_did_not_fit_its_type_is_asked_for_again(notebook, model):
    answers = iter(["many", "3"])
    model.fallback = lambda _: next(answers)
    cells = {"ask": "import turnwise\nn = turnwise.ask('How many?', returns=int)"}
    assert "AnswerError" in notebook.run_all(**cells).text
    assert not (notebook.folder / "work.turns.jsonl").exists()
    assert (notebook.run_all(**cells).calls, notebook.kernel.value("n")) == (1, "3")


def test_a_notebook_that_was_made_messily_replays_whole(notebook, model):
    cells = {"a": "a = 1", "one": "%ask one", "b": "b = 2", "two": "%ask two", "three": "%ask three"}
    notebook.run_all(scratch="tmp = 5", a="a = 1", aside="%ask an aside", three="%ask three", two="%ask tow")
    notebook.run(two="%ask two", a="a = 1", b="b = 2").run(one="%ask one")
    shown = {id: notebook.cells[id].text.split("\n")[-2] for id in ("one", "two", "three")}
    assert notebook.is_replayed(**cells)
    assert all(f"{answer}\n" in notebook.cells[id].text for id, answer in shown.items())
    assert "Claude had also seen 3 messages not above it now" in notebook.cells["one"].text
    notebook.run(four="%ask four")
    assert not notebook.cells["four"].ok
    notebook.run_all(**cells, four="%ask four")
    assert re.findall("<user>(.*)</user>", model.newest()) == ["one", "two", "three"]
    assert "aside" not in model.sent()
    assert notebook.is_replayed(**cells, four="%ask four")


@pytest.mark.parametrize(
    ("then", "now", "reason"),
    [
        ({"a": "print(1)"}, {"a": "print(2)"}, "a Python cell that it was told of has changed"),
        ({"a": "city = 'Oslo'"}, {"a": "city = 'Oslo'", "b": "city = 'Bergen'"}, "the Python that sets `city`"),
        ({"a": "x = 1", "b": "x = 2"}, {"a": "x = 1"}, "the Python that sets `x`"),
        ({"a": "%ask Be brief"}, {"a": "%ask Be long"}, "“Be long”, before it, has a new answer"),
        ({"a": "%ask Be brief"}, {"a": "%ask Be brief", "b": "%clear"}, "“Be brief” has been taken out"),
    ],
    ids=["edited", "overridden", "override deleted", "earlier message", "cleared"],
)
def test_a_change_above_a_message_makes_it_go_live(notebook, then, now, reason):
    notebook.run_all(**then, ask="%ask Well?")
    assert reason in notebook.run_all(**now, ask="%ask Well?").cells["ask"].text
    assert notebook.is_replayed(**now, ask="%ask Well?")


def test_an_answer_that_followed_a_replaced_one_is_stale_in_a_later_kernel_too(notebook):
    notebook.run_all(a="%ask Be brief", b="%ask Well?").run(a="%ask Be long")
    assert notebook.run_all(a="%ask Be long", b="%ask Well?").reasons == ["“Be long”, before it, has changed"]


def test_data_that_only_a_deleted_message_attached_still_counts(notebook):
    notebook.write_data(10)
    notebook.run_all(load=LOAD, look="%ask See @df", ask="%ask The largest?")
    assert notebook.is_replayed(load=LOAD, ask="%ask The largest?")
    notebook.write_data(999)
    reasons = notebook.run_all(load=LOAD, ask="%ask The largest?").reasons
    assert reasons == ["@df, which Claude had seen earlier, has changed"]


def test_of_two_answers_to_a_cell_the_saved_one_replays(notebook):
    first = notebook.run_all(off="%rewind off", ask="%ask --out n Pick").cells["ask"]
    notebook.run(ask="%ask --out n Pick")
    assert (notebook.is_replayed(ask="%ask --out n Pick"), notebook.kernel.value("n")) == (True, "'2'")
    shown = [it for it in first.messages if it["msg_type"] == "display_data"]
    cell = nbformat.v4.new_code_cell(
        "%ask --out n Pick", id="ask", outputs=list(map(nbformat.v4.output_from_msg, shown))
    )
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), notebook.folder / "work.ipynb")
    assert (notebook.is_replayed(ask="%ask --out n Pick"), notebook.kernel.value("n")) == (True, "'1'")


def test_asks_from_threads_replay_in_any_order_and_equal_asks_in_their_own(notebook):
    def cells(rows):
        return {
            "loop": "import turnwise\nsame = [turnwise.ask('Again', returns=int) for _ in range(3)]",
            "pool": "from concurrent.futures import ThreadPoolExecutor\nwith ThreadPoolExecutor(4) as pool:\n"
            f"    got = dict(pool.map(lambda row: (row, turnwise.ask(f'Row {{row}}', returns=int)), {rows}))",
            "after": "%ask And now?",
        }

    notebook.write("rows", "[0, 1, 2, 3, 4, 5]")
    notebook.run_all(**cells(rows := "eval(open('rows').read())"))
    live = notebook.kernel.value("same, sorted(got.items())")
    notebook.write("rows", "[4, 1, 5, 0, 3, 2]")
    assert notebook.is_replayed(**cells(rows))
    assert notebook.kernel.value("same, sorted(got.items())") == live
    assert notebook.run(pool=cells(rows)["pool"]).calls == 0


def test_a_second_kernels_shorter_run_hides_nothing(notebook, start_kernel, model, folder):
    other = Notebook(start_kernel("python3"), model, folder).run_all()
    notebook.run_all(a="%ask one", b="%ask two")
    other.run(a="%ask one")
    assert notebook.is_replayed(a="%ask one", b="%ask two")


def test_run_all_goes_past_a_fix_whose_error_is_gone(notebook):
    notebook.run_all(a="x = oops", fix="%fix").run(a="x = 1", ask="%ask Well?")
    assert notebook.is_replayed(a="x = 1", fix="%fix", ask="%ask Well?")
    assert "nothing to fix" in notebook.cells["fix"].text


@pytest.mark.parametrize("answers", [None, ["n"]], ids=["by nobody", "by the user"])
def test_a_denied_call_goes_live_once_a_rule_allows_it(notebook, model, env, answers):
    def run():
        notebook.run_all()
        return notebook.kernel.run(source, cell_id="a", allow_stdin=bool(answers), answers=answers or ()).text

    source = f"%ask {model.scene(call('Bash', command='touch made'))}"
    run()
    notebook.kernel.run("%config Turnwise.allowed_tools = ['Bash(git log *)']")
    assert "replayed" in run()
    layouts.write(
        notebook.folder, {f"{env['HOME']}/.claude/settings.json": layouts.permissions(allow=["Bash(touch:*)"])}
    )
    notebook.kernel.run("%config Turnwise.allowed_tools = []")
    assert "a Bash call that was denied could be allowed now" in run()
    assert (notebook.folder / "made").exists()


def test_claudes_own_edit_is_no_change_but_the_users_is(notebook, model):
    path = str(notebook.folder / "notes.txt")
    read, edit = call("Read", file_path=path), call("Edit", file_path=path, old_string="old", new_string="new")
    cells = {"read": f"%ask {model.scene(read, 'Read.')}", "edit": f"%ask {model.scene(edit, 'Edited.')}"}
    notebook.write("notes.txt", "old")
    notebook.run_all(**cells)
    assert (notebook.is_replayed(**cells), "before Claude's edits to notes.txt" in notebook.text) == (True, True)
    notebook.write("notes.txt", "old, by hand")
    assert notebook.run_all(**cells).reasons[0] == "notes.txt has changed"


def test_a_cell_that_claude_read_is_checked_in_the_saved_notebook(notebook, model):
    def save(*sources):
        cells = [{"id": f"c{index}", "cell_type": "markdown", "source": it} for index, it in enumerate(sources)]
        notebook.write("work.ipynb", json.dumps({"cells": cells}))

    cells = {"ask": f"%ask {model.scene(call('read_cells'), 'Read.')}"}
    save("# Sales", "", "scratch")
    notebook.run_all(**cells)
    save("# Sales", "More")
    assert notebook.is_replayed(**cells)
    save("# Costs", "More")
    assert notebook.run_all(**cells).reasons == ["a cell that Claude read has changed"]


def test_nothing_is_digested_with_replay_off(magics):
    magics.run(
        "class Watched:\n    looks = 0\n    def __reduce_ex__(self, _):\n        Watched.looks += 1\nit = Watched()"
    )
    magics.run("%ask See @it")
    assert magics.value("Watched.looks") == "0"
    magics.run("%replay\n%ask See @it")
    assert magics.value("Watched.looks") == "1"


def test_a_rewind_that_was_left_in_the_notebook_replays(notebook, start_kernel):
    cells = {"one": "%ask one", "two": "%ask two", "back": "%rewind 4", "three": "%ask --out n three"}
    assert notebook.run_all(**cells).cells["two"].number == 4
    notebook.kernel = start_kernel("python3")
    assert (notebook.is_replayed(**cells), notebook.kernel.value("n")) == (True, "'3'")


def test_cells_with_the_same_text_get_their_own_answers_in_a_batch_run(notebook, env):
    again = "import turnwise\nprint('got', turnwise.ask('Again', returns=int))"
    notebook.run_all(second=again, first=again, third=again).run(first=again)
    live = [notebook.cells[id] for id in ("first", "second", "third")]
    cells = [nbformat.v4.new_code_cell("%load_ext turnwise\n%replay --strict work.turns.jsonl", id="replay")]
    for id in ("first", "second", "third"):
        shown = [it for it in notebook.cells[id].messages if it["msg_type"] == "display_data"]
        cells.append(nbformat.v4.new_code_cell(again, id=id, outputs=list(map(nbformat.v4.output_from_msg, shown))))
    nbformat.write(saved := nbformat.v4.new_notebook(cells=cells), notebook.folder / "work.ipynb")
    env["TURNWISE_NOTEBOOK"] = "work.ipynb"
    batch = nbclient.execute(saved, cwd=str(notebook.folder), kernel_name="python3")
    printed = [out.text for cell in batch.cells for out in cell.outputs if out.output_type == "stream"]
    assert re.findall(r"got (\d)", "".join(printed)) == [re.search(r"got (\d)", it.text)[1] for it in live]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_new_cell_does_not_get_the_answer_that_a_deleted_one_got_to_the_same_words(notebook, start_kernel, restarts):
    notebook.run_all(sales="%ask Sales?", why="%ask Why?", costs="%ask Costs?")
    kept = {"sales": "%ask Sales?", "costs": "%ask Costs?"}
    notebook.save(**kept)
    if restarts:
        notebook.kernel = start_kernel("python3")
    assert notebook.is_replayed(**kept)
    assert notebook.run_all(**kept).run(new="%ask Why?").calls == 1


def test_a_messy_notebook_replays_after_its_cells_are_renumbered(notebook, start_kernel):
    notebook.run_all(aside="%ask An aside", one="%ask one", two="%ask two")
    notebook.save(**(cells := {"0": "%ask one", "1": "%ask two"}))
    notebook.kernel = start_kernel("python3")
    assert notebook.is_replayed(**cells)


# Stands for a turn that the CLI starts by itself, which no test can time so finely.
MEANWHILE = """
import builtins
def meanwhile():
    import builtins
    from turnwise._ask import current_notebook
    from turnwise._session.reply import Kind, Reply, Submission
    del builtins.meanwhile
    current_notebook().conversation.submit(reply := Reply(Submission(Kind.MESSAGE, {text!r})))
    if {waits}:
        reply.ended.result()
builtins.meanwhile = meanwhile
"""


@pytest.mark.parametrize("has_ended", [True, False], ids=["ended", "still running"])
def test_a_replay_does_not_pass_over_a_live_turn_that_began_during_it(notebook, model, has_ended):
    ask = "%ask " + model.scene(python("import builtins; getattr(builtins, 'meanwhile', int)(); None"), "Recorded.")
    notebook.run_all(ask=ask)
    notebook.kernel.run("%replay", cell_id="replay")
    live = model.scene(gate := Gate())
    notebook.kernel.run(MEANWHILE.format(text=live, waits=has_ended), silent=True)
    cell = notebook.kernel.start(ask, cell_id="ask")
    if not has_ended:
        notebook.kernel.until_status("held: Replaying")
    gate.open()
    assert "Asked again, because another turn finished first" in notebook.kernel.finish(cell).text
    assert live in model.heard()


@pytest.mark.parametrize(
    ("code", "subject"), [("df.v.max()", "df"), ("largest()", "df"), ("len(open('data.csv').read())", "data.csv")]
)
def test_what_python_read_in_a_deleted_message_still_counts(notebook, model, code, subject):
    load = f"{LOAD}\ndef largest():\n    return df.v.max()"
    notebook.write_data(10)
    notebook.run_all(load=load, look="%ask " + model.scene(python(code), "Seen."), ask="%ask The largest?")
    assert notebook.is_replayed(load=load, ask="%ask The largest?")
    notebook.write_data(999)
    error = notebook.run_all("--strict", load=load, ask="%ask The largest?").cells["ask"].error
    assert f"{subject}, which Claude had seen earlier, has changed" in error


def test_a_deleted_message_counts_as_changed_if_it_is_not_known_what_its_python_read(notebook, model, folder):
    notebook.run_all(look="%ask " + model.scene(python("1"), "Seen."), ask="%ask Well?")
    lines = [json.loads(line) for line in (folder / "work.turns.jsonl").read_text().splitlines()]
    lines[0]["facts"] = [fact for fact in lines[0]["facts"] if fact["about"] != "inputs"]
    notebook.write("work.turns.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    assert "what Claude's Python read there is not known" in notebook.run_all(ask="%ask Well?").reasons[0]


def test_the_middle_of_a_long_cell_counts(notebook):
    def long(middle):
        return "\n".join([*["first = 0"] * 1500, f"middle = {middle}", *["last = 0"] * 1500])

    notebook.run_all(long=long(1), ask="%ask Well?")
    assert notebook.is_replayed(long=long(1), ask="%ask Well?")
    assert notebook.run_all(long=long(2), ask="%ask Well?").reasons == ["the Python that sets `middle` has changed"]


@pytest.mark.parametrize(
    ("scratch", "only_looks"),
    [
        ("np.sort(a)", True),
        ("frame.sort('n')", True),
        ("series.add(1)", True),
        ("a.sort()", False),
        ("items.pop()", False),
    ],
)
def test_a_deleted_cell_counts_only_if_it_changed_something(notebook, scratch, only_looks):
    load = """
import numpy as np, pandas as pd, polars as pl
a, items = np.append([3, 1], 2), [3, 1]
frame, series = pl.DataFrame({"n": [3, 1]}), pd.Series([3, 1])"""
    notebook.run_all(load=load, scratch=scratch, ask="%ask Well?")
    assert notebook.run_all(load=load, ask="%ask Well?").calls == (0 if only_looks else 1)
