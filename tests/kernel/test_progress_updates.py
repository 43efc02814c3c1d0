from support.model import python
from turnwise._offline.server import Answer


def test_a_progress_update_is_a_quiet_line_and_is_exported_and_long_thinking_is_folded(magics, model, folder):
    update = Answer(calls=python("x = 1").calls, thinking="Dropping <b>forty</b> rows.")
    cell = magics.run(f"%ask {model.scene(update, Answer(['Done.'], thinking='Pondering. ' * 50))}")
    before, after = cell.markdown.split("forty", 1)
    assert ("<details" in before, "<b>" in before, "Thinking" in before, "Thinking" in after) == (
        False,
        False,
        False,
        True,
    )
    magics.run("%export out.py")
    exported = (folder / "out.py").read_text()
    assert ("forty" in exported, "Pondering" in exported) == (True, False)
