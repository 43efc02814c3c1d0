"""What a person sees in a real JupyterLab without the extension, as in any front end with widgets."""

import re
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import nbformat
import pytest
from playwright.sync_api import expect

from support import lab as jupyter
from support.lab import button
from support.machine import eventually
from support.model import Gate, call, python
from turnwise._offline.server import Answer

TOUCH = call("Bash", command="touch made")
CODE = 'if a < b and "$x$" != `y`:\n\tprint("\\\\(", "&amp;", "@@0@@", "~T")'
MARK_PROMPTS = """%%python
kernel = get_ipython().kernel
kernel.raw_input = lambda prompt, ask=kernel.raw_input: open("prompted", "w").close() or ask(prompt)
"""


@pytest.fixture
def lab(env, folder):
    with jupyter.lab(folder, dict(env), extension=False) as lab:
        yield lab


def allow_by_waiting(lab, index):
    """The lost cell ends with an error, which cancels a `%wait` that is queued behind it. Then it is run again."""
    prompt, allow = lab.cell(index).locator(".jp-InputPrompt"), button(lab.output(index), "Allow")

    def is_asked():
        if "*" not in prompt.inner_text():
            lab.start(index)
            lab.page.wait_for_timeout(500)  # for the prompt to show it
        return allow.is_visible()

    eventually(is_asked)
    allow.click()
    lab.finish(index)


@pytest.mark.parametrize("app", ["lab/tree", "notebooks"], ids=["JupyterLab", "Notebook 7"])
def test_text_streams_and_the_buttons_work_while_the_cell_runs(lab, model, folder, app):
    lab.create(model.scene(Gate()), model.scene(TOUCH), model.scene(TOUCH), app=app)
    first = lab.start(0)
    expect(first).to_contain_text("begun")
    expect(first).to_contain_text("running (started by you)")
    button(first, "Stop").click()
    expect(lab.finish(0)).to_contain_text("Interrupted")

    lab.start(1).get_by_placeholder("tell Claude why").press_sequentially("not now")
    expect(lab.page.locator(".jp-Notebook-ExecutionIndicator")).to_have_attribute("data-status", "busy")
    button(lab.output(1), "Deny").click()
    expect(lab.finish(1)).to_contain_text("Denied by you: not now")
    lab.start(1).get_by_placeholder("tell Claude why").press_sequentially("nor now\n")
    expect(lab.output(1)).to_contain_text("Denied by you: nor now")
    assert not (folder / "made").exists()

    button(lab.start(2), "Allow").click()
    expect(lab.finish(2)).to_contain_text("Allowed by you")
    assert "No such comm" not in lab.log.read_text() + lab.page.content()
    assert (folder / "made").exists()


def test_a_self_started_turn_moves_the_widget_and_the_notebook_reopens_whole(lab, model, folder):
    model.on_notification = gate = Gate("It has ", "finished.")
    work = call("Bash", command="until [ -e go ]; do sleep 0.05; done", run_in_background=True)
    lab.create(model.scene(work, "**Under way**, for $5 or $10."), "%status")
    button(lab.start(0), "Allow").click()
    lab.finish(0)
    status = lab.run(1)
    (folder / "go").touch()
    expect(status).to_contain_text("running (started by Claude)")
    lab.until_idle()  # no cell is running
    gate.open()
    expect(status).to_contain_text("idle")
    expect(lab.output(0)).to_contain_text("It has finished.")
    lab.command("docmanager:save")
    lab.shut_down_kernels()
    (folder / "untrusted.ipynb").write_text((folder / "test.ipynb").read_text().replace("scene-", "edited-"))
    for name in ("test.ipynb", "untrusted.ipynb"):
        lab.open(name, app=f"lab/workspaces/{name[:4]}/tree")  # or the last tab would be restored too
        answer = lab.output(0)
        for text in ("idle at", "Allowed by you", "for $5 or $10.", "started this turn itself", "It has finished."):
            expect(answer).to_contain_text(text)
        expect(answer.locator("strong")).to_have_text("Under way")
        answer.locator("summary").click()
        expect(answer.locator("pre")).to_contain_text("until [ -e go ]")
        expect(answer).not_to_contain_text("widget")


