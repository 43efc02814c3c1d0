"""What the front end can do, and how output reaches it. The quirks of each kind are kept here.

JupyterLab, Notebook, VS Code    update outputs, show widgets, answer prompts
nbclient, papermill              update outputs only while a cell runs; nobody to ask
a server that runs cells         see `server_runs`; a page answers requests
jupyter console, IPython         can only append plain text; answer prompts
"""

import builtins
import contextlib
import functools
import os
import sys
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._jupyter.cell_outputs import Ours, OutputCount, OutputTap
from turnwise._jupyter.interrupts import on_main_thread
from turnwise._jupyter.server_runs import HAS_PAGE
from turnwise._jupyter.shell import Shell
from turnwise._jupyter.widget_support import WidgetSupport

CROWDED, FULL = 36, 46  # JupyterLab hides a cell's outputs after the fiftieth
_FIRST_TO_DELIVER_CLICKS = (7, 4)  # of ipykernel, while a cell awaits
_CONTROL_THREAD = "Control"  # ipykernel's name for it


class Outputs(Struct, eq=False, weakref=True):
    """The outputs of the cell that one request ran."""

    frontend: "Frontend"
    request: Json
    can_update: bool
    count: OutputCount = field(default_factory=OutputCount)
    shared: Any = None  # for the views, since a cell can use the conversation many times

    @property
    def cell_id(self) -> str | None:
        return self.request.get("metadata", {}).get("cellId") or None

    @property
    def source(self) -> str:
        return fields.text(fields.mapping(self.request, "content"), "code")

    @property
    def cell_to_fix(self) -> str | None:
        """The page's "Fix with Claude" button names the failed cell in its request's metadata."""
        return fields.text(fields.mapping(self.request.get("metadata", {}), "turnwise"), "fix") or None

    @property
    def box(self) -> Json:
        """For a message from the page's box: where the user was."""
        return fields.mapping(fields.mapping(self.request.get("metadata", {}), "turnwise"), "box")

    @property
    def is_in_box(self) -> bool:
        return "box" in fields.mapping(self.request.get("metadata", {}), "turnwise")

    @property
    def is_crowded(self) -> bool:
        return self.can_update and self.count.used >= CROWDED

    def at_end(self, callback: Callable[[], None]) -> None:
        """Call it once when the running cell ends, or now if none is running."""
        self.frontend.at_cell_end(callback)

    def show(self, display_id: str, bundle: Json, *, update: bool, metadata: Json | None = None) -> None:
        content = Ours(data=bundle, metadata=metadata or {}, transient={"display_id": display_id})
        self.frontend.publish(self.request, content, update=update)


