"""Small operations on text that nobody has vetted."""

import re

_CONTROLS = "\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff"
_OVERRIDES = "\u202a-\u202e\u2066-\u2069"
_INVISIBLE = (
    "\xad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u2028\u2029\u2060-\u2064\u206a-\u206f\u3164\ufeff\uffa0"
    "\ufff9-\ufffb\U000e0000-\U000e01ef"
)
_UNPRINTABLE = re.compile(f"[{_CONTROLS}{_OVERRIDES}]")
_HIDDEN = re.compile(f"[{_CONTROLS}{_OVERRIDES}{_INVISIBLE}]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_SHELL_WORD = re.compile(r"""'([^'\n\0]+)'|"([^"\n\0]+)"|((?:\\[^\n\0]|[^\s'"<>|;&()=`\0])+)""")
ASK_OPTIONS = re.compile(r"(?:\s*(?:--bg|--out(?:=|\s+)(?P<name>\S+))(?:\s+|$))*")  # what `%ask` takes before its prose


def _spell(match: re.Match[str]) -> str:
    return f"⟨U+{ord(match[0]):04X}⟩"


def printable(text: str) -> str:
    """Spell out what would steer a terminal or reorder a line. Joiners stay: Persian and emoji need them."""
    return _UNPRINTABLE.sub(_spell, text.replace("\r\n", "\n"))


def revealed(text: str) -> str:
    """Spell out every character that cannot be seen, for text that the user is asked to approve."""
    return _HIDDEN.sub(_spell, text)


def uncoloured(text: str) -> str:
    return _COLOUR.sub("", text)


def cut_middle(text: str, limit: int) -> str:
    """Keep both ends, since the end of an output usually holds its error."""
    if len(text) <= limit:
        return text
    return join_ends(text[: limit // 2], len(text) - limit // 2 * 2, text[-(limit // 2) :])


def join_ends(head: str, cut: int, tail: str) -> str:
    return f"{head}\n… {cut:,} characters cut …\n{tail}"


def one_line(text: str, limit: int = 80) -> str:
    line = " ".join(text[: limit * 8].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:.2f}"


def tokens(number: int) -> str:
    if number < 1000:
        return str(number)
    return f"{number / 1000:.1f}k" if number < 999_950 else f"{number / 1_000_000:.1f}M"


def shell_words(command: str) -> list[str]:
    """All that could be a path, without its quotes. Unlike `shlex` it takes any text, such as Python or a heredoc."""
    return [single or double or re.sub(r"\\(.)", r"\1", bare) for single, double, bare in _SHELL_WORD.findall(command)]
