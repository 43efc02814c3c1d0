"""What a cell's text means."""

import pytest

from turnwise._notebook.reading import KnownCommands, Message, NamedStep, Python, read

NAMES = KnownCommands(
    {"ask", "wait"}, {"clear", "compact", "config"}, {"pip", "config", "load_ext", "time"}, {"time", "python"}
)


@pytest.mark.parametrize(
    "text",
    [
        "What is this?",
        "  indented {x} $y\r\n>>> 1 + 1\n",
        "% of rows that are null",
        "/usr/bin/env is what?",
        "/tmp is full. Why?",
        "%d or %s in a format string?",
        "%20 in a URL",
        "![plot](a.png) looks wrong",
        "!important is overused in this sheet",
        "!!! it broke",
        "Please run\n%clear",
        "# Parameters\nWhich ones matter?",
        "pip install what?",
        "/compact, then what?",
        "これは何ですか？",
    ],
)
def test_prose_is_a_message_exactly_as_typed(text):
    assert read(text, NAMES, prose=True) == [Message(text)]


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("%compact keep the plan", [NamedStep("compact", "keep the plan")]),
        ("\ufeff\r\n  /Clear \r\n", [NamedStep("Clear")]),
        ("%compact\u00a0it", [NamedStep("compact", "it")]),
        ("%clear\n\n/clear\n  Hello\n%clear", [NamedStep("clear"), NamedStep("clear"), Message("  Hello\n%clear")]),
        ("%%compact\nkeep\nthis", [NamedStep("compact", "", "keep\nthis")]),
        ("%%ask --bg\n%clear\n", [NamedStep("ask", "--bg", "%clear\n")]),
        ("/config x", [NamedStep("config", "x")]),
        ("!ls\nWhat are these?", [Python("!ls"), Message("What are these?")]),
        ("%nope", [NamedStep("nope")]),
        ("%pip list\n%clear\nHi", [Python("%pip list"), NamedStep("clear"), Message("Hi")]),
    ],
)
def test_leading_lines_are_commands(text, steps):
    assert read(text, NAMES, prose=True) == steps


@pytest.mark.parametrize(
    "text",
    [
        "%config X.y = 1",
        "!ls -l",
        "!nvidia-smi",
        "%%time\n1",
        "%load_ext a\n%a 2",
        "%time?",
        "%pip list\nx is y",
        "%pip list\nfor x in !ls",
        "# Parameters\nx = 1\n",
        "",
    ],
)
def test_ipythons_own_cells_stay_ipythons(text):
    assert read(text, NAMES, prose=True) == Python(text)


def test_python_keeps_its_line_numbers():
    assert read("%%py\nx = 1", NAMES, prose=True) == Python("# %%py\nx = 1")


@pytest.mark.parametrize("text", ["hello", "%clear\nprint(1)", "%%python\n1", "%sql SELECT 1", "for x in y:\n  %ask a"])
def test_a_python_kernel_keeps_what_is_not_wholly_ours(text):
    assert read(text, NAMES, prose=False) == Python(text)
