"""What the CLI reports about its hooks, its servers and its background work reaches the cell."""

import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support import layouts, machine
from support.model import Gate, call, near_the_limit

STOP = f"echo '{json.dumps({'continue': False, 'stopReason': 'the tests are red'})}'"


@pytest.mark.parametrize("event", ["PreToolUse", "PostToolUse"])
def test_a_hook_that_stops_the_turn_fails_the_cell_with_its_reason(cli, start_kernel, env, model, event):
    machine.add_hook(Path(env["HOME"]), STOP, event)
    kernel = start_kernel()
    assert "the tests are red" in kernel.attempt(model.scene(call("Bash", command="pwd"), "Done.")).error
    assert "echo: next" in kernel.run("next").text


def test_a_hook_that_stops_a_finished_turn_leaves_its_answer(start_kernel, env):
    machine.add_hook(Path(env["HOME"]), STOP, "Stop")
    assert "echo: hello\nThe Stop hook stopped the turn: the tests are red" in start_kernel().run("hello").text


@pytest.mark.parametrize("event", ["SessionStart", "PostToolUse"])
def test_a_hook_that_fails_is_named_once_in_a_turn(cli, start_kernel, env, model, event):
    machine.add_hook(Path(env["HOME"]), "echo no linter >&2; exit 3", event)
    cell = start_kernel().run(model.scene(*[call("Bash", command="pwd")] * 2))
    assert (cell.text.count("hook failed with exit code 3: no linter"), event in cell.text) == (1, True)


def test_a_server_that_failed_is_named_once_with_what_to_do(cli, start_kernel, folder):
    layouts.write(folder, {"servers.json": layouts.server("false", name="warehouse")})
    kernel = start_kernel(TURNWISE_CLI_ARGS="--mcp-config=servers.json")
    first = kernel.run("one")
    kernel.until(lambda: "The MCP server warehouse failed" in first.text)
    assert ("Connection closed" in first.text, "turnwise cli mcp list" in first.text) == (True, True)
    kernel.run("%config Turnwise.effort = 'low'")
    later = [kernel.run("two"), kernel.run("three")]
    assert "".join(cell.text for cell in (first, *later)).count("warehouse") == 1


class WantsALogin(BaseHTTPRequestHandler):
    """An MCP server that turns everyone away, and says where to log in: on itself."""

    def do_POST(self):
        if self.path == "/register":
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.reply(201, asked | {"client_id": "test"})
        else:
            self.reply(401, {})

    def do_GET(self):
        here = f"http://127.0.0.1:{self.server.server_port}"
        places = {"authorization_endpoint": "authorize", "token_endpoint": "token", "registration_endpoint": "register"}
        about = {name: f"{here}/{path}" for name, path in places.items()}
        found = self.path == "/.well-known/oauth-authorization-server"
        self.reply(200 if found else 404, about | {"issuer": here, "response_types_supported": ["code"]})

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


def test_a_server_that_needs_a_login_says_how(cli, start_kernel, folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), WantsALogin) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        servers = {"mcpServers": {"crm": {"type": "http", "url": f"http://127.0.0.1:{server.server_port}/mcp"}}}
        layouts.write(folder, {"servers.json": servers})
        kernel = start_kernel(TURNWISE_CLI_ARGS="--mcp-config=servers.json")
        cell = kernel.run("one")
        kernel.until(lambda: "The MCP server crm" in cell.text)
        server.shutdown()
    assert ("crm needs a login" in cell.text, "log in with /mcp" in cell.text) == (True, True)


def test_a_usage_limit_says_when_it_resets(start_kernel, env, model):
    del env["ANTHROPIC_API_KEY"]
    resets = datetime.now(UTC) + timedelta(hours=1)
    kernel = start_kernel(CLAUDE_CODE_OAUTH_TOKEN="scripted", TZ="UTC")
    cell = kernel.run(model.scene(near_the_limit("Done.", resets.timestamp())))
    assert f"It resets on {resets:%a %d %b, %H:%M} UTC" in cell.text


@pytest.fixture
def agent(kernel, model):
    """An earlier cell's background agent, at work until its gate is opened."""
    inner = model.scene(gate := Gate("agent ", "report"))
    launch = call(
        "Agent", description="the audit", prompt=inner, subagent_type="general-purpose", run_in_background=True
    )
    cell = kernel.run(model.scene(launch, "launched"))
    gate.reached()
    return cell, gate


@pytest.mark.parametrize("said", ["", "begun"], ids=["before any word", "after a word"])
def test_the_stop_button_ends_only_the_turn_or_says_what_else_it_ended(cli, kernel, model, agent, said):
    began, agents_gate = agent
    cell = kernel.start(model.scene(gate := Gate(said)))
    gate.reached()
    kernel.until(lambda: said in cell.text)
    kernel.interrupt()
    kernel.finish(cell)
    agents_gate.open()
    kernel.run("%wait")
    is_old = cli is not None
    assert ("the background task “the audit” was ended too" in cell.text) == is_old
    assert ("(stopped)" if is_old else "(done)") in began.text


def test_the_widgets_stop_names_the_work_that_it_ends(kernel, model, agent):
    cell = kernel.start(model.scene(gate := Gate()))
    gate.reached()
    kernel.click("Stop")
    assert "Stop also ends the background task “the audit”" in kernel.finish(cell).text
    kernel.until(lambda: "(stopped)" in agent[0].text)


def test_a_message_with_a_file_is_not_taken_into_the_turn_about_a_finished_agent(cli, kernel, model, folder, agent):
    began, agents_gate = agent
    (folder / "notes.txt").write_text("the-contents")
    model.on_notification = call("Bash", command="echo reading the log")  # a turn takes messages in at a tool call
    kernel.run(f"%%ask --bg\n{model.scene(gate := Gate())}")
    gate.reached()
    cell = kernel.start("Sum up @notes.txt")
    kernel.until_status("held: Sum up")
    agents_gate.open()
    kernel.until(lambda: "(done)" in began.text)
    gate.open()
    assert "echo: Sum up @notes.txt" in kernel.finish(cell).text
    assert "the-contents" in model.sent()


def test_a_held_restart_does_not_lose_the_report_of_an_agent_that_has_just_finished(cli, kernel, model, agent):
    began, agents_gate = agent
    kernel.run(f"%%ask --bg\n{model.scene(gate := Gate())}")
    gate.reached()
    change = kernel.start("%config Turnwise.effort = 'low'")
    kernel.until_status("held: Changing")
    agents_gate.open()
    kernel.until(lambda: "(done)" in began.text)
    gate.open()
    assert kernel.finish(change).ok
    kernel.run("What did it say?")
    assert "agent report" in model.sent()
