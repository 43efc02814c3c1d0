"""The offline demo answers the bundled prompts, and admits that it knows no others."""

import pytest

from turnwise._offline import demo_script
from turnwise._offline.server import Prompt

FIX = "The attached cell failed. Say why, and fix it."


def answer_to(*texts):
    return demo_script.script(Prompt({}, [], list(texts), []))


@pytest.mark.parametrize(
    "texts",
    [
        ["What is the mean of 2, 4 and 9?"],
        ["What is the z-score of 80, given a mean of 50?"],
        ["Create a file called todo.txt"],
        ["Name three rivers."],
        ["<attachment>\n1 / 0\n\nZeroDivisionError\n</attachment>", FIX],
    ],
)
def test_a_prompt_that_is_only_like_a_bundled_one_gets_the_notice(texts, monkeypatch):
    monkeypatch.setattr(demo_script, "paced", lambda text, _: [text])
    assert "only knows the prompts" in "".join(answer_to(*texts).words)


def test_a_bundled_prompt_is_known_however_it_is_typed():
    assert answer_to(" work out the mean of  @heights in python\r\n").calls[0][0] == "run_python"
