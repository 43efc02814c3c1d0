"""Each private name of another library that we lean on is still there."""

import pytest

from support import machine
from support.internals import INTERNALS, ONLY_IN_NEW_ONES

FIND_MISSING = """
import asyncio, importlib, sys, IPython, ipywidgets
ip, button = get_ipython(), ipywidgets.Button()
nest = importlib.import_module("nest_asyncio2" if sys.version_info >= (3, 14) else "nest_asyncio")
gone = []
for name in {names!r}:
    try:
        eval(name)
    except (AttributeError, KeyError):
        gone.append(name)
"""


@pytest.mark.parametrize("environment", [None, *machine.ENVIRONMENTS])
def test_no_internal_name_has_gone(start_kernel, environment):
    kernel = start_kernel("python3")
    kernel.run(FIND_MISSING.format(names=INTERNALS + ONLY_IN_NEW_ONES * (environment in (None, "newest"))))
    assert kernel.value("gone") == "[]"
