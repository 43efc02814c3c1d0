"""A front end for tests. It keeps a document as a notebook would, and can show widgets and click them."""

import itertools
import time
from dataclasses import dataclass, field
from pathlib import Path

import zmq
from jupyter_client import KernelManager
from jupyter_client.connect import port_names

from support.machine import free_port
from support.model import PATIENCE

WIDGET = "application/vnd.jupyter.widget-view+json"


class Output(dict):
    is_status = False


@dataclass
class Cell:
    outputs: list = field(default_factory=list)  # mime bundles; streams and errors are given as plain text
    prompts: list = field(default_factory=list)
    messages: list = field(default_factory=list)
    answers: list = field(default_factory=list)
    reply: dict | None = None
    idle: bool = False
    open_line: dict | None = None  # the last output, if it is a stream that has not ended its line

    @property
    def ok(self):
        return self.reply["status"] == "ok"

    @property
    def number(self):
        return self.reply["execution_count"]

    @property
    def error(self):
        assert self.reply["status"] == "error", self.text
        return "\n".join(self.reply["traceback"])

    @property
    def transcript(self):
        """Without the status, which comes and goes."""
        return [output for output in self.outputs if not output.is_status]

    @property
    def status(self):
        return "".join(output["text/plain"] for output in self.outputs if output.is_status)

    @property
    def text(self):
        return "\n".join(output.get("text/plain", "") for output in self.transcript)

    @property
    def markdown(self):
        return "\n\n".join(output["text/markdown"] for output in self.transcript if "text/markdown" in output)