class Frontend:
    """Follows the cells on the main thread. Any thread may ask what it can do, and publish."""

    def __init__(self, shell: Shell) -> None:
        self._kernel: Any = getattr(shell.ipython, "kernel", None)
        self.has_kernel = self._kernel is not None
        self.reads_prose = getattr(self._kernel, "implementation", None) == "turnwise"  # plain text is a message
        self.hears_clicks = self.has_kernel and sys.modules["ipykernel"].version_info >= _FIRST_TO_DELIVER_CLICKS
        self.tap = OutputTap()
        self._ipython = shell.ipython
        self._request = self.current_request()  # of the cell that is running, or else the last one
        self._consoles: set[str] = set()
        self._missed: dict[str, Json] = {}
        self._proposals: list[str] = []
        self._undo = contextlib.ExitStack()
        self.widgets = WidgetSupport(self._kernel, self._undo)
        self._in_cell = bool(self._request)
        for kind in ("is_complete_request", "history_request") if self._kernel else ():
            self._watch_for_consoles(kind)
        self._by_request = weakref.WeakValueDictionary[str, Outputs]()
        self._running = self.outputs()  # keeps it in that dictionary
        self._at_end: dict[Callable[[], None], None] = {}
        self.tap.observers.append(self._count)

    def close(self) -> None:
        self._undo.close()

    def current_request(self) -> Json:
        """The box loads the extension on the control channel if a cell is running."""
        channel = "control" if threading.current_thread().name == _CONTROL_THREAD else "shell"
        request: Json = self._kernel.get_parent(channel) if self._kernel else {}
        return request if request.get("msg_type") == "execute_request" else {}

    def cell_began(self, *, is_users: bool) -> None:
        """A front end's own code, such as a variable inspector's, says nothing about who can be asked."""
        if not is_users:
            return
        self._request, self._proposals = self.current_request() or self._request, []
        self._running = self.outputs()
        missed, self._missed, self._in_cell = self._missed, {}, True
        for content in missed.values():
            self._send("update_display_data", self._request, content)

    def cell_ended(self) -> None:
        self._in_cell = False
        while self._at_end:
            self._at_end.popitem()[0]()

    def at_cell_end(self, callback: Callable[[], None]) -> None:
        if self._in_cell and on_main_thread():
            self._at_end[callback] = None
        else:
            callback()

    @property
    def capturing_widget(self) -> str | None:
        return self.tap.capturing_widget(self._request)

    @property
    def cell_id(self) -> str | None:
        return self._request.get("metadata", {}).get("cellId") or None

    @property
    def session(self) -> str:
        """Of the front end that ran the latest cell."""
        return str(self._request.get("header", {}).get("session", ""))

    @property
    def can_ask(self) -> bool:
        if self._kernel is None:
            return sys.stdin.isatty()
        return bool(self._request.get("content", {}).get("allow_stdin") or self._request.get(HAS_PAGE))

    @property
    def can_update(self) -> bool:
        console = self.session in self._consoles and not self.cell_id
        return self._kernel is not None and not (console and self.can_ask)

    def flush(self) -> None:
        """So that what has been printed stays ahead of what is shown next. It takes a millisecond."""
        sys.stdout.flush()
        sys.stderr.flush()

    def outputs(self) -> Outputs:
        self._request = self.current_request() or self._request
        outputs = Outputs(self, self._request, self.can_update)
        return self._by_request.setdefault(self._request.get("msg_id", ""), outputs) if self.can_update else outputs

    def publish(self, request: Json, content: Json, *, update: bool) -> None:
        """From any thread. `display()` would land in whichever cell ran last."""
        if self._kernel is None:
            print(content["data"]["text/plain"], flush=True)
        elif not update:
            self._send("display_data", request, content)
        else:
            # nbclient hears only what answers the cell that it is running, so between cells it hears nothing.
            if not self.can_ask:
                self._missed[content["transient"]["display_id"]] = content
            self._send("update_display_data", self._request, content)

    def acknowledge(self, message: Json) -> None:
        """A widget sends one change, and holds the rest until it sees `idle` for it. During a cell ipykernel sends
        none, so only the first letter typed would arrive. We send it, and say at once that the cell is still busy.
        """
        if (
            self.hears_clicks
            and self._in_cell
            and on_main_thread()
            and message["content"]["data"].get("method") == "update"
        ):
            for state, parent in (("idle", message), ("busy", self._request)):
                self._send("status", parent, {"execution_state": state})

    def read_line(self, prompt: str) -> str:
        self._count("input_request", {}, self._request)
        return str(self._kernel.raw_input(prompt)) if self._kernel else builtins.input(prompt)

    def propose(self, code: str) -> None:
        """JupyterLab takes one new cell from a reply, so a cell's proposals arrive together."""
        self._proposals.append(code.strip("\n"))
        source = "\n\n".join(self._proposals)
        self._ipython.set_next_input(f"%%python\n{source}" if self.reads_prose else source)

    def notebook_path(self, setting: str | None, folder: Path, from_page: Path | None) -> Path | None:
        if from_page is not None and not setting:
            return from_page
        names = self._ipython.user_ns.get("__vsc_ipynb_file__"), os.environ.get("JPY_SESSION_NAME")
        return _notebook_path(setting, folder, *(name for name in names if isinstance(name, str)))

    def _count(self, kind: str, content: Json, request: Json) -> None:
        if kind != "execute_input" and (outputs := self._by_request.get(request.get("msg_id", ""))) is not None:
            outputs.count.take(kind, content)

    def _watch_for_consoles(self, kind: str) -> None:
        """A console never says what it is, but it asks for history and completeness, and names no cell."""
        handlers, original = self._kernel.shell_handlers, self._kernel.shell_handlers[kind]

        def handle(stream: Any, ident: Any, message: Json) -> Any:
            self._consoles.add(message["header"].get("session"))
            return original(stream, ident, message)

        handlers[kind] = handle
        self._undo.callback(handlers.__setitem__, kind, original)

    def _send(self, kind: str, request: Json, content: Json) -> None:
        with contextlib.suppress(RuntimeError, AttributeError):  # the kernel is shutting down
            self._kernel.session.send(self._kernel.iopub_socket, kind, content, parent=request.get("header"))


@functools.lru_cache(maxsize=1)  # it is asked for several times a message
def _notebook_path(setting: str | None, folder: Path, *names: str) -> Path | None:
    if setting:
        return (folder / Path(setting).expanduser()).resolve()
    for name in names:
        if name.lower().endswith(".ipynb"):
            # A relative name is relative to the server's root. The kernel starts beside its notebook.
            return (Path(name) if Path(name).is_absolute() else folder / Path(name).name).resolve()
    return None
