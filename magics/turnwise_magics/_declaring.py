"""Declaring a magic once, as a coroutine, so that it can either await in a cell of its own or block inside Python."""

import functools
import inspect
import re
from argparse import Namespace
from collections.abc import Callable, Coroutine, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import line_cell_magic, no_var_expand
from IPython.core.magic_arguments import MagicArgumentParser, argument

from turnwise._cell.cell import Cell
from turnwise._errors import TurnwiseError
from turnwise._notebook.vocabulary import Magic

Method = Callable[[Any, Cell, Namespace], Coroutine[Any, Any, object]]
Split = Callable[[str, str | None], tuple[str, str]]
"""Divides a magic's line and body into its arguments, and prose that must stay as typed."""


def only_arguments(line: str, body: str | None) -> tuple[str, str]:
    """Without a comment, and with options in lower case."""
    text = re.sub(r"""("[^"]*"|'[^']*')|#.*""", r"\1", f"{line} {body or ''}")
    return re.sub(r"(?<!\S)--\w+", lambda option: option[0].lower(), text).strip(), ""


@dataclass(frozen=True)
class Declaration:
    """A magic as its class declares it."""

    method: Method
    usage: str
    arguments: Sequence[argument]
    choices: tuple[str, ...]
    split: Split

    @property
    def help(self) -> str:
        return inspect.getdoc(self.method) or ""

    def bound_to(self, magics: object) -> Magic:
        async def run(cell: Cell, line: str, body: str | None) -> object:
            return await self.method(magics, cell, self._parse(line, body))

        return Magic(run, self.usage, self.help, self.choices)

    @functools.cached_property
    def _parser(self) -> MagicArgumentParser:
        parser = MagicArgumentParser()
        for it in self.arguments:
            it.add_to_parser(parser, None)
        return parser

    def _parse(self, line: str, body: str | None) -> Namespace:
        arguments, text = self.split(line, body)
        try:
            return Namespace(text=text, **vars(self._parser.parse_argstring(arguments)))
        except (UsageError, ValueError):
            name = self.method.__name__
            raise TurnwiseError(f"%{name} does not take “{arguments}”. Nothing was done. Usage: {self.usage}") from None


def magic(
    usage: str, *arguments: argument, choices: Iterable[str] = (), split: Split = only_arguments
) -> Callable[[Method], Any]:
    """Makes a line and cell magic of a method, which gets the parsed `arguments`, and any prose as their `text`."""

    def declare(method: Method) -> Any:
        declaration = Declaration(method, usage, arguments, tuple(choices), split)

        def blocking(magics: Any, line: str, body: str | None = None) -> object:
            return magics.notebook.dispatcher.call(method.__name__, line, body)

        blocking.__name__, blocking.__doc__ = method.__name__, f"{usage}\n\n{declaration.help}"
        vars(blocking)["declaration"] = declaration
        return line_cell_magic(no_var_expand(blocking))

    return declare
