"""The public surface is a promise. Adding to it means editing this file, and nothing here may ever be removed."""

import inspect
import pkgutil

import turnwise
import turnwise_magics
from turnwise._command import _parser
from turnwise._notebook.settings import Turnwise
from turnwise_magics._magics import TurnwiseMagics


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def parameters(function):
    return " ".join(inspect.signature(function).parameters)


def test_the_package():
    assert set(turnwise.__all__) == {
        *("AnswerError", "RowsError", "TurnError", "TurnwiseError"),
        *("Session", "ask", "ask_async", "ask_each", "ask_each_async", "tool"),
    }
    assert public(turnwise) == {*turnwise.__all__, "load_ipython_extension", "unload_ipython_extension"}
    modules = pkgutil.iter_modules([*turnwise.__path__, *turnwise_magics.__path__])
    assert [module.name for module in modules if not module.name.startswith("_")] == []


def test_the_functions():
    assert parameters(turnwise.ask) == parameters(turnwise.ask_async) == "text returns attach"
    assert parameters(turnwise.Session.ask) == parameters(turnwise.Session.ask_async) == "self text returns attach"
    assert public(turnwise.Session) == {"ask", "ask_async", "close", "command", "cost_usd", "events", "stop"}
    assert parameters(turnwise.Session) == (
        "cli model effort permission_mode allowed_tools max_budget_usd append_system_prompt cli_args "
        "mask_secrets tools approve cwd env"
    )
    for function in (turnwise.ask_each, turnwise.ask_each_async):
        assert (
            parameters(function)
            == "prompt rows returns columns model workers retries cache errors max_budget_usd executor"
        )
    assert parameters(turnwise.tool) == "function read_only"
    assert issubclass(turnwise.RowsError, turnwise.TurnwiseError)
    assert issubclass(turnwise.TurnError, turnwise.TurnwiseError)
    assert issubclass(turnwise.AnswerError, turnwise.TurnwiseError)


def test_the_magics():
    assert [magic.usage for magic in TurnwiseMagics.declared().values()] == [
        "%ask TEXT, %%ask [--bg] [--out NAME]",
        *(
            "%fix [HINT]",
            "%btw TEXT",
            "%wait",
            "%stop",
            "%status",
            "%events",
            "%permissions [MODE]",
            "%trust [show|off]",
        ),
        *("%resume [ID]", "%conversations", "%rewind N|auto|off", "%replay [FILE] [--strict] [--allow-stale]"),
        *("%undo [--yes]", "%check", "%export FILE [--clean] [--check]", "%help"),
    ]


def test_the_settings():
    assert " ".join(sorted(Turnwise.class_trait_names(config=True))) == (
        "allowed_tools append_system_prompt cli cli_args effort mask_secrets max_budget_usd model notebook "
        "permission_mode share_cells undo_disk_mb undo_memory_mb"
    )


def test_the_command():
    assert "{demo,install,doctor,cli}" in _parser().format_usage()
    assert vars(_parser().parse_args(["demo"])).keys() == {"command", "offline", "folder"}
    assert vars(_parser().parse_args(["install"])).keys() == {"command", "user", "sys_prefix", "prefix"}
    assert vars(_parser().parse_args(["doctor"])).keys() == {"command", "live"}
