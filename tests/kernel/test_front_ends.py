"""Jupyter's own conformance tests, the console, plain IPython, and a gateway."""

import json
import os
import subprocess
import sys
import tempfile
from unittest import mock

import jupyter_kernel_test
import pexpect
import websocket
from jupyter_client.session import Session

from support import lab, machine
from support.model import PATIENCE, Model, call
from turnwise._offline.server import Answer, paced


class TestConformance(jupyter_kernel_test.KernelTests):
    """Every sample that the suite takes is given."""

    kernel_name, language_name, file_extension = "turnwise", "python", ".py"
    code_hello_world = "%%python\nprint('hello, world')"
    code_stderr = "%%python\nimport sys; print('test', file=sys.stderr)"
    completion_samples = ({"text": "%rewi", "matches": {"%rewind"}},)
    complete_code_samples = ("What is this?", "%clear", "%%python\nx = 1\n")
    incomplete_code_samples = ("%%python",)
    code_page_something = "%%python\nzip?"
    code_generate_error = "%nope"
    code_execute_result = ({"code": "%%python\n1 + 2 + 3", "result": "6"},)
    code_display_data = ({"code": "%help", "mime": "text/markdown"},)
    # Not "range": IPython itself numbers the current session 0 there, which the suite takes for a fault.
    code_history_pattern, supported_history_operations = "*1 + 2*", ("tail", "search")
    code_inspect_sample = "%wait"
    code_clear_output = "%%python\nfrom IPython.display import clear_output; clear_output()"

    @classmethod
    def setUpClass(cls):
        cls.enterClassContext(mock.patch.dict(os.environ, clear=True))
        home = cls.enterClassContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        os.environ.update(machine.environment(home, cls.enterClassContext(Model())))
        super().setUpClass()


def test_jupyter_console_shows_whole_answers_and_asks(env, model, folder):
    scene = model.scene(call("Bash", command="touch made"), Answer(paced("one two three four", 0.1)))
    env.update(TERM="xterm", PROMPT_TOOLKIT_NO_CPR="1")
    with pexpect.spawn("jupyter console --kernel turnwise", cwd=folder, timeout=PATIENCE, encoding="utf-8") as console:
        console.expect(r"In \[")
        console.send(scene + "\r")
        console.expect("y = yes")
        assert "touch made" in console.before
        console.send("y\r")
        console.expect("tokens in")
        assert console.before.count("one two three four") == 1
        console.sendeof()
    assert (folder / "made").exists()


def test_the_magics_work_in_plain_ipython(env, folder):
    command = [sys.executable, "-m", "IPython", "--ext", "turnwise", "-c", "%ask why?"]
    assert "echo: why?" in subprocess.check_output(command, cwd=folder, stdin=subprocess.DEVNULL, text=True)


def test_the_kernel_works_behind_kernel_gateway(env, model, folder):
    port, session = machine.free_port(), Session()
    command = ["jupyter", "kernelgateway", f"--port={port}", "--ip=127.0.0.1"]
    with lab.serving(command, port, folder, dict(env)):
        kernel = lab.api(port, "/kernels", "POST", b'{"name": "turnwise"}')
        socket = websocket.create_connection(f"ws://127.0.0.1:{port}/api/kernels/{kernel['id']}/channels", PATIENCE)

        def send(channel, kind, content):
            socket.send(json.dumps(session.msg(kind, content) | {"channel": channel}, default=str))

        send(
            "shell",
            "execute_request",
            {"code": model.scene(call("Bash", command="touch made"), "Made."), "allow_stdin": True},
        )
        while "Made." not in (message := socket.recv()):
            if json.loads(message)["msg_type"] == "input_request":
                send("stdin", "input_reply", {"value": "y"})
        socket.close()
    assert (folder / "made").exists()
