"""What the user gets of Claude's Python, and of many calls in one cell."""

import base64
import re

from support.model import Gate, call, python
from turnwise._offline.server import Answer


def test_calls_in_one_cell_share_a_total_and_leave_room_for_the_result(magics, model):
    magics.run("import asyncio, turnwise\nfrom IPython.display import clear_output")
    cell = magics.run("for n in range(60): print(turnwise.ask(str(n)))\n'result'")
    (total,) = re.findall(r".*tokens in.*", cell.text)
    assert (total.startswith("60 turns in all"), cell.text.endswith("echo: 59\n'result'")) == (True, True)
    assert shown(cell) < 6

    model.fallback = Answer(["Yes."], thinking="Hmm.")
    cell = magics.run("for n in range(60): print(turnwise.ask(str(n)))")
    assert (shown(cell) < 50, cell.text.count("Hmm."), cell.text.count("Yes.")) == (True, 60, 60)
    assert re.findall("Hmm|Yes", cell.text)[:20] == ["Hmm", "Yes"] * 10

    model.fallback = None
    cell = magics.start(
        f"await asyncio.gather(*map(turnwise.ask_async, ['{model.scene(gate := Gate(''))}', *'abcde']))"
    )
    magics.until(lambda: "…" in cell.text)
    gate.open()
    assert (shown(magics.finish(cell)) < 5, "6 turns in all" in cell.text) == (True, True)

    cell = magics.run("for n in range(3): clear_output(); turnwise.ask('again')")
    after_clearing = [it for it in cell.messages if it["msg_type"] in ("clear_output", "display_data")][-1]
    assert "3 turns in all" in after_clearing["content"]["data"]["text/plain"]


def shown(cell):
    """How many outputs a front end makes, which joins neighbouring prints."""
    kinds = [it["msg_type"] for it in cell.messages if it["msg_type"] in ("stream", "display_data", "execute_result")]
    return sum(kind != "stream" or before != "stream" for before, kind in zip(["", *kinds], kinds, strict=False))


def test_a_large_image_is_a_thumbnail_in_the_cell_and_whole_for_claude(magics, model, folder):
    magics.run("import os, PIL.Image\nphoto = PIL.Image.frombytes('RGB', (1000, 1000), os.urandom(3_000_000))")
    magics.run("photo.save('photo.png')")
    cell = magics.run(f"%ask @photo {model.scene(call('Read', file_path=str(folder / 'photo.png')), 'Seen.')}")
    assert (cell.markdown.count("<img"), len(cell.markdown) < 300_000) == (2, True)
    assert len(base64.b64decode(model.images()[0]["data"])) > 200_000


def test_a_flood_shows_its_start_and_its_end_and_a_forked_child_is_heard(magics, model):
    code = "import os\nif not os.fork(): print('chi' + 'ld', flush=True); os._exit(0)\nos.wait()\n"
    code += "for n in range(10**5): print(n)\n1 / 0"
    cell = magics.run(f"%ask {model.scene(python(code), 'Done.')}")
    assert re.search(r"\n0\n1\n.*only the end is shown.*99999\n.*ZeroDivisionError", cell.text, re.DOTALL)
    assert "child" in cell.text
