"""All that touches the internals of IPython, ipykernel, ipywidgets or asyncio, or that differs by their version.

tests/support/internals.py lists every private name that is used here, and a test says which one a release has dropped.
"""
