import ast
import re

from support import machine
from support.internals import INTERNALS, ONLY_IN_NEW_ONES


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
