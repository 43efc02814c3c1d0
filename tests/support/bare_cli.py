"""One CLI on a pipe, with nothing of Turnwise's session around it: the reference, and what a launch really starts."""

import contextlib
import json
import subprocess

from support.model import PATIENCE
from turnwise._cli import binary, launch
from turnwise._cli.options import Options
from turnwise._cli.project import Project


class BareCli:
    """It refuses whatever it is asked to approve, and keeps the inputs of those tools in `asked`."""

    def __init__(self, argv, folder, env, callbacks=None):
        pipe = subprocess.PIPE
        self.argv, self.asked, self._callbacks = argv, [], callbacks
        self._process = subprocess.Popen(argv, cwd=folder, env=env, stdin=pipe, stdout=pipe, text=True)
        self.request("initialize", hooks=callbacks.hooks if callbacks else {})

    def request(self, subtype, **fields):
        self._write(type="control_request", request_id=subtype, request={"subtype": subtype, **fields})
        return self._until("control_response")["response"]["response"]

    def say(self, text):
        self._write(type="user", message={"role": "user", "content": text})
        return self._until("result")["result"]

    def close(self):
        self._process.terminate()
        self._process.communicate(timeout=PATIENCE)

    def _until(self, kind):
        for line in map(json.loads, self._process.stdout):
            if line["type"] == kind:
                return line
            if line["type"] == "control_request":
                response = {"subtype": "success", "request_id": line["request_id"]}
                self._write(type="control_response", response=response | {"response": self._answer(line["request"])})
        raise AssertionError(f"the CLI exited before its {kind}")

    def _answer(self, request):
        if request["subtype"] == "hook_callback":
            return self._callbacks.answer(request["input"])
        self.asked.append(request["input"])
        return {"behavior": "deny", "message": "Refused."}

    def _write(self, **line):
        print(json.dumps(line), file=self._process.stdin, flush=True)


def plain(cli, folder, env, *cli_args):
    argv = [cli or binary.find(), *launch.PROTOCOL_FLAGS, "--permission-mode=default", *cli_args]
    return contextlib.closing(BareCli(argv, folder, env))


@contextlib.contextmanager
def launched(cli, folder, env, *cli_args):
    project = Project.read(folder, env)
    with (
        launch.invocation(Options(cli=cli and str(cli), cli_args=cli_args), project, None) as it,
        contextlib.closing(BareCli(it.argv, it.folder, it.env, project.callbacks(cli_args))) as bare,
    ):
        yield bare
