"""The names in other libraries that `_jupyter` leans on and that nobody has promised to keep."""

import ast
import re

import pytest

from support import machine

# Expressions in a kernel, where `ip` is the shell and `button` a widget.
INTERNALS = [
    "asyncio._enter_task",
    "asyncio._get_running_loop",
    "asyncio._leave_task",
    "asyncio._set_running_loop",
    "nest._patch_loop",
    "IPython.core.async_helpers._asyncio_runner",
    "IPython.core.inputtransformer2.HelpEnd",
    "IPython.core.prefilter.PrefilterChecker",
    "ip.ask_exit",
    "ip.configurables",
    "ip.display_pub.publish",
    "ip.displayhook.prompt_count",
    "ip.history_manager.output_hist_reprs",
    "ip.input_transformer_manager.token_transformers",
    "ip.input_transformers_cleanup",
    "ip.loop_runner",
    "ip.magics_manager.lazy_magics",
    "ip.magics_manager.registry",
    "ip.user_ns_hidden",
    'ip.kernel.comm_manager.targets["jupyter.widget.control"]',
    "ip.kernel.control_handlers",
    "ip.kernel.get_parent",
    "ip.kernel.session.deserialize",
    "ip.kernel.session.send",
    "ip.kernel.iopub_socket",
    "ip.kernel.raw_input",
    'ip.kernel.shell_handlers["history_request"]',
    'ip.kernel.shell_handlers["is_complete_request"]',
    "button._handle_msg",
    "button._view_count",
]
ONLY_IN_NEW_ONES = ["button.comm._reply_subshell_for", "ip.history_manager.outputs"]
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


def test_every_private_name_that_is_used_is_listed():
    """Ruff keeps private names out of the other packages."""
    used = set()
    for path in (machine.ROOT / "kernel/turnwise/_jupyter").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            match node:
                case ast.Attribute(value=ast.Name("self")):
                    pass
                case ast.Attribute(attr=name) | ast.Call(args=[_, ast.Constant(str(name)), *_]):  # as in `getattr`
                    used.add(name)
                case ast.ImportFrom(module, names) if not module.startswith("turnwise"):
                    used |= {it.name for it in names}
    listed = {name.rpartition(".")[2] for name in INTERNALS + ONLY_IN_NEW_ONES}
    documented, ours = {"_render_traceback_"}, {"_turnwise_await", "_turnwise_block"}
    assert {name for name in used if re.match("_[a-z]", name)} - documented - ours <= listed
