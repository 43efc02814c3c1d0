"""A user who types while Claude asks and edits. The tests share one notebook, and each fills it with its own cells."""

import random
import re
import sys
import threading
import time

import pytest
from nbformat.v4 import new_markdown_cell
from playwright.sync_api import expect

from support import lab as jupyter
from support import layouts, machine
from support.edits import edit, insert, picture
from support.lab import button
from support.machine import eventually
from support.model import Gate, call
from turnwise._offline.server import Answer

FILLER = ["%%python\n" + "# filler\n" * 25] * 3
CHART = {"question": "Which chart?", "header": "h", "options": [{"label": it, "description": ""} for it in "ABC"]}
QUESTION = call("AskUserQuestion", questions=[CHART])
WHERE = """const { activeCell: cell, mode } = panel.content;
    return [cell.model.id, mode, cell.editor.hasFocus(), cell.editor.getSelection().start.column]"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with jupyter.own_lab(tmp_path_factory) as (lab, model):
        lab.create("hello")
        lab.run(0)
        yield lab, model


@pytest.fixture
def lab(shared):
    yield (lab := shared[0])
    lab.slow_down(1)
    button(lab.toolbar, "Stop").evaluate("it => it.click()")
    lab.evaluate("await panel.sessionContext.session.kernel.requestExecute({code: '%clear'}, true).done")


@pytest.fixture
def model(shared):
    return shared[1]


def touch(name):
    return call("Bash", command=f"touch {name}")


def put_cursor(lab, index, *keys):
    lab.cell(index).locator(".cm-content").click()
    press(lab, "Control+End", *keys)


def press(lab, *keys):
    for key in keys:
        lab.page.keyboard.press(key)


def form(lab, name=None):
    return lab.page.get_by_role("form", name=name).first


def scroll(lab, pixels):
    lab.evaluate(f"panel.content.outerNode.scrollTop += {pixels}")


def test_a_key_or_a_click_answers_and_the_cursor_is_where_it_was(lab, model):
    steps = touch("by-key"), touch("by-click"), touch("denied"), Gate()
    lab.refill(model.scene(*steps), "%%python\nleft  right", ids="cursor")
    lab.start(0)
    put_cursor(lab, 1, *["ArrowLeft"] * 6)
    expect(form(lab)).to_contain_text(re.compile(r"by-key.*Alt\+J to answer", re.DOTALL))
    press(lab, "x", "Alt+j", "Escape", "x", "Alt+j", "Enter", "a")
    expect(form(lab)).to_contain_text("by-click")
    button(form(lab), "Allow").dblclick()
    press(lab, "d", "d")
    expect(form(lab)).to_contain_text("denied")
    form(lab).get_by_role("textbox").click()
    lab.page.keyboard.type("not x\nz")
    expect(lab.output(0)).to_contain_text("begun")
    for area in (lab.output(0), lab.toolbar):
        button(area, "Stop").click(force=True)
        press(lab, "m")
    press(lab, "Alt+j")  # with nothing to answer
    assert lab.evaluate(WHERE) == ["cursor1", "edit", True, 13]
    assert list(lab.sources().values())[1:] == ["%%python\nleft xxaddzmm right"]
    assert [(lab.folder / name).exists() for name in ("by-key", "by-click", "denied")] == [True, True, False]
    keys = lab.evaluate(
        "return jupyterapp.commands.keyBindings.filter(it => it.keys[0] == 'Alt J').map(it => it.command)"
    )
    assert keys == ["turnwise:answer"]


def test_the_cursor_is_back_before_a_key_can_land_whoever_focuses_the_moved_cell(lab, model):
    lab.refill(model.scene(edit({"op": "move", "id": "raced1", "after": "raced2"})), "mine", "other", ids="raced")
    expect(allow := button(lab.start(0), "Allow")).to_be_visible()
    put_cursor(lab, 1)
    lab.evaluate(  # Turnwise's next frame never comes, as on a busy machine
        """const real = requestAnimationFrame;
        window.requestAnimationFrame = it => new Error().stack.includes('cursor.js') ? 0 : real(it);
        window.restoreFrames = () => { window.requestAnimationFrame = real }"""
    )
    allow.click()
    lab.finish(0)
    expect(lab.cell(2).locator(".cm-content")).to_be_visible()
    lab.evaluate("restoreFrames(); panel.content.activeCell.editor.focus()")
    press(lab, "!")
    assert lab.sources()["raced1"] == "mine!"


def test_the_cursor_is_back_after_a_reason_though_the_editor_has_not_heard_that_it_left(lab, model):
    lab.refill(model.scene(touch("refused")), "mine", ids="deaf")
    lab.start(0)
    put_cursor(lab, 1, "1")
    expect(form(lab)).to_contain_text("refused")
    press(lab, "Alt+j")
    lab.evaluate(  # as in a busy browser: the event of the last key comes late, and the next ones later still
        """document.dispatchEvent(new Event('selectionchange'));
        window.holdBack = event => event.isTrusted && event.stopImmediatePropagation();
        addEventListener('selectionchange', holdBack, true)"""
    )
    press(lab, "Tab", "Tab", "Tab", "x", "Enter", "2")
    lab.evaluate("removeEventListener('selectionchange', holdBack, true)")
    lab.finish(0)
    assert lab.sources()["deaf1"] == "mine12"


def test_every_kind_of_request_is_labelled_and_answered_by_keyboard(lab, model):
    def write_plan(prompt):
        text = "## Steps\n\n1. **Load** it <img src=x>\n2. Fit \\(mx + b\\)"
        return call("Write", file_path=re.search(r"/\S+/plans/\S+\.md", model.sent())[0], content=text)

    several = call("AskUserQuestion", questions=[CHART | {"multiSelect": True}, CHART | {"question": "And then?"}])
    asking = model.scene(
        QUESTION, several, write_plan, call("ExitPlanMode"), call("run_python", code="made = 1"), "Over."
    )
    lab.refill(f"%permissions plan\n{asking}", "%%python\nmade = 2", "%undo", ids="keys")
    before = lab.sources()

    def go_to(label):
        expect(form(lab, label)).to_be_visible()
        snapshot = form(lab, label).aria_snapshot()
        assert not re.search(r"- (textbox|radio|checkbox|button|group)(:|$)", snapshot, re.MULTILINE), snapshot
        assert label in lab.page.locator(".turnwise-unseen[aria-live]").text_content()
        press(lab, "Alt+j")

    lab.start(0)
    go_to("Claude asks")
    press(lab, "a", "x", "ArrowDown", "ArrowDown", "ArrowUp", "Enter")
    expect(form(lab)).to_contain_text("And then?")
    go_to("Claude asks")
    press(lab, "Space", "Tab", "Tab", "Space", "Tab", "Tab", "Tab", "a", "x", "Enter")
    go_to("Claude has a plan")
    expect(form(lab).get_by_role("heading")).to_contain_text("Steps")
    expect(form(lab).locator("li strong")).to_have_text("Load")
    expect(form(lab).locator("mjx-container")).to_have_count(1)
    expect(form(lab).locator("img")).to_have_count(0)
    press(lab, "a", "x", "Enter")
    go_to("Claude wants to use run_python")
    press(lab, "Space")
    expect(lab.finish(0)).to_contain_text(re.compile("You answered: B.*You answered: A, C; ax.*Over", re.DOTALL))
    assert lab.evaluate(WHERE)[:2] == ["keys0", "command"]

    lab.run(1)
    lab.start(2)
    expect(button(form(lab), "Yes")).to_be_visible()
    go_to(form(lab).get_attribute("aria-label"))
    press(lab, "Tab", "Enter")
    expect(lab.finish(2)).to_contain_text("Nothing was changed")
    assert lab.sources() == before


def test_a_servers_question_is_labelled_and_answered_by_keyboard(lab, model):
    server = layouts.server(sys.executable, str(machine.ROOT / "tests/support/asking_server.py"), name="db")
    layouts.write(lab.folder, {"servers.json": server})
    schema = {"type": "object", "properties": {"rows": {"type": "integer"}}, "required": ["rows"]}
    asking = model.scene(call("publish", message="How many?", requestedSchema=schema))
    configuring = "%config Turnwise.cli_args = {}"
    lab.refill(configuring.format(["--mcp-config=servers.json"]), asking, configuring.format([]), ids="server")
    lab.run(0)
    lab.start(1)
    expect(form(lab, "Claude wants to use")).to_be_visible()
    press(lab, "Alt+j", "Enter")
    expect(form(lab, "The MCP server db asks").get_by_role("group", name="rows (integer)")).to_be_visible()
    press(lab, "Alt+j", "4", "2", "Enter")
    lab.finish(1)
    assert '"rows": 42' in model.result()
    lab.run(2)


def test_a_half_filled_form_keeps_its_entries_and_the_keys_wherever_it_is_drawn(lab, model):
    two = call("AskUserQuestion", questions=[CHART, CHART | {"question": "And then?"}])
    lab.refill(model.scene(two, touch("never")), *FILLER, ids="half")
    before, in_cell = lab.sources(), lab.start(0).locator("form")
    in_cell.get_by_role("radio", name="B").first.click()
    in_cell.get_by_role("textbox").last.click()
    lab.page.keyboard.type("ha")
    scroll(lab, 5000)
    expect(lab.pinned.get_by_role("radio", name="B").first).to_be_checked()
    lab.pinned.get_by_role("textbox").last.click()
    lab.page.keyboard.type("lx")
    button(lab.pinned, "Go to its cell").click()
    expect(lab.pinned.locator("form")).to_have_count(0)
    expect(in_cell.get_by_role("textbox").last).to_have_value("halx")
    in_cell.get_by_role("textbox").last.click()
    press(lab, "ArrowLeft")
    lab.evaluate("panel.model.cells.get(0).outputs.clear()")  # the form goes from under the user's hands
    lab.page.keyboard.type("fa\n")
    eventually(lambda: "halfax" in model.result() and '"B"' in model.result())

    form(lab, "Bash").get_by_role("textbox").click()
    lab.page.keyboard.type("no")
    lab.evaluate("await panel.sessionContext.session.kernel.interrupt()")
    expect(lab.pinned).to_contain_text("This request is over")
    lab.page.keyboard.type(" xx dd")
    expect(lab.pinned.get_by_role("textbox")).to_have_value("no xx dd")
    press(lab, "Escape")
    expect(lab.pinned.locator("form")).to_have_count(0)
    assert lab.sources() == before


def test_a_click_that_was_aimed_at_something_else_allows_nothing(lab, model):
    lab.refill(model.scene(touch("stray")), ids="stray")
    lab.evaluate(
        """const watcher = new MutationObserver(() => {
            const allow = panel.node.querySelector('.turnwise-primary');
            if (!allow) return;
            watcher.disconnect();
            allow.dispatchEvent(new MouseEvent('click', {detail: 1}));
        });
        watcher.observe(panel.node, {childList: true, subtree: true})"""
    )
    expect(allow := button(lab.start(0), "Allow")).to_be_enabled()
    allow.dispatch_event("click", {"detail": 2})
    button(lab.output(0), "Deny").click()
    expect(lab.finish(0)).to_contain_text("Denied by you")


def test_an_edit_leaves_the_cursor_in_its_cell_and_at_its_place(lab, model):
    replace = edit({"op": "replace", "id": "edit1", "source": "longer = 1 + 22"}, insert(None, "# Top", "markdown"))
    move, delete = edit({"op": "move", "id": "edit1", "after": "edit4"}), edit({"op": "delete", "id": "edit1"})
    gates = [Gate("", ""), Gate("", "")]
    later = [
        lambda prompt, it=it: Answer(it[0](prompt).words, it[1].calls) for it in zip(gates, (move, delete), strict=True)
    ]
    steps = replace, call("read_cells", ids=["edit1"]), *later, "Over."
    lab.refill(model.scene(*steps), "%%python\nx = 1 + 22", *FILLER, ids="edit")
    lab.start(0)
    put_cursor(lab, 1, "ArrowLeft")
    button(form(lab), "Allow").click()
    gates[0].reached()
    assert lab.evaluate(WHERE) == ["edit1", "edit", True, 14]
    gates[0].open()
    expect(form(lab)).to_contain_text("Move")
    lab.evaluate(  # a key in the very moment at which the cell has no editor
        """const once = (_, it) => it.type == 'add' && queueMicrotask(() => {
            panel.model.cells.changed.disconnect(once);
            document.execCommand('insertText', false, 'x');
        });
        panel.model.cells.changed.connect(once)"""
    )
    button(form(lab), "Allow").click()
    gates[1].reached()
    eventually(lambda: lab.evaluate(WHERE) == ["edit1", "edit", True, 15])
    assert list(lab.sources().items())[-1] == ("edit1", "%%python\nlonger = 1 + 2x2")
    press(lab, "Backspace")
    gates[1].open()
    eventually(lambda: "the user's cursor" in model.result())
    assert lab.evaluate(WHERE) == ["edit1", "edit", True, 14]


def test_a_batch_that_takes_long_is_reported_as_made_and_is_one_undo(lab, model):
    batch = edit({"op": "replace", "id": "slow1", "source": "y = 2"}, *(insert("slow1", name) for name in "abc"))
    lab.refill(model.scene(batch), "%%python\ny = 1\ny", ids="slow")
    lab.run(1)
    before = lab.saved()[1:]
    lab.evaluate(
        """let left = 3;
        panel.model.cells.changed.connect(() => {
            for (const end = Date.now() + 1900 * (left-- > 0); Date.now() < end; );
        })"""
    )
    button(lab.start(0), "Allow").click()
    expect(lab.finish(0)).to_contain_text("tool said: Made 4 edits")
    assert lab.saved()[1].outputs == []
    press(lab, "z")
    assert lab.saved()[1:] == before
    expect(lab.output(1)).to_contain_text("1")


@pytest.mark.parametrize(
    "change",
    [{"op": "delete"}, {"op": "move", "after": None}, {"op": "replace", "source": "No heading"}],
    ids=lambda change: change["op"],
)
def test_no_cell_stays_hidden_when_its_collapsed_heading_goes(lab, model, change):
    headings = [new_markdown_cell(text) for text in ("# Outer", "# Other")]
    asking = model.scene(edit(change | {"id": f"{change['op']}1"}))
    lab.refill(asking, headings[0], "inside", headings[1], "untouched", ids=change["op"])
    for index in (1, 3):
        lab.evaluate("await Promise.all(panel.content.widgets.map(it => it.getHeadings?.()))")
        lab.act_on(f"{change['op']}{index}", "toggle-heading-collapse")
    expect(lab.cell(1)).to_be_hidden()
    button(lab.start(0), "Allow").click()
    expect(lab.finish(0)).to_contain_text("Made 1 edit")
    expect(lab.cell(1)).to_be_visible()
    expect(lab.cell(2)).to_be_hidden()


def test_an_older_text_that_is_slow_to_render_does_not_replace_a_newer_one(lab):
    updates = "from IPython.display import Markdown as M\ndisplay(M('sl' + 'ow'), display_id=True).update(M('{}'))"
    lab.refill(*(f"%%python\n{updates.format(text)}" for text in ("newer", "")), ids="order")
    lab.evaluate(  # as when a code block's language has to be fetched
        """const parser = panel.content.rendermime.markdownParser, { render } = parser;
        const fetched = new Promise(resolve => { window.release = resolve });
        parser.render = async text => (text == 'slow' && await fetched, render.call(parser, text))"""
    )
    lab.run(0)
    lab.run(1)
    lab.evaluate("release(); await new Promise(resolve => setTimeout(resolve, 100))")
    assert [lab.output(index).inner_text().strip() for index in (0, 1)] == ["newer", ""]


def test_the_toolbar_never_cuts_the_count_of_what_is_held(lab, model):
    lab.refill(f"%%ask --bg\n{model.scene(touch('held'))}", "%clear\n" * 12, ids="held")
    lab.run(0)
    expect(form(lab)).to_be_visible()
    lab.start(1)
    expect(state := lab.toolbar.get_by_role("status")).to_contain_text("waiting for you · 12 held")
    for part in (state.get_by_text("12 held"), state.get_by_text("waiting for you")):
        assert part.evaluate("it => it.scrollWidth <= it.offsetWidth + 1")
        assert part.bounding_box()["x"] + part.bounding_box()["width"] < button(lab.toolbar, "Stop").bounding_box()["x"]


def test_help_keeps_each_name_apart_from_what_it_does(lab):
    lab.refill("%help", ids="help")
    row = lab.run(0).get_by_role("row").filter(has_text="%replay")
    expect(row.get_by_role("cell")).to_have_text([re.compile(r"^%replay.*\]$"), re.compile("^Answer")])


@pytest.mark.parametrize("is_saved", [True, False], ids=["saved", "refused"])
def test_an_image_pasted_just_before_the_cell_is_run_goes_with_it(lab, model, is_saved):
    held, calls = [], len(model.prompts)
    lab.refill("What is", ids=f"paste{is_saved}")
    lab.page.route("**/api/contents/pasted/*", lambda route: held.append(route), times=1)
    put_cursor(lab, 0)
    lab.paste_image(picture()["image/png"])
    press(lab, "?", "Control+Enter")
    expect(lab.page.locator(".jp-Notebook-ExecutionIndicator")).to_have_attribute("data-status", "busy")
    eventually(lambda: lab.evaluate("") or held)
    held[0].continue_() if is_saved else held[0].fulfill(status=507)
    expect(lab.finish(0)).to_contain_text(
        "Attached @pasted/" if is_saved else "could not be saved, so nothing was sent"
    )
    assert re.fullmatch(r"What is @pasted/\d+\.png \?", lab.sources()[f"paste{is_saved}0"])
    assert len(model.prompts) == calls + is_saved


def test_a_bar_that_was_saved_in_mid_work_does_not_look_live_after_a_restart(lab, model):
    model.fallback = gate = Gate()
    lab.refill("%%python\nimport turnwise\nturnwise.ask_each('Label it.', ['a'])", "hello", ids="bar")
    expect(lab.start(0)).to_contain_text(re.compile(r"0 of 1 row.* at \d\d:\d\d on"))
    lab.saved()
    lab.evaluate("await panel.sessionContext.restartKernel()")
    expect(lab.output(0)).to_contain_text("The kernel ended before this was done. It had got to 0 of 1 row")
    gate.open()
    model.fallback = None
    lab.open()
    expect(lab.output(0)).to_contain_text("This was not done when the notebook was saved")


@pytest.mark.parametrize(("seed", "slowness"), [(1, 1), (2, 3)], ids=["at full speed", "throttled"])
def test_whatever_a_user_does_while_turns_stream_and_ask_their_typing_stays_where_it_was_typed(
    lab, model, seed, slowness
):
    chance, ids, names = random.Random(seed), f"any{seed}-", [f"made-{seed}-{number}" for number in range(3)]
    typed = {f"{ids}{index}": f"%%python\n# {ids}{index}:" for index in (1, 2, 3)}
    edits = [edit({"op": "move", "id": id, "after": f"{ids}4"}) for id in list(typed)[1:]]
    requests = [*map(touch, names), QUESTION, edit({"op": "replace", "id": f"{ids}4", "source": "claudes = 2"}), *edits]
    chance.shuffle(requests)
    is_over = threading.Event()

    def streamed(step):
        def words():
            for number in range(20):
                time.sleep(0.01)  # a model's pace
                yield f"word{number} " + "\n\n" * (number % 10 == 9)

        return lambda prompt: Answer(words(), step.calls)

    scene = model.scene(*map(streamed, requests), lambda prompt: is_over.set() or "Over.")
    lab.refill(scene, *typed.values(), "%%python\nclaudes = 1", *FILLER, ids=ids)
    before, calls, allowed, answered = lab.sources(), len(model.prompts), set(), set()
    lab.start(0)
    lab.slow_down(slowness)

    def click_a_cell():
        id = chance.choice(list(typed))
        lab.page.locator(".cm-content", has_text=f"# {id}:").click()  # wherever Claude has put it by now
        press(lab, "Control+End")
        return lab.evaluate(WHERE)[0]

    def answer():
        shown = lab.page.locator(".turnwise-request").evaluate_all("forms => forms.map(it => it.name)")
        if not (name := next((it for it in shown if it not in answered), None)):
            return
        answered.add(name)
        copy = lab.page.locator(f"form[name='{name}']").first
        text, way = copy.text_content(), chance.choice(["click", "key", "reason"])
        if "Which chart?" in text:
            press(lab, "Alt+j", "x", "ArrowDown", "Enter")
        elif way == "reason" and "Move" not in text:
            press(lab, "Alt+j", "Tab", "Tab", "Tab", "x", "a", "Enter")
        else:
            button(copy, "Allow").click() if way == "click" else press(lab, "Alt+j", "Enter")
            allowed.update(name for name in names if name in text)

    here, deadline = click_a_cell(), time.monotonic() + 200
    while not is_over.is_set():
        assert time.monotonic() < deadline
        action = chance.choices(["type", "click", "scroll", "answer"], [4, 1, 1, 3])[0]
        if action == "type":
            text = chance.choice(["x", "dd", "a b", "z", "m\nx", "yes"])
            lab.page.keyboard.type(text)
            typed[here] += text
        elif action == "click":
            here = click_a_cell()
        elif action == "scroll":
            scroll(lab, chance.randint(-900, 900))
        else:
            answer()
    after = lab.sources()
    assert ({id: after[id] for id in typed}, set(after)) == (typed, set(before))
    assert {name for name in names if (lab.folder / name).exists()} == allowed
    assert len(model.prompts) - calls == len(requests) + 1
    refused = model.sent().count("has just been changed by the user")  # if that was in time, nobody was asked
    assert len(requests) - refused <= len(answered) <= len(requests)
