"""What an export defines at its top, if its code uses the name."""

_ANSWERS = '''\
_answers = {}  # by question: the Python that Claude ran for it, and a function that makes its answer


def _ask(text, *, returns=None, attach=None):
    """Gives the answer that Claude gave to this question."""
    if not _answers.get(text):
        raise KeyError(f"No answer was exported for {text!r}")
    code, answer = _answers[text].pop(0)
    exec(code, globals())
    if answer is None:
        raise RuntimeError("This question got no usable answer")
    return answer(returns)'''

_ASYNC = """\
async def _ask_async(text, **options):
    return _ask(text, **options)"""

_TOOL = """\
def _tool(function=None, **options):
    return function or _tool"""

_LOOP = """\
_loop = __import__("asyncio").new_event_loop()  # for what the notebook awaited
__import__("asyncio").set_event_loop(_loop)"""

_EXPANDED = '''\
def _expanded(command, variables):
    """Fills in $name and {expression}, as IPython does. If one fails, the shell gets the command as it is."""
    import re

    def value(match):
        return match[0][0] if match[0] in ("$$", "{{", "}}") else str(eval(match[1] or match[2], variables))

    try:
        return re.sub(r"\\$\\$|\\{\\{|\\}\\}|\\$([\\w.]+)(?=(?:[^']*'[^']*')*[^']*$)|\\{([^{}]+)\\}", value, command)
    except Exception:
        return command'''

_NEEDS_IPYTHON = """\
def _needs_ipython(magic):
    raise RuntimeError(f"{magic} needs IPython, so this script cannot go on")"""

_DISPLAY = """\
def display(*values, **options):
    for value in values:
        print(value)"""

_SHOW_FIGURES = '''\
def _show_figures():
    """As at the end of a notebook's cell, so that the next plot gets a figure of its own."""
    if (pyplot := __import__("sys").modules.get("matplotlib.pyplot")) and pyplot.get_fignums():
        pyplot.show()
        pyplot.close("all")'''

FOR_ANY = {("_ask", "_ask_async"): _ANSWERS, ("_ask_async",): _ASYNC, ("_tool",): _TOOL}
FOR_A_SCRIPT = {
    ("_loop",): _LOOP,
    ("_expanded",): _EXPANDED,
    ("_needs_ipython",): _NEEDS_IPYTHON,
    ("_show_figures",): _SHOW_FIGURES,
    ("display",): _DISPLAY,
}
NAMES = {"_answers", "_step", *(name for names in FOR_ANY | FOR_A_SCRIPT for name in names)}
