"""Cells with rich and changing outputs, and what Claude must get of them."""

import re

SET_UP = """
import altair as alt, pandas as pd, plotly.express as px, polars as pl, seaborn as sns, matplotlib.pyplot as plt
import ipywidgets, tqdm, tqdm.notebook
from IPython.display import HTML, JSON, Math, clear_output
from turnwise._namespace.outputs import drawing
drawing._is_installed = lambda name: False
df = pd.DataFrame({"region": ["north", "south"], "revenue": [18.25, 7.5]})
"""
RICH = """
display(df.style.format("{:.1f} EUR", subset="revenue"), HTML("<b>bo" + "ld</b>"), Math(r"\\beta"), JSON({"k": 6 * 7}))
display(pl.DataFrame({f"c{n}": [n] for n in range(12)}))
px.bar(df, x="region", y="revenue").show()
alt.Chart(df).mark_point().encode(x="revenue")
"""
CONTENT = ["north | 18.2 EUR", "bold", r"\beta", '{"k": 42}', "4 | 5 | 6", "bar:", "y: [18.25, 7.5]", "point:", "7.5}"]
CHANGING = """
handle = display("fir" + "st", display_id=True)
for _ in tqdm.tqdm(range(500), mininterval=0, miniters=1): pass
print("the res" + "ult")
for _ in tqdm.trange(3, desc="outer", mininterval=0):
    for _ in tqdm.trange(100, desc="inner", mininterval=0, miniters=1, leave=False): pass
for _ in tqdm.notebook.trange(7): pass
handle.update("fin" + "al")
"""


def missing(text, parts=CONTENT):
    return [part for part in parts if part not in text]


def assert_is_final(text):
    assert re.findall(r"'first'|'final'|\d+/\d+|the result", text) == ["'final'", "500/500", "the result", "3/3", "7/7"]
