"""The notebook's parts, each with only its own collaborators: no kernel, and no CLI."""

import asyncio
from types import SimpleNamespace
from unittest import mock

import pytest

from support.screen import Screen
from turnwise import TurnwiseError
from turnwise._cell.main_thread_queue import MainThreadQueue
from turnwise._cell.request_presenter import RequestPresenter
from turnwise._cell.waiting_cells import Waiter
from turnwise._cli.tool_profiles import ToolProfiles
from turnwise._driver import events as e
from turnwise._driver import mentions
from turnwise._jupyter.interrupts import Interrupts
from turnwise._namespace.secret_search import SecretSearch
from turnwise._notebook.approver import NotebookApprover
from turnwise._notebook.composer import Composer
from turnwise._page.pages import Pages
from turnwise._page.uploads import Uploads
from turnwise._record.cell_run import CellLog
from turnwise._record.turn import Turn, TurnLog
from turnwise._session.exchange import Exchange
from turnwise._session.requests import ToolRequest
from turnwise._session.surroundings import Surroundings
from turnwise._session.tools import ToolOutput, ToolSpec, ToolUse
from turnwise._tools.describe_variable import DescribeVariable
from turnwise._tools.read_cells import ReadCells
from turnwise._tools.toolbox import Toolbox
from turnwise._views import page_messages, requests
from turnwise_magics._magics import TurnwiseMagics


def shell_with(**variables):
    return SimpleNamespace(variables=lambda: variables, running_cell=None)


def use(outputs, name="tool"):
    return ToolUse(name, {}, outputs.append)


def test_a_tool_call_is_refused_unless_a_cell_will_come_for_it():
    queue, outputs = MainThreadQueue((), wake := mock.Mock(), None), []
    queue.start(use(outputs))
    with queue.consuming():
        queue.start(use(outputs, "taken"))
        queue.start(use(outputs, "abandoned"))
        assert queue.run_next(lambda it: ToolOutput(it.name))
    assert [output.is_error or output.text for output in outputs] == [True, "taken", True]
    assert wake.call_count == 2


def test_cancelling_a_call_breaks_in_only_if_it_is_running():
    queue, outputs = MainThreadQueue((), lambda: None, break_in := mock.Mock()), []
    with queue.consuming():
        queue.start(queued := use(outputs))
        queue.cancel(queued)
        assert (queue.run_next(None), break_in.call_count) == (False, 0)
        queue.start(use(outputs))
        queue.run_next(queue.cancel)
    assert break_in.call_count == 1


def test_whatever_goes_wrong_in_a_tool_claude_gets_an_output():
    broken = SimpleNamespace(spec=ToolSpec("broken", "", {}), fact_kinds=(), call=lambda *_: 1 / 0)
    toolbox = Toolbox(TurnLog())
    toolbox.add(DescribeVariable(shell_with(sales=1), Interrupts(None)), ReadCells(*[mock.Mock()] * 8, bool), broken)
    for name, arguments, cause in [
        ("describe_variable", {"name": "sale"}, "Similar names: sales"),
        ("describe_variable", {"name": 3}, "needs `name` as a string"),
        ("read_cells", {}, "turned off sharing"),
        ("broken", {}, "ZeroDivisionError"),
    ]:
        output = toolbox.call(name, arguments, None)
        assert (output.is_error, cause in output.text, toolbox.is_running) == (True, True, False)


@pytest.mark.parametrize(
    ("tool", "arguments", "warns", "asks"),
    [
        ("Edit", {"file_path": "my work.ipynb"}, True, True),
        ("NotebookEdit", {"notebook_path": "sub/../link"}, True, True),
        ("Write", {"file_path": "x" * 5000}, False, False),
        ("Write", {"file_path": "loop"}, False, False),
        ("Bash", {"command": r"sed -i s/a/b/ my\ work.ipynb"}, True, True),
        ("Bash", {"command": "rm -f *.ipynb"}, True, True),
        ("Bash", {"command": "rm -f *.csv build/*"}, False, False),
        ("Bash", {"command": "cat 'my work.ipynb'"}, True, False),
        ("Bash", {"command": "rm 'not-my work.ipynb'"}, False, False),
    ],
)
def test_the_approver_knows_the_open_notebook(folder, tool, arguments, warns, asks):
    (folder / "link").symlink_to("my work.ipynb")
    (folder / "loop").symlink_to("loop")
    approver = NotebookApprover(
        frontend := SimpleNamespace(can_ask=True), folder, lambda: folder / "my work.ipynb", Toolbox(TurnLog()), None
    )
    assert (bool(approver.warning(tool, arguments)), approver.must_ask(tool, arguments)) == (warns, asks)
    frontend.can_ask = False
    assert not approver.must_ask(tool, arguments)


def request_for(folder, tool, **arguments):
    return ToolRequest(e.PermissionAsked("id", "call", tool, arguments), ToolProfiles().of(tool), folder)


def test_a_write_to_a_path_that_is_too_long_can_be_shown(folder):
    request = request_for(folder, "Write", file_path=str(folder / ("x" * 300)), content="new")
    assert "+new" in requests.details(request, in_widget=False).plain


def test_a_page_is_sent_each_option_of_a_question_whole(folder):
    option = {"label": "Bar", "description": "By month", "preview": "| | |"}
    request = request_for(folder, "AskUserQuestion", questions=[{"question": "Which chart?", "options": [option]}])
    [question] = page_messages.request(request, None, cell_is_waiting=True)["questions"]
    assert question == {"text": "Which chart?", "options": [option], "multiple": False, "takes_text": True}


