"""`turnwise doctor --live`: a few small turns in a real kernel, for what cannot be tested without an account."""

import contextlib
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from jupyter_client.blocking.client import BlockingKernelClient
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._setup import kernelspec
from turnwise._text import one_line, printable, uncoloured

BUDGET_USD = 2
NOTICE = (
    "This calls the model with your login: three small turns, which stop at "
    f"${BUDGET_USD}. Nothing that needs approval can run."
)
_TURN_SECONDS = 120


class LiveCheck:
    """Each check raises `TurnwiseError`, or returns what it has shown."""

    def __init__(self, client: BlockingKernelClient) -> None:
        self._client = client
        self._number = 100_000 + secrets.randbelow(900_000)  # which the model cannot know without looking

    def first(self) -> dict[str, Callable[[], str]]:
        """If this fails, so would the others."""
        return {"answer": self._answer}

    def others(self) -> dict[str, Callable[[], str]]:
        return {"tools": self._tools, "typed answer": self._typed, "status": self._status}

    def _answer(self) -> str:
        return f"the model said “{one_line(self._ask('Reply with the one word: ready'), 40)}”"

    def _tools(self) -> str:
        self._run(f"%%python\ncheck_number = {self._number}")
        said = self._ask("Use describe_variable on check_number, and reply with its value.")
        if str(self._number) not in said.replace(",", ""):
            raise TurnwiseError(f"The model did not read a variable with its tool. It said: {one_line(said, 200)}")
        return "the model read a variable in the kernel"

    def _typed(self) -> str:
        said = self._ask("List the first three prime numbers.", "returns=list[int]")
        if said != "[2, 3, 5]":
            raise TurnwiseError(f"The answer should be [2, 3, 5], and is {one_line(said)}.")
        return "a list[int] came back"

    def _status(self) -> str:
        return self._run("%status", "display_data")

    def _ask(self, text: str, *options: str) -> str:
        return self._run(f"%%python\nimport turnwise\nprint(turnwise.ask({', '.join([repr(text), *options])}))")

    def _run(self, code: str, kind: str = "stream") -> str:
        """Returns the text of the cell's outputs of one kind."""
        texts = []

        def keep(message: Json) -> None:
            if message["msg_type"] == kind:
                texts.append(message["content"].get("text") or message["content"]["data"]["text/plain"])

        try:
            reply = self._client.execute_interactive(code, allow_stdin=False, timeout=_TURN_SECONDS, output_hook=keep)
        except TimeoutError:
            raise TurnwiseError(f"There was no answer within {_TURN_SECONDS} s.") from None
        if reply["content"]["status"] != "ok":
            raise TurnwiseError(printable(uncoloured(reply["content"].get("evalue", "The cell did not run."))))
        return printable("".join(texts).strip())


@contextlib.contextmanager
def in_a_kernel() -> Iterator[LiveCheck]:
    """In an empty folder, so that nothing of the user's is sent but their own CLI's instructions."""
    ours = {"PERMISSION_MODE": "dontAsk", "ALLOWED_TOOLS": " ", "SHARE_CELLS": "off", "MAX_BUDGET_USD": str(BUDGET_USD)}
    env = {name: value for name, value in os.environ.items() if name not in ("JPY_SESSION_NAME", "TURNWISE_NOTEBOOK")}
    env |= {f"TURNWISE_{name}": value for name, value in ours.items()}
    with (
        tempfile.TemporaryDirectory() as specs,
        tempfile.TemporaryDirectory() as folder,
        contextlib.ExitStack() as stack,
    ):
        kernelspec.write(Path(specs, kernelspec.NAME))  # this interpreter's, whichever one is registered
        manager = KernelManager(kernel_name=kernelspec.NAME, kernel_spec_manager=KernelSpecManager(kernel_dirs=[specs]))
        manager.start_kernel(cwd=folder, env=env, stderr=subprocess.DEVNULL)
        stack.callback(manager.shutdown_kernel, now=True)
        client = manager.blocking_client()
        client.start_channels()
        stack.callback(client.stop_channels)
        try:
            client.wait_for_ready(_TURN_SECONDS)
        except RuntimeError as error:
            raise TurnwiseError(f"The kernel did not start with {sys.executable}: {error}") from None
        yield LiveCheck(client)