class Kernel:
    def __init__(self, name, folder, env, shows_widgets=False, python=None):
        self.manager = KernelManager(kernel_name=name, cache_ports=False, **{it: free_port() for it in port_names})
        if python:
            self.manager.kernel_spec.argv[0] = str(python)
        self._log, start = Path(env["HOME"], "kernels.log").open("a"), time.perf_counter()  # noqa: SIM115
        self.manager.start_kernel(cwd=str(folder), env=env, stdout=self._log, stderr=self._log)
        self.client = self.manager.client()
        self.client.context.reconnect_ivl = 5  # or the time to ready comes in steps of 100 ms
        self.client.start_channels(hb=False)
        try:
            self.client.kernel_info(reply=True, timeout=PATIENCE)
        except TimeoutError as error:
            self.close()  # or collecting the client would hang some later test
            error.add_note(Path(self._log.name).read_text())
            raise
        self.seconds_to_ready = time.perf_counter() - start
        self.client.wait_for_ready(PATIENCE)
        self.shows_widgets = shows_widgets
        self.is_batch_run = False  # which sends no cell ids, and has nobody to ask
        self.widgets = {}  # the state of each open one, by model id
        self.status_lines, self.to_pages, self.subshell = [], [], None
        self._cells, self._displays, self._replies, self._ids = {}, {}, {}, itertools.count()

    @property
    def pid(self):
        return self.manager.provisioner.pid

    def close(self):
        self.client.stop_channels()
        if self.manager.has_kernel:
            self.manager.shutdown_kernel(now=True)
        self._log.close()

    def start(self, code, *, answers=(), cell_id=None, **options):
        """`answers` are typed at the cell's prompts, in order."""
        content = {"code": code, "silent": False, "store_history": True, "allow_stdin": True, "stop_on_error": False}
        metadata = {"cellId": cell_id or f"cell-{next(self._ids)}"}
        if self.is_batch_run:
            metadata, content["allow_stdin"] = {}, False
        message = self.client.session.msg("execute_request", content | options, metadata=metadata)
        self._cells[message["header"]["msg_id"]] = cell = Cell(answers=list(answers))
        self.client.shell_channel.send(message)
        return cell

    def follow(self, request_id):
        """For a request that was sent in another way."""
        return self._cells.setdefault(request_id, Cell())

    def finish(self, cell):
        self.until(lambda: cell.reply and cell.idle)
        return cell

    def attempt(self, code, **options):
        return self.finish(self.start(code, **options))

    def run(self, code, **options):
        cell = self.attempt(code, **options)
        assert cell.ok, cell.text
        return cell

    def value(self, expression):
        """The `repr` of an expression, without running a cell."""
        result = self.run("", silent=True, user_expressions={"it": expression}).reply["user_expressions"]["it"]
        assert result["status"] == "ok", result
        return result["data"]["text/plain"]

    def events(self):
        return [line.split()[1] for line in self.run("%events").text.splitlines()]

    def request(self, kind, code):
        id = getattr(self.client, kind)(code)
        return self.until(lambda: self._replies.get(id))

    def interrupt(self):
        self.manager.interrupt_kernel()

    def click(self, label):
        def on_show():
            children = {child for it in self.widgets.values() for child in it.get("children", ())}
            return [
                id
                for id, it in self.widgets.items()
                if it.get("description") == label and f"IPY_MODEL_{id}" in children
            ]

        self.send_to(self.until(on_show)[-1], method="custom", content={"event": "click"})

    def set(self, id, **state):
        self.send_to(id, method="update", state=state, buffer_paths=[])

    def send_to(self, id, **data):
        message = self.client.session.msg("comm_msg", {"comm_id": id, "data": data})
        message["header"]["subshell_id"] = self.subshell
        self.client.shell_channel.send(message)

    def reload(self):
        """As a page without the extension does: it asks for the widgets, but the running cell's outputs are lost."""
        self.shows_widgets, id, send = False, f"control-{next(self._ids)}", self.client.shell_channel.send
        opening = {"comm_id": id, "target_name": "jupyter.widget.control", "data": {}}
        send(self.client.session.msg("comm_open", opening, metadata={"version": "1.0.0"}))
        self.send_to(id, method="request_states")
        self.until(lambda: id in self.widgets)

    def use_a_subshell(self):
        """Widgets' messages are then handled on another thread."""
        self.client.control_channel.send(self.client.session.msg("create_subshell_request", {}))
        self.subshell = self.client.get_control_msg(timeout=PATIENCE)["content"]["subshell_id"]

    def widget(self, **state):
        return self.until(lambda: [id for id, it in self.widgets.items() if state.items() <= it.items()])[-1]

    def until_status(self, words):
        self.until(lambda: self.status_lines and words in self.status_lines[-1])

    def until(self, condition, seconds=PATIENCE):
        channels = (self.client.iopub_channel, self.client.shell_channel, self.client.stdin_channel)
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            left = deadline - time.monotonic()
            ready = zmq.select([channel.socket for channel in channels], [], [], max(left, 0))[0]
            assert left > 0, f"it never came true: {[cell.text for cell in self._cells.values()][-3:]}"
            for channel in channels:
                if channel.socket in ready:
                    self._take(channel.get_msg(timeout=0))
        return value

    def _take(self, message):
        kind, content, parent = message["msg_type"], message["content"], message["parent_header"].get("msg_id")
        cell = self._cells.get(parent, Cell())
        cell.messages.append(message)
        match kind:
            case "display_data" | "execute_result":
                cell.outputs.append(self._show(Output(), content))
                self._displays[content.get("transient", {}).get("display_id")] = cell.outputs[-1]
            case "update_display_data":
                self._show(self._displays[content["transient"]["display_id"]], content)
            case "stream" if cell.open_line is not None and cell.outputs[-1] is cell.open_line:
                cell.open_line["text/plain"] += content["text"].removesuffix("\n")  # a flush can come in mid-line
            case "stream":
                cell.outputs.append(Output({"text/plain": content["text"].removesuffix("\n")}))
            case "error":
                cell.outputs.append(Output({"text/plain": "\n".join(content["traceback"])}))
            case "status":
                cell.idle = content["execution_state"] == "idle"
            case "input_request":
                cell.prompts.append(content["prompt"])
                if cell.answers:
                    self.client.input(cell.answers.pop(0))
            case "comm_msg" if "kind" in content["data"]:
                self.to_pages.append(content["data"])
            case "comm_open" | "comm_msg":
                state = content["data"].get("state", {})
                self.widgets.setdefault(content["comm_id"], {}).update(state)
                if "turnwise-status" in str(state.get("value")):
                    self.status_lines.append(state["value"])
            case "comm_close":
                self.widgets.pop(content["comm_id"], None)
            case "execute_reply":
                cell.reply = content
            case _:
                self._replies[parent] = content
        if kind == "stream":
            cell.open_line = None if content["text"].endswith("\n") else cell.outputs[-1]

    def _show(self, output, content):
        output.clear()
        output.is_status = content["metadata"].get("turnwise") == "status"
        output.update(content["data"])
        if self.shows_widgets and WIDGET in output:
            self.set(output[WIDGET]["model_id"], _view_count=1)
        return output
