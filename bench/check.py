"""`%check`, beside nbclient on the same notebook."""

import nbclient
import nbformat
from nbformat.v4 import new_code_cell, new_notebook

from bench.rig import compare, in_turns

RUNS = 7
ANALYSIS = [
    "import numpy as np, pandas as pd, matplotlib.pyplot as plt",
    "rng = np.random.default_rng(0)",
    "df = pd.DataFrame({'shop': rng.integers(50, size=200_000), 'sales': rng.gamma(2, size=200_000)})",
    *(f"top_{n} = df[df.sales > {n / 4}].groupby('shop').sales.agg(['mean', 'count'])\ntop_{n}" for n in range(20)),
    *(f"top_{n}['mean'].plot()" for n in range(3)),
]


def beside_nbclient(rig):
    home, _ = place = rig.home()
    notebook = new_notebook(cells=[new_code_cell(text) for text in ANALYSIS])
    nbformat.write(notebook, home / "bench.ipynb")
    with rig.kernel("python3", place) as kernel:
        kernel.run("%load_ext turnwise")
        for cell in notebook.cells:
            kernel.run(cell.source, cell_id=cell.id)

        def check(magic):
            assert "the same as in this kernel" in kernel.run(magic).text

        ours, beside = in_turns([check, lambda _: nbclient.execute(notebook, cwd=str(home))], ["%check"] * RUNS)
    compare(f"%check of {len(ANALYSIS)} cells", ours, "nbclient", beside, 1.3)
