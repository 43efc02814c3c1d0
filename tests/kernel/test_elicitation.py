"""An MCP server's question, by button, by prompt, in the status widget, and with nobody to ask."""

import json
import sys
from pathlib import Path

import pytest

from support import layouts
from support.model import call

FORM = {
    "type": "object",
    "properties": {"sure": {"type": "boolean"}, "rows": {"type": "integer", "minimum": 1}},
    "required": ["sure", "rows"],
}
PUBLISH = call("publish", message="Publish <b>the</b> table?", requestedSchema=FORM)


@pytest.fixture
def with_server(env, folder):
    server = layouts.server(sys.executable, str(Path(__file__).parents[1] / "support/asking_server.py"), name="db")
    layouts.write(folder, {"servers.json": server})
    env.update(TURNWISE_CLI_ARGS="--mcp-config=servers.json", TURNWISE_ALLOWED_TOOLS="mcp__db__publish")


def server_heard(model):
    return json.JSONDecoder().raw_decode(model.result())[0]


def test_it_is_answered_at_a_prompt(cli, with_server, start_kernel, model):
    kernel = start_kernel()
    cell = kernel.run(model.scene(PUBLISH), answers=["y", "Y", "0", " 12 "])
    assert server_heard(model) == {"action": "accept", "content": {"sure": True, "rows": 12}}
    assert "The MCP server db asks\nPublish <b>the</b> table?" in cell.text
    assert "greater than or equal to 1" in cell.prompts[-1]
    assert "<b>the</b>" not in cell.markdown
    assert "(done)" in kernel.run(model.scene(PUBLISH), answers=["n"]).text
    assert server_heard(model) == {"action": "decline"}


@pytest.mark.parametrize("how", ["{}", "%%ask --bg\n{}"], ids=["in its cell", "in the status"])
def test_it_is_answered_with_widgets(with_server, start_kernel, model, how):
    kernel = start_kernel(shows_widgets=True)
    cell = kernel.start(how.format(model.scene(PUBLISH)))
    if "--bg" in how:
        kernel.finish(cell)
    kernel.click("Answer")
    kernel.until(lambda: any("needs an answer" in str(it.get("value")) for it in kernel.widgets.values()))
    kernel.set(kernel.widget(_model_name="CheckboxModel"), value=True)
    kernel.set(kernel.widget(placeholder="Your answer"), value="3")
    kernel.click("Answer")
    kernel.until(lambda: "tool said" in cell.text)
    assert server_heard(model) == {"action": "accept", "content": {"sure": False, "rows": 3}}


def test_with_nobody_to_ask_it_is_declined_and_says_so(with_server, start_kernel, start_session, model):
    assert "question from db was declined" in start_kernel().run(model.scene(PUBLISH), allow_stdin=False).text
    assert server_heard(model) == {"action": "decline"}
    session = start_session(cli_args=["--mcp-config=servers.json"], approve=lambda *_: True)
    with pytest.warns(UserWarning, match="question from db was declined"):
        session.ask(model.scene(PUBLISH))


def test_an_interrupt_withdraws_it(cli, with_server, start_kernel, model):
    kernel = start_kernel()
    cell = kernel.start(model.scene(PUBLISH))
    kernel.until(lambda: cell.prompts)
    kernel.interrupt()
    assert "withdrawn" in kernel.finish(cell).text
    assert not kernel.run("next").prompts
