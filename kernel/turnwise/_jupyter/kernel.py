"""The Turnwise kernel: IPython with the magics loaded, in which plain text is a message."""

import gc
import os
import sys
from typing import Any

from ipykernel.ipkernel import IPythonKernel
from ipykernel.kernelapp import IPKernelApp

from turnwise._jupyter.shell import FOLDER_IS_DUE
from turnwise._version import __version__


class TurnwiseKernel(IPythonKernel):
    """Says that it is Turnwise, which is how the extension knows to read plain text as a message."""

    implementation = "turnwise"
    implementation_version = __version__
    banner = f"Turnwise {__version__}. A cell is a message to Claude, and %help lists the rest."
    # Editors and exporters colour by the mode and the lexer. The name stays, because papermill picks its syntax by it.
    language_info = IPythonKernel.language_info | {
        "mimetype": "text/plain",
        "codemirror_mode": "text",
        "pygments_lexer": "text",
    }

    def do_is_complete(self, code: str) -> Any:
        """In a console, Enter sends a message, and a blank line ends a `%%` cell."""
        if code.lstrip().startswith("%%") and not code.endswith("\n"):
            return {"status": "incomplete", "indent": ""}
        return {"status": "complete"}


class TurnwiseApp(IPKernelApp):
    """Loads the extension."""

    def init_path(self) -> None:
        """Not yet: a stranger's file in the notebook's folder could pass for a module that a library looks for."""

    def init_code(self) -> None:
        gc.freeze()  # what has been imported stays for good, so no collection need look at it
        gc.enable()
        super().init_code()  # type: ignore[no-untyped-call]  # the user's start-up files are Python
        assert self.shell is not None
        self.shell.meta[FOLDER_IS_DUE] = not (getattr(self, "ignore_cwd", False) or os.environ.get("PYTHONSAFEPATH"))
        self.shell.extension_manager.load_extension("turnwise")


def _import_without_debugpy() -> None:
    """A message has no lines to step through, and the debugger takes as long to import as all of Turnwise."""
    sys.modules["debugpy"] = None  # type: ignore[assignment]
    try:
        import ipykernel.debugger  # noqa: F401
    finally:
        del sys.modules["debugpy"]


def main(arguments: list[str]) -> None:
    _import_without_debugpy()
    TurnwiseApp.launch_instance(arguments, kernel_class=TurnwiseKernel)
