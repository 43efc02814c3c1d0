"""`%btw`."""

import re

import pytest

from support.model import Gate


def test_a_side_question_sees_the_conversation_as_it_stands_and_is_not_remembered(cli, magics, model):
    magics.run("%ask the first message")
    magics.run(f"%ask --bg {model.scene(gate := Gate())}")
    gate.reached()
    model.fallback = model.on_notification = "Aside."
    assert "Aside." in magics.run("%btw what is a quokka?").markdown
    assert ("quokka" in model.sent(), "the first message" in model.sent()) == (True, True)
    gate.open()
    magics.run("%wait")
    magics.run("%ask the undone message")
    assert "quokka" not in model.sent()
    magics.run("%undo --yes")
    magics.run("%btw and now?")
    assert ("and now?" in model.sent(), "the undone message" in model.sent()) == (True, False)
    assert "is empty" in magics.attempt("%btw").error


def test_a_side_question_calls_no_model_over_the_budget_or_under_strict_replay(start_kernel, model):
    kernel = start_kernel(TURNWISE_MAX_BUDGET_USD="0.0001")
    kernel.run("%replay")
    kernel.attempt("spend it")
    calls = len(model.prompts)
    assert "max_budget_usd" in kernel.attempt("%btw more?").error
    kernel.run("%config Turnwise.max_budget_usd = 5")
    kernel.run("recorded")
    kernel.run("%replay --strict")
    assert "--strict forbids" in kernel.attempt("%btw more?").error
    assert len(model.prompts) == calls + 1


def test_side_questions_alone_use_up_the_budget(cli, start_kernel):
    kernel = start_kernel(TURNWISE_MAX_BUDGET_USD="0.0001")
    kernel.run("%btw spend it")
    kernel.attempt("%btw this one may go before the cost of the first is known")
    assert "max_budget_usd" in kernel.attempt("%btw more?").error


def test_what_side_questions_cost_is_counted_once(cli, kernel):
    for cell in ("hello", "%btw again?", "%btw and again?", "goodbye"):
        kernel.run(cell)
    said = kernel.run("%usage").text
    ours, its = (float(re.search(rf"{it} +\$([\d.]+\d)", said)[1]) for it in ("has spent", "cost:"))
    assert ours == pytest.approx(its, abs=0.01)
