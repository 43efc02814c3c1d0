"""A notebook with a conversation in it: read a cell, run it, send it. `notebook.py` wires the parts together."""
