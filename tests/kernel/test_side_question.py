"""`%btw`."""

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
