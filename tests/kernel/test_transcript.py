import base64
import io
import re

import PIL.Image

from support.model import call, python
from turnwise._offline.server import Answer


def test_a_turn_with_many_tools_and_prints_fits_too(start_kernel, model):
    steps = [python(f"print('printed', {number}); display({number} + 1000)") for number in range(30)]
    steps += [python("import PIL.Image; display(PIL.Image.new('RGB', (2, 2))); 1 / 0"), call("Bash", command="touch x")]
    cell = start_kernel(TURNWISE_ALLOWED_TOOLS="run_python").run(model.scene(*steps, "The end."), answers=["n"])
    assert len(cell.outputs) < 50
    assert re.findall(r"printed (\d+)\s+1(\d+)", cell.text) == [(str(n), f"{n:03}") for n in range(30)]
    assert all(part in cell.markdown for part in ("<img", "ZeroDivisionError", "The end."))
    assert "touch x" in cell.prompts[0]


def test_a_turn_reads_in_order_with_its_states(cli, start_kernel, model, folder):
    PIL.Image.new("RGB", (4, 4), "red").save(folder / "red.png")
    (folder / "a.txt").write_text("old\n")
    steps = [
        Answer(["Looking."], [("Read", {"file_path": str(folder / "a.txt")})], thinking="Hmm."),
        call("Edit", file_path=str(folder / "a.txt"), old_string="old", new_string="new"),
        call("Bash", command="echo oops; exit 3"),
        call("Read", file_path=str(folder / "red.png")),
        "Done.",
    ]
    cell = start_kernel(TURNWISE_ALLOWED_TOOLS="Bash,Edit").run(model.scene(*steps))
    rest = cell.text
    for part in ("Hmm.", "Looking.", "✓ Read", "-old\n    +new", "(failed)", "oops", "Done.", "tokens in"):
        assert part in rest
        rest = rest.partition(part)[2]
    data = cell.markdown.partition(";base64,")[2].partition('"')[0]
    assert PIL.Image.open(io.BytesIO(base64.b64decode(data))).size == (4, 4)


def test_the_footer_gives_each_turns_own_cost(cli, kernel):
    costs = [kernel.run(text).text.split("$")[-1][:4] for text in ("one", "two", "%clear\nthree")]
    assert len(set(costs)) == 1
    assert float(costs[0]) > 0


def test_a_task_list_updates_in_place(cli, start_kernel, model):
    steps = [call("TaskCreate", subject=subject, description="") for subject in ("Load", "Plot")]
    steps += [call("TaskUpdate", taskId="1", status="completed"), "Half way."]
    cell = start_kernel(CLAUDE_CODE_ENABLE_TODO_TOOLS="1").run(model.scene(*steps))
    assert [output["text/plain"] for output in cell.outputs if "Load" in output["text/plain"]] == ["☑ Load\n☐ Plot"]
