"""Printed text as it stands once its progress bars have finished redrawing themselves."""

import re

_CONTROL = re.compile(r"(\r\n|[\r\n\b]|\x1b\[[0-9;?]*[A-Za-ln-z])")  # every escape but `m`, which is a colour
_MOVES = re.compile(r"[\r\b\x1b]")


class Terminal:
    """Lines and a cursor. A colour takes up columns, as it does in JupyterLab."""

    def __init__(self) -> None:
        self._lines = [""]
        self._row = self._column = 0

    @property
    def text(self) -> str:
        return "\n".join(self._lines)

    @property
    def is_at_end(self) -> bool:
        """The cursor is on a new, last line."""
        return self._row == len(self._lines) - 1 and not self._lines[-1]

    def write(self, text: str) -> None:
        if self.is_at_end and not _MOVES.search(text):
            self._lines[-1:] = text.split("\n")
            self._row, self._column = len(self._lines) - 1, len(self._lines[-1])
            return
        for index, part in enumerate(_CONTROL.split(text)):
            if index % 2:
                self._control(part)
            elif part:
                line, start = self._lines[self._row], self._column
                self._column += len(part)
                self._lines[self._row] = line[:start] + part + line[self._column :]

    def _control(self, code: str) -> None:
        line = self._lines[self._row]
        match code[-1]:
            case "\n":
                self._row, self._column = self._row + 1, 0
                if self._row == len(self._lines):
                    self._lines.append("")
            case "\r" | "G":
                self._column = 0
            case "\b" if self._column:
                self._column -= 1
                self._lines[self._row] = line[: self._column] + line[self._column + 1 :]
            case "A":
                rows = int(code[2:-1][:6]) if code[2:-1].isdigit() else 1
                self._row, self._column = max(self._row - rows, 0), 0
            case "K":
                self._column *= code == "\x1b[K" or code == "\x1b[0K"
                self._lines[self._row] = line[: self._column]


def settled(text: str) -> str:
    terminal = Terminal()
    terminal.write(text)
    return terminal.text
