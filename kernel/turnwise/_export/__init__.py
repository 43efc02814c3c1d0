"""`%export`: the work as a notebook or a script that runs without Turnwise.

contents   which messages and code go in, and in what order. It makes an entry of each cell, and then parts
caveats    how that differs from what this kernel did. `_rerun` finds the runs that it does not repeat
turns      one cell's Python and its turns, with each answer in its question's place. It uses literals
source     Python, cut where it failed (statements), without Turnwise (calls) or IPython (magics, awaiting, helpers)
needs      the names and modules that the code uses and does not have
outputs    what each cell showed
parts      the entry for each cell, and the parts that are written for it
formats    the two kinds of file
command    the magic
"""
