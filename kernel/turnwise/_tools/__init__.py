"""Claude's tools on the notebook. A file with a tool's name has what Claude is told of it, and what it does.

tool, toolbox                  what a tool is, and the set that calls one by its name
runner, cell_runner, capture   running Python or the notebook's cells, and keeping the output
batch, dependents              a batch of edits, and the cells that depend on one that is left out
known_sources                  each cell's text as Claude last saw it
user_function                  the user's own functions as tools
system_prompt                  what Claude is told about where it is

`check_notebook` is in `_check.py`, with its magic.
"""
