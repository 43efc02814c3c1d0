import json

import pytest

from support.screen import Screen
from turnwise._driver import events as e
from turnwise._driver import wire
from turnwise._session.content import Asked, Finished

BLOCKS = {
    "list": "\n\n".join(f"{number}. An item of a loose list" for number in range(1, 60)),
    "table": "| a | b |\n| --- | --- |\n" + "\n".join(f"| row | {number} |" for number in range(90)),
    "code": "```python\n" + "value = 1\n\n" * 90 + "last\n```",
    "formula": "$$\n" + "a + b +\n\n" * 90 + "c\n$$",
}
PARAGRAPHS = "Some words that make a paragraph.\n\n" * 30


def stream(screen, text, size=7):
    screen.feed(*(e.TextDelta(text[start : start + size]) for start in range(0, len(text), size)))


@pytest.mark.parametrize("block", BLOCKS.values(), ids=BLOCKS)
def test_a_long_answer_is_sealed_in_pieces_but_never_inside_a_block(block):
    screen, whole, text = Screen(), Screen(), f"{PARAGRAPHS}{block}\n\n{PARAGRAPHS}"
    stream(screen, text)
    screen.feed(e.Text(text), Finished())
    whole.feed(e.Text(text))
    assert len(screen.pieces) > 3
    assert screen.markdown == whole.markdown


def test_a_large_block_that_grows_is_not_sent_again_for_every_word():
    screen = Screen()
    stream(screen, "```\n" + "a line of code\n" * 2000, size=15)
    assert len(screen.everything_sent) < 500


def test_a_very_long_answer_fits_in_the_outputs_that_jupyterlab_shows():
    screen, text = Screen(), "".join(f"Paragraph {number}. {'word ' * 90}end\n\n" for number in range(900))
    stream(screen, text, size=300)
    screen.feed(e.Text(text))
    screen.display.close()
    assert len(screen.pieces) < 50
    assert screen.markdown == text.strip()


def test_text_that_is_streamed_again_appears_once():
    screen = Screen()
    screen.feed(e.DraftStarted(), e.Thinking("A thought."))
    stream(screen, PARAGRAPHS + "cut sho")
    screen.feed(e.Retry(1, 10, None, "unknown"))
    assert "cut sho" in screen.plain
    screen.feed(e.DraftStarted(), e.Thinking("A thought."), e.TextDelta("Whole."), e.Text("Whole."), Finished())
    lines = [line for line in screen.plain.splitlines() if line]
    assert lines == ["Retrying after a lost connection (attempt 1 of 10)", "A thought.", "Whole."]


def test_text_that_the_cli_retracts_goes():
    screen = Screen()
    for uuid, text, supersedes in (("a", "Dropped.", []), ("b", "Kept.", ["a"])):
        message = {"content": [{"type": "text", "text": text}]}
        line = json.dumps({"type": "assistant", "uuid": uuid, "supersedes": supersedes, "message": message})
        screen.feed(*(event for event in wire.parse(line.encode()) if isinstance(event, e.Content)))
    assert screen.plain == "Kept."


def test_a_long_result_is_cut_in_the_middle():
    screen = Screen()
    screen.feed(
        e.ToolCall("1", "Bash", {"command": "x"}), e.ToolResult("1", "start" + "-" * 99_992 + "end"), Finished()
    )
    for form in (screen.plain, screen.markdown):
        assert all(part in form for part in ("start", "94,000 characters cut", "end"))


def test_nothing_from_a_tool_becomes_markup():
    screen, evil = Screen(), '\n\n</pre><img src=x> ![a](x) $a$ "'
    screen.feed(e.ToolCall("1", evil, {evil: evil, "command": evil}), e.Notice(evil), e.Thinking(evil))
    screen.feed(e.ToolResult("1", evil, images=(e.Image("image/png", evil), e.Image("image/svg+xml", "AAAA"))))
    assert not any(bad in screen.markdown for bad in ("<img", "![", "$"))
    assert not any("\n" in piece for piece in screen.pieces)


def test_after_its_cell_has_ended_a_page_only_updates():
    screen = Screen()
    screen.feed(e.ToolCall("1", "Agent", {"description": "helper"}), e.Text("Launched."))
    screen.display.close()
    screen.feed(e.ToolCall("2", "Bash", {"command": "late"}, parent="1"), e.Text("Later."))
    assert ["late" in screen.pieces[0], screen.pieces[1]] == [True, "Launched.\n\nLater."]


def test_a_console_gets_each_piece_once():
    screen = Screen(can_update=False)
    stream(screen, PARAGRAPHS)
    screen.feed(e.Text(PARAGRAPHS), Finished())
    assert len(screen.pieces) > 1
    assert screen.plain.split() == PARAGRAPHS.split()


@pytest.mark.parametrize("ends_first", [True, False])
def test_a_call_that_outwaits_its_cell_says_how_to_answer(ends_first):
    screen = Screen()
    screen.feed(e.ToolCall("call", "Bash", {"command": "touch made"}))
    if not ends_first:
        screen.feed(Asked("call"))
        assert screen.plain.endswith("(waiting for you)")
    screen.display.close()
    if ends_first:
        screen.feed(Asked("call"))
    assert screen.plain.endswith("(waiting for you · run %wait to answer)")


def two_calls(**options):
    screen = Screen(**options)
    screen.feed(*(e.ToolCall(name, "Bash", {"command": f"touch {name}"}) for name in "ab"), Asked("a"))
    return screen


def test_a_decision_is_shown_under_its_own_call():
    screen = two_calls()
    screen.feed(e.Decided("a", True, "Allowed by you"), e.Decided("b", False, "Denied by you"))
    for text in (screen.plain, screen.markdown):
        assert text.index("Allowed by you") < text.index("touch b") < text.index("Denied by you")


def test_where_an_output_cannot_be_changed_a_decision_names_its_call():
    screen = two_calls(can_update=False)
    screen.feed(e.Decided("a", True, "Allowed by you"))
    assert screen.plain.endswith("Allowed by you (Bash touch a)")


@pytest.mark.parametrize(
    ("by", "label"),
    [("USER", "denied"), ("RULE", "denied"), ("NOBODY", "denied"), ("WITHDRAWN", "stopped"), ("TOOL", "refused")],
)
def test_only_a_denial_is_called_denied(by, label):
    screen = two_calls()
    screen.feed(e.Decided("a", False, "Why", e.Decider[by]), e.Decided("a", False, "Again", e.Decider.RULE))
    screen.feed(e.ToolResult("a", "For the model", True), Finished())
    assert f"Bash touch a ({label})\nWhy\n" in screen.plain
