"""What a change to cells costs in requests, clicks and characters, at the fewest that the tools allow."""

import json
import re
from uuid import uuid4

from nbformat.v4 import new_code_cell

from bench.rig import report
from support import lab as jupyter
from support.edits import edit, patch
from support.model import call
from turnwise._offline.server import Answer

LINE, CHANGED = "share = totals['revenue'] / 100", "share = totals['net_revenue'] / 100"
FILLER = "".join(f"step_{it} = sorted(totals.items(), key=lambda item: item[1])[:{it}]  # ranks\n" for it in range(8))
START = "totals = {'revenue': 1, 'net_revenue': 2}"


def small_changes(rig):
    """The model's steps use only what its requests hold, and the ids are random, as JupyterLab's are."""
    model, (home, env), written = rig.model, rig.home(), []

    def step(answer_to):
        def answer(prompt):
            written.append(len(json.dumps((it := answer_to(prompt)).calls)))
            return it

        return answer

    def fill(lab, sources, *steps):
        cells = [new_code_cell(it) | {"id": str(uuid4())} for it in (*sources, f"%ask {model.scene(*steps)}")]
        lab.evaluate(
            f"""const doc = panel.model.sharedModel, old = doc.cells.length;
            doc.insertCells(old, {json.dumps(cells)});
            doc.deleteCellRange(0, old);
            await panel.content.scrollToItem(panel.content.activeCellIndex = doc.cells.length - 1);"""
        )

    def job(lab, sources, *steps):
        fill(lab, sources, *steps)
        written.clear()
        lab.command("notebook:run-cell", wait=False)
        allow, clicks = jupyter.button(lab.page.locator(".turnwise-request"), "Allow").last, 0
        done = lab.page.locator(".jp-OutputArea").get_by_text("All done.")
        while allow.or_(done).first.wait_for(state="attached") or not done.count():
            allow.click()
            allow.wait_for(state="detached")
            clicks += 1
        lab.until_idle()
        return clicks

    def cell_above(prompt):
        return edit(patch(re.findall(r"── (\w+) code", "".join(prompt.texts))[-1], LINE, CHANGED), run=True)

    def all_found(prompt):
        ids = re.findall(r"^(\w+) code", prompt.results[0], re.MULTILINE)
        return edit(*(patch(id, LINE, CHANGED) for id in ids), run=True, to=ids[-1])

    end, search = step(lambda _: Answer(["All done."])), step(lambda _: call("read_cells", search=LINE))
    with jupyter.lab(home, env) as lab:
        lab.create(f"%load_ext turnwise\nimport numpy, pandas, matplotlib\n{START}", kernel="python3")
        lab.run(0)
        clicks = job(lab, [FILLER + LINE], step(cell_above), end)
        assert "Made 1 edit" in model.result()
        result = f"{len(written)} requests, {clicks} click"
        report(
            "change a line above, and run it", result, "", "", "2 requests, 1 click", (len(written), clicks) == (2, 1)
        )

        sources = [FILLER + LINE if it >= 44 - 17 else FILLER for it in range(44)]
        clicks = job(lab, sources, search, step(all_found), end)
        assert "Made 17 edits" in model.result()
        result, met = f"{sum(written):,} characters, {clicks} click", sum(written) < 3000 and clicks == 1
        report("change 17 lines in 44 cells, and run them", result, "", "", "< 3,000, 1 click", met)

        fill(lab, [LINE] * 490 + [FILLER * 5] * 9, end)
        lab.command("notebook:run-cell")
        size = sum(len(it) for it in model.prompts[-1].texts if "This message is in" in it)
        report("where a message is, at 500 cells", f"{size:,} characters", "", "", "< 1,500", 0 < size < 1500)