@pytest.mark.parametrize(
    ("can_ask", "read_line", "allowed", "note"),
    [
        (True, lambda prompt: "y", True, "Allowed by you"),
        (True, mock.Mock(side_effect=EOFError), False, "Denied by you"),
        (True, mock.Mock(side_effect=OSError("no stdin")), False, "could not be shown"),
        (False, None, False, "nobody can be asked"),
    ],
)
def test_a_request_that_is_taken_on_is_always_settled(folder, can_ask, read_line, allowed, note):
    frontend, screen = (
        SimpleNamespace(can_ask=can_ask, widgets=SimpleNamespace(page_loads=0), read_line=read_line),
        Screen(),
    )
    presenter = RequestPresenter(
        screen.display,
        frontend,
        Interrupts(None),
        {},
        Waiter(blocking=True),
        SimpleNamespace(has_page=False),
        hears_clicks=False,
    )
    assert presenter.show_one_of([request := request_for(folder, "Bash", command="touch made")])
    assert (request.decision.allowed, note in request.decision.note) == (allowed, True)
    assert ("touch made" in screen.plain) == can_ask


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("@a.csv, @b/c.txt#L1-2 and @'x", ["a.csv", "b/c.txt", "'x"]),
        ('見て。@データ.csv と @"a b.txt"', ["データ.csv", "a b.txt"]),
        ("me@example.org (@a) @ @!!", []),
    ],
)
def test_file_mentions_are_found_as_the_cli_finds_them(text, paths):
    assert [mention.path for mention in mentions.find(text)] == paths


def test_a_message_attaches_what_it_mentions_from_where_python_works(folder, monkeypatch):
    shell, secrets = shell_with(df=[1]), SecretSearch(dict, folder)
    composer = Composer(
        SimpleNamespace(folder=folder),
        shell,
        Interrupts(None),
        CellLog(),
        None,
        secrets,
        Uploads(Pages(print, str)),
        None,
    )
    (folder / "sub").mkdir()
    for path in ("a.txt", "sub/a.txt"):
        (folder / path).touch()
    text = "@df @a.txt#L2 @a.txt @db:table"
    monkeypatch.chdir(folder)
    here = composer.message(text)
    assert ([it.title for it in here.attachments], len(here.files), here.notes) == (["@df"], 1, [])
    monkeypatch.chdir(folder / "sub")
    assert composer.message(text).mentions == [
        f'@"{folder}/sub/a.txt#L2"',
        f'@"{folder}/sub/a.txt"',
        "@db:table",
    ]
    bare = composer.message(text, attach=False)
    assert (bare.attachments, bare.files, bare.mentions) == ((), (), ())


@pytest.mark.parametrize(
    ("changed", "urgent"),
    [({"STAGE": "b"}, False), ({"https_proxy": "b"}, True), ({"STAGE": "b", "ANTHROPIC_API_KEY": "hunter2"}, True)],
)
def test_a_changed_variable_is_urgent_if_it_steers_the_cli(changed, urgent):
    before = Surroundings({"STAGE": "a"}, "")
    outdated = before.outdated_by(Surroundings(before.env | changed, ""))
    assert (outdated.urgent, list(changed)[-1] in outdated.cause, "hunter2" in outdated.cause) == (urgent, True, False)
    assert before.outdated_by(Surroundings({"STAGE": "a"}, "")) is None


def test_a_turn_of_an_earlier_cell_belongs_before_a_later_one():
    log, earlier = TurnLog(), Exchange(None, "message")
    log.add(turn := Turn(log.origin(2, None)), None)
    log.end(turn, Exchange(earlier, "message"), None)
    assert log.first_of(2).previous is earlier


def run_magic(name, line, body=None):
    notebook = mock.AsyncMock(
        composer=mock.Mock(),
        box=SimpleNamespace(note_failure=mock.Mock(), add_to=mock.Mock()),
        replay=mock.AsyncMock(is_on=lambda: False),
        rewind=mock.AsyncMock(set_automatic=mock.Mock()),
    )
    magics = SimpleNamespace(notebook=notebook, declared=TurnwiseMagics.declared)
    cell = SimpleNamespace(outputs=SimpleNamespace(cell_to_fix=None))
    asyncio.run(TurnwiseMagics.declared()[name].bound_to(magics).run(cell, line, body))
    _, arguments, options = notebook.method_calls[0]
    return [*(it for it in arguments if it not in (cell, None)), *options.values()]


@pytest.mark.parametrize(
    ("name", "line", "body", "passed"),
    [
        ("ask", "--bg --out=x --why  not # this?", None, ["--why  not # this?"]),
        ("ask", "--out x first", "  second\n", ["first\n  second\n"]),
        ("fix", " it's #3 ", "more", ["it's #3\nmore"]),
        ("replay", '"my #1.jsonl" --STRICT # why', None, ["my #1.jsonl", True, False]),
        ("replay", "it's mine.jsonl --allow-stale", None, ["it's mine.jsonl", False, True]),
        ("rewind", " [12] ", None, [12]),
        ("rewind", "", "AUTO\r\n", [True]),
        ("resume", "'0C0FFEE'", None, ["0c0ffee"]),
        ("permissions", "accept edits", None, ["permission_mode", "accept edits"]),
    ],
)
def test_a_magics_arguments_are_taken_as_people_type_them(name, line, body, passed):
    assert run_magic(name, line, body) == passed


@pytest.mark.parametrize(
    ("name", "line"), [("rewind", "two"), ("trust", "all"), ("replay", "--loose"), ("resume", '"a')]
)
def test_wrong_arguments_get_the_usage(name, line):
    with pytest.raises(TurnwiseError, match=f"does not take “{line}”.*Usage: %{name}"):
        run_magic(name, line)
