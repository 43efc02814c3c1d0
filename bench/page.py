"""What the JupyterLab extension costs, in a real browser."""

import time

from bench.rig import compare
from support import lab as jupyter
from support.model import call

TURNS, READS = 60, 15
RUN = """
    const start = performance.now();
    await window.jupyterapp.commands.execute('notebook:run-cell');
    return (performance.now() - start) / 1000;
"""
FIRST_WORD = """async ({ word, in_box }) => {
    const { commands, shell } = window.jupyterapp;
    const field = document.querySelector('.turnwise-box textarea');
    if (in_box) field.value = word;
    else shell.currentWidget.content.activeCell.model.sharedModel.setSource(word);
    const start = performance.now();
    const shown = new Promise((resolve) => new MutationObserver((changes, observer) => {
        if (!changes.some((it) => it.target.textContent.includes(`echo: ${word}`))) return;
        observer.disconnect();
        resolve((performance.now() - start) / 1000);
    }).observe(document.body, { childList: true, subtree: true }));
    if (in_box) field.dispatchEvent(new KeyboardEvent('keydown', { key: 'Enter' }));
    else void commands.execute('notebook:run-cell');
    return shown;
}"""


def first_word_in_the_box(rig):
    home, env = rig.home()
    times = {True: [], False: []}
    with jupyter.lab(home, env) as lab:
        lab.create("hi")
        lab.run(0)
        lab.command("turnwise:ask")
        for number, in_box in enumerate(list(times) * READS):
            times[in_box].append(lab.page.evaluate(FIRST_WORD, {"word": f"word {number}.", "in_box": in_box}))
            lab.until_idle()
            time.sleep(0.25)
    compare("first word in the box", times[True][3:], "in a cell", times[False][3:], 1.2)


def warm_cell_with_a_page(rig):
    home, env = rig.home()
    with jupyter.lab(home, env) as connected:
        context = connected.page.context.browser.new_context(viewport=connected.page.viewport_size)
        context.route("**/extensions/turnwise/**", lambda route: route.abort())
        plain = jupyter.Lab(context.new_page(), connected.port, home, connected.log)
        times = {connected: [], plain: []}
        for name, lab in zip("ab", times, strict=True):
            lab.create("hi", name=f"{name}.ipynb", app=f"lab/workspaces/{name}/tree")
        assert (connected.toolbar.count(), plain.toolbar.count()) == (1, 0)
        for lab in list(times) * TURNS:
            times[lab].append(lab.evaluate(RUN))
            time.sleep(0.25)  # so that one's drawing is not charged to the next
    compare("warm cell with a page", times[connected][5:], "without", times[plain][5:], 1.05)


def reading_cells(rig):
    def stamped(step):
        return lambda prompt: (stamps.append(time.perf_counter()), step)[1]

    home, env = rig.home()
    stamps, times = [], {100: [], 500: []}
    scene = rig.model.scene(stamped(call("read_cells")), stamped("Read."))
    with jupyter.lab(home, env) as lab:
        for size, samples in times.items():
            cells = [f"%%python\n# Step {number}\n" + "total = frame.sum()\n" * 8 for number in range(size - 1)]
            lab.create(f"%clear\n{scene}", *cells, name=f"{size}.ipynb", app=f"lab/workspaces/{size}/tree")
            for _ in range(READS):
                lab.evaluate(RUN)
                assert f"{size} cells" in rig.model.result()
                samples.append(stamps[-1] - stamps[-2])
    compare("reading 500 cells", times[500][3:], "100 cells", times[100][3:], 5)
