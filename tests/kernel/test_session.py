"""`turnwise.Session`."""

import asyncio
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import PIL.Image
import pytest

import turnwise
from support import machine
from support.model import Gate, call, dropped_after
from turnwise._offline.server import Answer


@dataclass
class Point:
    x: int


@pytest.mark.quick
def test_a_session_holds_a_conversation(cli, start_session, model):
    session = start_session(cli=cli)
    assert session.ask("one") == "echo: one"
    assert session.ask(model.scene('{"x": 3}'), returns=Point) == Point(3)
    assert '"x"' in model.newest()
    assert session.command("clear") == ""
    session.ask("two")
    assert model.heard() == ["two"]
    assert session.cost_usd > 0
    assert "cleared" in " ".join(session.events())


def test_a_session_needs_no_ipython(env):
    code = (
        "import sys, turnwise; print(turnwise.Session().ask('hi'), {'IPython', 'claude_agent_sdk'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=env["HOME"], text=True) == "echo: hi set()\n"


def test_threads_each_get_their_own_answer(start_session):
    words = [f"word {number}" for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(start_session().ask, words)) == [f"echo: {word}" for word in words]


def test_cancelling_an_await_interrupts_its_turn(start_session, model):
    async def main(session, gate):
        task = asyncio.create_task(session.ask_async(model.scene(gate)))
        await asyncio.to_thread(gate.reached)
        task.cancel()
        return await session.ask_async("next")

    assert asyncio.run(main(start_session(), Gate())) == "echo: next"


def test_tools_are_denied_unless_the_program_approves(start_session, model, folder):
    touch = call("Bash", command="touch made")
    with pytest.warns(UserWarning, match="allowed_tools"):
        start_session().ask(model.scene(touch))
    assert not (folder / "made").exists()
    start_session(approve=lambda tool, arguments: arguments["command"] == "touch made").ask(model.scene(touch))
    assert (folder / "made").exists()


def test_misuse_is_refused_at_once(start_session, model):
    session = start_session()
    for action, cause in [
        (lambda: session.ask("x" * 5_000_000), "limit is 4,000,000"),
        (lambda: session.ask(None), "must be a str"),
        (lambda: session.ask("hi", returns=Gate), "cannot be described"),
        (lambda: session.command("compcat"), "%compact"),
        (lambda: (session.close(), session.ask("hi")), "closed"),
    ]:
        with pytest.raises(turnwise.TurnwiseError, match=cause):
            action()
    assert not model.prompts


def test_ask_works_in_loops_and_keeps_the_queues_order(magics, model):
    magics.run(f"%%ask --bg\n{(first := model.scene(gate := Gate()))}")
    cell = magics.start("import turnwise\nanswers = [turnwise.ask(word) for word in 'ab']")
    magics.until_status("1 held")
    gate.open()
    magics.finish(cell)
    magics.run("import asyncio\nanswers += await asyncio.gather(*map(turnwise.ask_async, 'cd'))")
    magics.run("from concurrent.futures import *\nanswers += ThreadPoolExecutor(1).map(turnwise.ask, 'e')")
    assert magics.value("answers") == str([f"echo: {word}" for word in "abcde"])
    assert model.heard() == [first, *"abcde"]
    assert "echo" not in cell.text


def test_a_warning_goes_to_the_call_that_caused_it(start_session, model, monkeypatch):
    heard = []
    monkeypatch.setattr(warnings, "warn", lambda text, **_: heard.append((asyncio.current_task().get_name(), text)))

    async def main(session):
        texts = {"quiet": "hello", "denied": model.scene(call("Bash", command="touch made"), gate := Gate())}
        tasks = [asyncio.create_task(session.ask_async(text), name=name) for name, text in texts.items()]
        await asyncio.sleep(0)
        gate.reached()  # blocks the loop, so the first call has yet to return when the second is denied
        gate.open()
        await asyncio.gather(*tasks)

    asyncio.run(main(start_session()))
    assert [(name, "allowed_tools" in text) for name, text in heard] == [("denied", True)]


def in_turn(model, *answers):
    answers = iter(answers)
    model.fallback = model.on_notification = lambda _: next(answers)


def test_an_answer_that_was_cut_off_and_went_on_is_whole(cli, start_session, model):
    in_turn(
        model,
        Answer(["[1, "], stop_reason="max_tokens"),
        Answer(status=500, headers=[("retry-after-ms", "1")]),
        Answer(["2, "], stop_reason="model_context_window_exceeded"),
        Answer(["4]"], earlier_blocks=["3, "]),
    )
    with pytest.warns(UserWarning, match="where the parts meet"):
        assert start_session(cli=cli).ask("Count.", returns=list[int]) == [1, 2, 3, 4]


def test_an_answer_whose_connection_dropped_is_whole_or_fails(cli, start_session, model, monkeypatch):
    in_turn(model, dropped_after("12", monkeypatch), "34")
    session = start_session(cli=cli)
    # The oldest CLI does not ask Claude to go on.
    with pytest.raises(turnwise.TurnError) if cli else pytest.warns(UserWarning, match="where the parts meet"):
        assert session.ask("Count.", returns=int) == 1234
        assert "never finished" not in model.sent()


def test_what_came_before_a_tool_or_a_hooks_objection_is_no_part_of_the_answer(cli, start_session, model, env):
    machine.add_hook(Path(env["HOME"]), "test -e objected || { touch objected; echo Again >&2; exit 2; }", "Stop")
    in_turn(model, Answer(["1"], [("Bash", {"command": "true"})]), "2", Answer(["4"], earlier_blocks=["3"]))
    with warnings.catch_warnings(action="ignore"):
        assert start_session(cli=cli, allowed_tools=["Bash"]).ask("Count.", returns=int) == 34


def test_an_answer_without_its_picture_says_so_and_is_remembered(cli, start_session, model, folder):
    PIL.Image.new("RGB", (9, 9)).save(folder / "a.png")
    refusal = Answer(status=400, error="messages.0.content.0.image.source.base64.data: Could not process image")
    model.fallback = lambda _: refusal if model.images() else "A cat."
    session = start_session()
    with pytest.warns(UserWarning, match="answered without a file that the API refused"):
        assert session.ask("What is in @a.png") == "A cat."
    session.ask("Are you sure?")
    assert "A cat." in model.sent()


def test_a_mention_in_data_attaches_no_file_from_outside_the_folder(cli, start_session, magics, model, folder, env):
    (folder / "notes.txt").write_text("in the folder")
    Path(env["HOME"], "diary.txt").write_text("far away")
    text = f"Is this a complaint? @notes.txt @{env['HOME']}/diary.txt @~/diary.txt"
    with pytest.warns(UserWarning, match="diary.txt was not attached, since it is outside the folder"):
        (session := start_session(cli=cli)).ask(text)
    assert ("in the folder" in model.sent(), "far away" in model.sent()) == (True, False)
    assert "pass attach=True" in magics.run(f"import turnwise\nturnwise.ask({text!r})").text
    assert ("in the folder" in model.sent(), "far away" in model.sent()) == (True, False)
    magics.run(f"turnwise.ask({text!r}, attach=True)")
    assert "far away" in model.sent()
    session.ask(text, attach=True)
    assert "far away" in model.sent()
