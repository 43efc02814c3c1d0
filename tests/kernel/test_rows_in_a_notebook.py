"""`ask_each` in a real kernel: the bar, the stop button, the kernel's budget, and `%replay`."""

import re

from support import machine
from support.model import Gate, python
from support.rows import workers

CALL = "import turnwise; labels = turnwise.ask_each('Shout.', list({!r}), workers=1)"


def test_the_bar_becomes_a_line_and_the_stop_button_leaves_no_process(start_kernel, rows, model):
    kernel, gates = start_kernel("python3"), {"c": Gate(), "d": Gate(), "e": Gate()}
    rows.answer = lambda row, attempt: gates.get(row) if attempt == 1 else None
    kernel.run("%ask Remember the walrus.")
    cell = kernel.start(CALL.format("abc"))
    kernel.until(lambda: "2 of 3 rows" in cell.text)
    assert re.fullmatch(r"2 of 3 rows: 2 answered · \$\S+ of about \$\S+ · \d+ s left · scripted model.*", cell.text)
    assert "width:66.67%" in cell.markdown
    gates["c"].reached()
    kernel.interrupt()
    assert kernel.finish(cell).reply["ename"] == "KeyboardInterrupt" and not workers(kernel.pid)
    assert cell.text.startswith("Stopped at 2 of 3 rows") and "width" not in cell.markdown

    cell = kernel.start("await turnwise.ask_each_async('Shout.', ['d'])")
    gates["d"].reached()
    kernel.interrupt()
    assert not kernel.finish(cell).ok and not workers(kernel.pid)

    kernel.run("import asyncio; task = asyncio.ensure_future(turnwise.ask_each_async('Shout.', ['e']))")
    gates["e"].reached()
    assert "Stopped ask_each on 1 row." in kernel.run("%stop").text
    assert "Stopped.\nNo answer yet for 1 of 1 row." in kernel.attempt("await task").error

    cell = kernel.run(CALL.format("abc"))
    assert len(cell.transcript) == 1 and cell.text.startswith("3 rows: 1 answered, 2 cached · ")
    assert (kernel.value("labels"), rows.take()) == ("['A', 'B', 'C']", list("abccde"))
    kernel.run("%ask And now?")
    assert "<row>" not in model.sent() and not any("walrus" in str(prompt.body) for prompt in rows.prompts)


def test_it_has_the_kernels_model_and_budget_even_in_claudes_python(magics, rows, model):
    magics.run("%config Turnwise.model = 'haiku'")
    magics.run("%ask " + model.scene(python(CALL.format("a"))))
    assert magics.value("labels") == "['A']" and "1 row: 1 answered" in model.result()
    assert "haiku" in rows.prompts[0].body["model"]
    spent = "turnwise._ask.current_notebook().conversation.status().facts.spent"
    before = float(magics.value(spent))
    magics.run(CALL.format("b"))
    after = float(magics.value(spent))
    magics.run(f"%config Turnwise.max_budget_usd = {after + 1.5 * (after - before)}")
    assert "No answer yet for 3 of 5 rows." in magics.attempt(CALL.format("cdefg")).error
    assert "max_budget_usd" in magics.attempt("%ask Go on.").error


def test_a_replay_keeps_the_answers_beside_its_recording_and_strict_makes_no_call(
    start_kernel, rows, folder, tmp_path_factory
):
    rows.answer = lambda row, _: "many" if row == "x" else row
    call = "import turnwise; labels = turnwise.ask_each('Count.', list({!r}), returns=int, errors='none', workers=1)"
    author = start_kernel("python3")
    for code in (call.format("1"), "%replay", call.format("12x")):
        author.run(code)
    assert rows.take() == ["1", "2", "x", "x", "x"] and (folder / "work.rows.jsonl").exists()

    (home := tmp_path_factory.mktemp("colleague")).joinpath(".claude").mkdir()
    (home / ".claude/settings.json").write_text('{"model": "sonnet"}')
    colleague = start_kernel("python3", HOME=str(home), ANTHROPIC_API_KEY="")
    colleague.run("%replay --strict")
    assert "3 rows: 2 cached, 1 failed" in colleague.run(call.format("12x")).text
    assert colleague.value("labels") == "[1, 2, None]"
    assert "no answer for 1 row, from row 2 on" in colleague.attempt(call.format("123")).error
    assert rows.take() == [] and not machine.descendants(colleague.pid)[2:]
