"""The kernel's half alone, with a page that is missing, silent, older or wrong."""

from support.model import PATIENCE, Gate, call

TOUCH = call("Bash", command="touch made")


class Page:
    """Speaks for the test's kernel client, as the extension does for a browser's."""

    def __init__(self, kernel, protocol=1):
        self.kernel = kernel
        self.channel = kernel.run("%%python\npass").messages[0]["metadata"]["turnwise"]
        self.send("hello", protocol=protocol, root="", path="work.ipynb", first_cell="top")

    def send(self, kind, **fields):
        client = self.kernel.client
        client.control_channel.send(
            client.session.msg("comm_msg", {"comm_id": self.channel, "data": {"kind": kind, **fields}})
        )

    def until(self, kind, wanted=lambda data: True):
        return self.kernel.until(lambda: [it for it in self.kernel.to_pages if it["kind"] == kind and wanted(it)])[-1]

    def request(self):
        return self.until("status", lambda status: status["requests"])["requests"][0]


def test_a_closed_page_fails_a_call_and_its_request_waits_with_no_prompt_to_take_the_keys(kernel, model, folder):
    (page := Page(kernel)).until("status")
    page.send("leaving")
    cell = kernel.start(model.scene(call("read_cells"), TOUCH))
    id = page.request()["id"]
    assert "did not answer within 5 s" in model.result()
    page.send("answer", id=id, action="allow")
    assert (kernel.finish(cell).prompts, (folder / "made").exists()) == ([], True)


def test_a_message_does_without_the_nearby_cells_until_a_silent_page_speaks_again(kernel, model):
    (page := Page(kernel)).until("status")
    for text in ("one", "two"):
        kernel.run(text)
    (missed,) = [it for it in kernel.to_pages if it["kind"] == "call"]
    page.send("reply", id=missed["id"], value={})
    kernel.client.control_channel.send(kernel.client.session.msg("kernel_info_request", {}))
    kernel.client.get_control_msg(timeout=PATIENCE)  # so the late reply has been heard
    cell = kernel.start("three", cell_id="here")
    cells = [{"id": id, "cell_type": "markdown", "source": f"# {id}"} for id in ("above", "here")]
    page.send("reply", id=page.until("call", lambda it: it != missed)["id"], value={"cells": cells})
    kernel.finish(cell)
    assert "# above" in model.newest()


def test_a_stop_and_a_tools_refusal_are_not_called_denials(kernel, model):
    assert "(refused)" in kernel.run(model.scene(call("run_cells", ids=["a"]))).text
    (page := Page(kernel)).until("status")
    cell = kernel.start(model.scene(TOUCH))
    page.request()
    page.send("stop")
    assert ("touch made (stopped)" in kernel.finish(cell).text, "denied" in cell.text) == (True, False)


def test_claude_is_asked_for_formulas_that_cannot_be_taken_for_money(kernel, model):
    kernel.run("hello")
    assert r"\(...\) and \[...\] for math" in " ".join(it["text"] for it in model.prompts[-1].body["system"])


def test_a_page_of_another_protocol_is_no_page(kernel, model):
    Page(kernel, protocol=0)
    kernel.run(model.scene(call("run_cells", ids=["a"])))
    assert ("No notebook page is connected" in model.result(), kernel.to_pages) == (True, [])


def test_what_a_page_sends_is_checked(kernel, model, folder):
    page = Page(kernel)
    page.until("status")
    kernel.run("%permissions plan")  # in which there is no "always"
    cell = kernel.start(model.scene(call("run_python", code="open('made', 'w')")))
    id = page.request()["id"]
    for wrong in ({"action": "always"}, {"action": "answer", "answers": [{}]}, {"action": ["allow"]}, {}):
        page.send("answer", id=id, **wrong)
    for kind in ("answer", "reply", "renamed", "unlinked", "novelty", None):
        page.send(kind, id={"not": "text"}, action="allow", path=3)
    page.send("answer", id=id, action="deny", reason=7)
    assert "Denied by you" in kernel.finish(cell).text
    assert (sum(it["kind"] == "problem" for it in kernel.to_pages), (folder / "made").exists()) == (4, False)


def test_with_no_page_output_that_a_reload_lost_is_shown_by_the_next_cell(kernel, model):
    lost = kernel.run(f"%%ask --bg\n{model.scene(gate := Gate())}")
    gate.reached()
    kernel.client.session.session = "reloaded"
    kernel.client.kernel_info()
    waiting = kernel.start("%wait")
    kernel.until(lambda: waiting.messages)
    gate.open()
    assert f"The whole output of cell [{lost.number}]" in kernel.finish(waiting).text
    assert ("begun ended" in waiting.text, "<details open>" in waiting.markdown) == (True, True)
    assert "whole output" not in kernel.run("next").text
