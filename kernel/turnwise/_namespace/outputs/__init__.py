"""The one way from a Jupyter output to text and images for Claude. It fetches nothing, and runs no output's script.

`kept` holds outputs in their final state, `values` gives a variable's, and `reader` reads either. Import the last two
where they are used: their parsers would slow the start of a kernel.
"""