def test_hostile_markdown_causes_no_request_and_code_keeps_every_character(lab, model):
    class Spy(BaseHTTPRequestHandler):
        def do_GET(self):
            fetched.append(self.path)
            self.send_error(404)

    fetched = []
    with HTTPServer(("127.0.0.1", 0), Spy) as spy:
        Thread(target=spy.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{spy.server_port}"
        hostile = "\n\n".join(
            [
                f"![a]({url}/1) ![b][r] <img src={url}/2 onerror='window.owned=1'>",
                f"[r]: {url}/3",
                f"<style>body{{background:url({url}/4)}}</style><script>window.owned=1</script><button>Allow</button>",
                f"$<img src={url}/5>$ and $\\style{{background:url({url}/6)}}{{x}}$ and $x^2$",
                f"```mermaid\nflowchart\n  A@{{ img: '{url}/7' }}\n```",
                f"| a |\n|-|\n| `x|<img src={url}/8>` |",
                f"\\(\\style{{background:url({url}/10)}}{{x}}\\) \\[x = `<img src={url}/11>\\]",
                f"| a |\n|-|\n| <br><img src={url}/12><br style='background:url({url}/13)'> |",
                f"> 1. </li><img src={url}/14>\n>    ```\n>    </code></pre>\n>\n>    <img src={url}/15>\n>    ```",
                f"```python\n{CODE}\n```",
                "```\n\tif a < b: print('$x$ and $y$')\n```",
                "- nested\n\n  ```\n  $a$ <b>\n  ```",
            ]
        )
        steps = Answer([hostile], [("Bash", {"command": f"echo '<img src={url}/9>'"})], thinking=hostile), "The end."
        lab.create(model.scene(*steps), f"%%python\nfrom IPython.display import Markdown\nMarkdown('![]({url}/ours)')")
        answer = lab.run(0)
        expect(answer).to_contain_text("The end.")
        expect(answer.locator("mjx-container")).to_have_count(2)
        lab.run(1)  # shows that a request would have been seen
        eventually(lambda: fetched)
        spy.shutdown()
    assert fetched == ["/ours"]
    assert lab.page.evaluate("window.owned") is None
    expect(answer.locator("img, script, button:text-is('Allow')")).to_have_count(0)
    blocks = [text.rstrip("\n") for text in answer.locator("pre code").all_text_contents()]
    assert blocks[-3:] == [CODE, "\tif a < b: print('$x$ and $y$')", "$a$ <b>"]


def test_a_request_can_still_be_reached_when_its_buttons_are_lost(lab, model, folder):
    lab.create(*(model.scene(call("Bash", command=f"touch {name}")) for name in "abc"), "%wait")

    expect(button(lab.start(0), "Allow")).to_be_visible()
    lab.command("notebook:clear-all-cell-outputs")
    button(lab.output(0), "Allow").click()
    eventually((folder / "a").exists)

    expect(button(lab.start(1), "Allow")).to_be_visible()
    lab.command("docmanager:save")
    lab.open(ready=False)
    lab.until_idle()
    allow_by_waiting(lab, 3)
    assert (folder / "b").exists()

    expect(button(lab.start(2), "Allow")).to_be_visible()
    lab.command("notebook:delete-cell")
    allow_by_waiting(lab, 2)
    assert (folder / "c").exists()


def test_a_reload_in_mid_turn_and_a_second_client_block_nothing(lab, model, folder):
    gate = Gate(before="", after="")
    lab.create(model.scene(lambda prompt: Answer(gate(prompt).words, TOUCH.calls)), "%wait", model.scene(python("1")))
    expect(lab.start(0)).to_contain_text("running")
    gate.reached()
    lab.open(ready=False)
    gate.open()
    lab.until_idle()
    allow_by_waiting(lab, 1)
    assert (folder / "made").exists()
    expect(lab.output(1)).to_contain_text(re.compile("The whole output of cell.*touch made.*tool said", re.DOTALL))

    expect(button(lab.start(2), "Allow")).to_be_visible()
    second = jupyter.Lab(lab.page.context.new_page(), lab.port, folder, lab.log)
    second.open(app="lab/workspaces/second/tree", ready=False)
    lab.page.bring_to_front()
    button(lab.output(2), "Allow").click()
    expect(lab.finish(2)).to_contain_text("tool said: 1")


def test_a_request_that_comes_while_the_page_is_closed_can_be_answered_once_it_is_back(lab, model, folder):
    gate = Gate(before="", after="")
    lab.create(MARK_PROMPTS, model.scene(lambda prompt: Answer(gate(prompt).words, TOUCH.calls)), "%wait")
    lab.run(0)
    expect(lab.start(1)).to_contain_text("running")
    gate.reached()
    lab.page.goto("about:blank")
    gate.open()
    eventually((folder / "prompted").exists)
    lab.open()
    allow_by_waiting(lab, 2)
    assert (folder / "made").exists()


def test_proposals_become_a_cell_and_prose_is_not_coloured(lab, model, folder):
    steps = call("propose_cell", code="a = 1"), call("propose_cell", code="b = 2")
    lab.create(f"{model.scene(*steps)} if not in for 'x'", "%compa")
    lab.run(0)
    expect(lab.cell(1)).to_contain_text(re.compile("%%python.*a = 1.*b = 2"))
    expect(lab.cell(0).locator(".cm-line span")).to_have_count(0)
    lab.cell(2).locator(".cm-content").click()
    lab.page.keyboard.press("Tab")
    expect(lab.page.locator(".jp-Completer-item")).to_contain_text(re.compile(r"%compact.*up\scontext"))
    lab.page.keyboard.press("Escape")
    logo = jupyter.api(lab.port, "/kernelspecs/turnwise")["resources"]["logo-64x64"]
    assert urllib.request.urlopen(f"http://127.0.0.1:{lab.port}{logo}?token={jupyter.TOKEN}").read(4) == b"\x89PNG"
    lab.command("docmanager:save")
    assert nbformat.read(folder / "test.ipynb", 4).cells[1].execution_count is None
