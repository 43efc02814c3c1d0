"""The user's functions as Claude's tools, in a notebook and in a `Session`."""

import asyncio
import runpy
import sys
import threading

import pytest
from matplotlib import pyplot

import turnwise
from support.model import call

SHOP = '''%%python
import asyncio, datetime, threading, turnwise
refunded, db_password = [], "Tr0ub4dor-horse"

@turnwise.tool
def refund(order: int, day: datetime.date | None = None) -> str:
    """Pay an order back."""
    refunded.append((order, day))
    return f"refunded {order}"

@turnwise.tool(read_only=True)
async def revenue(year: int) -> float:
    await asyncio.sleep(0)
    print("on", threading.current_thread().name, "with", db_password)
    return RATE / year
RATE = 4048
'''


def use(name, **arguments):
    return call(f"mcp__turnwise__{name}", **arguments)


def test_a_function_joins_the_conversation_and_gives_what_python_would(cli, kernel, model):
    kernel.run("first")
    kernel.run(SHOP)
    assert not kernel.run(model.scene(use("revenue", year=2024))).prompts
    assert model.result().split() == ["on", "MainThread", "with", "[masked]", "2.0"]
    assert (model.heard()[0], "Pay an order back." in model.sent()) == ("first", True)
    kernel.run(model.scene(use("revenue", year=0)))
    assert "ZeroDivisionError" in model.result() and "RATE / year" in model.result()
    kernel.run(
        "%%python\nimport PIL.Image\n@turnwise.tool(read_only=True)\ndef logo(): return PIL.Image.new('RGB', (4, 4))"
    )
    kernel.run(model.scene(use("logo")))
    assert len(model.images()) == 1


def test_always_names_one_definition_of_one_function(kernel, model):
    kernel.run(SHOP)
    assert not kernel.run(model.scene(use("refund", order=1, when="now"))).prompts
    assert ("when: unknown key" in model.result(), kernel.value("refunded")) == (True, "[]")
    cell = kernel.run(
        model.scene(use("refund", order=1), use("refund", order=2), call("run_python", code="1")), answers=["a", "n"]
    )
    assert (len(cell.prompts), "refund(order=1)" in cell.text, kernel.value("len(refunded)")) == (2, True, "2")
    kernel.run(SHOP.replace("(read_only=True)", ""))
    assert "refund" not in kernel.run("%permissions").text
    cell = kernel.run(model.scene(use("refund", order=3), use("revenue", year=1)), answers=["n", "n"])
    assert (len(cell.prompts), kernel.value("refunded")) == (2, "[]")
    kernel.run("%%python\ndef refund(order): refunded.append(order)")
    kernel.run(model.scene(use("refund", order=4)), answers=["y"])
    assert ("no longer a tool" in model.result(), kernel.value("refunded")) == (True, "[]")


def test_a_function_from_a_module_and_a_method_are_tools_too(magics, model, folder):
    (folder / "finance.py").write_text("import turnwise\n@turnwise.tool(read_only=True)\ndef vat(): return 19")
    magics.run("import finance, turnwise\nclass Till:\n    def total(self): return 7\ntill = Till()")
    magics.run("turnwise.tool(till.total, read_only=True)")
    for name, result in (("vat", "19"), ("total", "7")):
        magics.run(f"%ask {model.scene(use(name))}")
        assert model.result().strip() == result


def test_a_call_is_replayed_undone_and_exported(run_all, model, folder):
    ask = model.scene(use("refund", order=5, day="2024-01-31"), use("revenue", year=2), "Done.")
    allowed, refunded = {"TURNWISE_ALLOWED_TOOLS": "refund"}, "[(5, datetime.date(2024, 1, 31))]"
    run_all(SHOP, ask, **allowed)
    kernel, (_, cell, export), calls = run_all(SHOP, ask, "%export out.py", **allowed)
    assert (calls, cell.prompts, kernel.value("refunded")) == (0, [], refunded)
    assert "turnwise" not in (folder / "out.py").read_text().partition("import asyncio")[2] + export.text
    assert repr(runpy.run_path(str(folder / "out.py"))["refunded"]) == refunded
    kernel.run("%undo --yes")
    assert kernel.value("refunded") == "[]"


def test_a_replay_checks_what_the_function_gives_now(run_all, model, folder):
    (folder / "finance.py").write_text(
        source := "import turnwise\n@turnwise.tool(read_only=True)\ndef vat(): return 19"
    )
    cells = "%%python\n__import__('finance');", model.scene(use("vat"), "Done.")
    run_all(*cells)
    for changed, reason in (
        (source + ".5", "gives other output"),
        ("def vat(): return 19", "no longer a tool"),
        (source.replace("return", "'In per mille.'; return"), "`vat` is new, or is described otherwise"),
        (source + "\n@turnwise.tool\ndef net(): ...", "`net` is new"),
    ):
        (folder / "finance.py").write_text(changed)
        assert reason in run_all(*cells, first="%replay --strict")[1][1].error


def test_a_session_takes_the_same_functions_and_runs_them_where_it_is_asked(cli, start_session, model):
    @turnwise.tool(read_only=True)
    async def where() -> str:
        return f"{threading.current_thread().name} db://me:hunter22@host"

    def refund(order: int) -> None:
        session.ask("May I?")

    asked = []
    session = start_session(cli=cli, tools=[where, refund], approve=lambda *request: not asked.append(request))
    assert session.ask(model.scene(use("where"))) == "tool said: MainThread db://me:[masked]@host"
    assert "MainThread" in asyncio.run(session.ask_async(model.scene(use("where"))))
    assert "cannot use the session" in session.ask(model.scene(use("refund", order=1)))
    assert "order: missing" in session.ask(model.scene(use("refund")))
    assert asked[0] == ("refund", {"order": 1})
    with pytest.raises(turnwise.TurnwiseError, match="Two of the tools"):
        start_session(tools=[where, where])


def test_a_session_gives_claude_a_functions_prints_and_plots_and_no_other_threads(start_session, model, capsys):
    @turnwise.tool(read_only=True)
    def report() -> int:
        print("checked db://me:hunter22@host")
        (elsewhere := threading.Thread(target=print, args=["private"])).start()
        elsewhere.join()
        pyplot.figure().gca().plot([1, 2])
        return 7

    stdout, _ = sys.stdout, pyplot.figure()
    start_session(tools=[report]).ask(model.scene(use("report")))
    pyplot.close("all")
    assert (model.result().startswith("checked db://me:[masked]@host\n7"), len(model.images())) == (True, 1)
    assert (sys.stdout, capsys.readouterr().out) == (stdout, "checked db://me:hunter22@host\nprivate\n")
