"""All that touches the internals of IPython, ipykernel, ipywidgets or asyncio, or that differs by their version.

tests/kernel/test_internals.py lists every private name that is used here, and says which one a release has dropped.
"""
