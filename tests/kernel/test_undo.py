"""`%undo` through a real kernel and CLI, judged by the disk, the variables and what the model hears next."""

import json
import re
from pathlib import Path

import pytest

from support import machine
from support.model import Gate, call, python

ALLOWED = {"TURNWISE_ALLOWED_TOOLS": "run_python,Write,Edit,NotebookEdit,Bash"}


def undo(kernel):
    return kernel.run("%undo", answers=["y"]).text


def edit_file(path, old, new):
    return [call("Read", file_path=str(path)), call("Edit", file_path=str(path), old_string=old, new_string=new)]


def test_turns_are_taken_back_one_by_one(cli, start_kernel, model, folder):
    kernel, notes, made = start_kernel(**ALLOWED), folder / "notes.txt", folder / "new/deep/made.txt"
    notes.write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    kernel.run("%%python\nimport pandas as pd\ndf = alias = pd.DataFrame({'v': [1, None, 3]})\nold = 1")
    kernel.run("hello")
    kernel.run("%%python\nmine = 1")
    first = kernel.run(
        model.scene(
            *edit_file(notes, "one", "1"),
            call("Write", file_path=str(made), content="made"),
            python("df.drop(index=1, inplace=True); fresh = 1; del old"),
            "Done.",
        )
    )
    assert first.text.splitlines()[-1] == (
        "Changed: notes.txt: edited · new/deep/made.txt: new file · df: 3 → 2 rows · old: deleted · fresh: new"
    )
    second = kernel.run(model.scene(python("%time df['w'] = 1"), call("Bash", command="touch touched"), "Done."))
    assert second.text.endswith("Changed: df: 1 → 2 columns\nBeyond %undo: shell command “touch touched”")
    kernel.run("%cost")

    assert "nobody can be asked" in kernel.attempt("%undo", allow_stdin=False).error
    assert "Nothing was changed" in kernel.attempt("%undo", answers=["n"]).error
    assert kernel.value("df.shape") == "(2, 2)"
    assert "It cannot take back:\n• the shell command “touch touched”" in undo(kernel)
    assert (kernel.value("alias.shape"), made.exists()) == ("(2, 1)", True)
    listed = undo(kernel)
    assert ("• df: 3 → 2 rows" in listed, "cannot" in listed, "overwrites" in listed) == (True, False, False)
    assert kernel.value("alias.shape, df is alias, old, 'fresh' in dir()") == "((3, 1), True, 1, False)"
    assert (notes.read_bytes(), (folder / "new").exists()) == (b"\xef\xbb\xbfone\r\ntwo\r\n", False)
    again = kernel.run("again")
    assert (model.heard(), "mine = 1" in model.newest(), "Changed" in again.text) == (["hello", "again"], True, False)
    kernel.run("%clear")
    undo(kernel)
    kernel.run("after")
    assert model.heard() == ["hello", "again", "after"]
    for _ in range(3):
        undo(kernel)
    assert "nothing to undo" in kernel.attempt("%undo").error


@pytest.mark.parametrize("mode", ["acceptEdits", "default"])
def test_a_background_subagents_edit_is_taken_back(cli, start_kernel, model, folder, mode):
    kernel, gate = start_kernel(TURNWISE_PERMISSION_MODE=mode), Gate()
    write = call("Write", file_path=str(folder / "sub.txt"), content="x")
    inner = model.scene(lambda prompt: [*gate(prompt).words] and write, "Written.")
    agent = call("Agent", description="helper", prompt=inner, subagent_type="general-purpose", run_in_background=True)
    began = kernel.run(model.scene(agent, "Launched."))
    gate.open()
    kernel.run("%wait", answers=["y"])
    assert ((folder / "sub.txt").exists(), "Changed: sub.txt: new file" in began.text) == (True, True)
    undo(kernel)
    kernel.run("next")
    assert ((folder / "sub.txt").exists(), model.heard()) == (False, ["next"])


def test_the_users_later_work_is_never_lost_unsaid(start_kernel, model, folder):
    kernel, notes = start_kernel(TURNWISE_ALLOWED_TOOLS="run_python"), folder / "notes.txt"
    notes.write_text("one")
    cell = kernel.start(model.scene(*edit_file(notes, "one", "two"), call("Bash", command="touch no"), "Denied."))
    kernel.until(lambda: cell.prompts)
    notes.write_text("mine, while it asked")
    cell.answers.append("n")
    kernel.client.input("n")
    assert not re.search("Changed|Beyond", kernel.finish(cell).text)

    kernel.run(model.scene(*edit_file(notes, "mine", "its"), python("items = [1]"), "Done."), answers=["y"])
    kernel.run("%%python\nitems.append(2)")
    assert "nobody can be asked" in kernel.attempt("%undo --yes", allow_stdin=False).error
    cell = kernel.start("%undo --yes")
    kernel.until(lambda: cell.prompts and "items has changed since" in cell.text)
    notes.write_text("mine again")
    kernel.client.input("y")
    assert "nothing was undone" in kernel.finish(cell).error
    assert (notes.read_text(), kernel.value("items")) == ("mine again", "[1, 2]")
    assert "It overwrites later work:\n• notes.txt has changed since" in undo(kernel)
    assert notes.read_text() == "mine, while it asked"


def test_what_cannot_be_taken_back_is_named(start_kernel, model, folder):
    kernel = start_kernel("python3", TURNWISE_ALLOWED_TOOLS="run_python")
    kernel.run("import numpy as np, polars as pl, pathlib, subprocess\nbig, out = np.zeros(2**18), pathlib.Path('.')")
    assert "is now 1" in kernel.run("%config Turnwise.undo_memory_mb = 1").text
    kernel.run("%config Turnwise.undo_disk_mb = 1")
    code = "big += 1\nopen('a' + 'txt', 'w').close()\nsubprocess.run(['sync'])\n"
    code += "pl.DataFrame({'a': [1]}).write_csv(out / 'b.csv')\nimport matplotlib.font_manager"
    turn = kernel.run(
        "%ask --out said "
        + model.scene(python(code), python("!umask"), call("CronCreate", cron="0 0 1 1 *", prompt="Hi"), "Done.")
    )
    assert turn.text.endswith("Beyond %undo: big · 2 shell commands · 2 file writes · tool call CronCreate")
    listed = undo(kernel)
    for named in (
        "inside big, since it is too large",
        "“sync”",
        "“!umask”",
        "atxt",
        "b.csv",
        "CronCreate",
        "but for what",
    ):
        assert named in listed.partition("It cannot take back:")[2]
    assert kernel.value("float(big[0]), 'said' in dir()") == "(1.0, False)"

    kernel.run("%config Turnwise.permission_mode = 'dontAsk'")
    assert "Beyond" not in kernel.run("%ask " + model.scene(call("Bash", command="touch no"), "Refused.")).text


def test_a_model_and_a_resized_array_are_taken_back_and_what_is_too_large_is_said_first(start_kernel, model):
    kernel = start_kernel("python3", TURNWISE_UNDO_MEMORY_MB="1", TURNWISE_UNDO_DISK_MB="3")
    kernel.run(
        "import sqlite3, numpy as np\nfrom sklearn.linear_model import Ridge\nfit = Ridge().fit([[0], [2]], [0, 3])\n"
        "db, spilled, huge = sqlite3.connect(''), np.zeros(2**18), np.zeros(2**20)"
    )
    code = "fit.fit([[0], [2]], [3, 0]); spilled.resize(9); huge.sum(); db.execute('select 1');"
    turn = kernel.run(f"%ask {model.scene(python(code), 'Done.')}", answers=["y"])
    assert "Too large to keep, so %undo cannot take back a change: huge." in turn.text
    assert turn.text.endswith("Changed: fit: changed · spilled: 262144 → 9 items\nCannot be checked: db")
    assert "stays as it is: db" in undo(kernel)
    assert kernel.value("round(fit.coef_[0]), spilled.size") == "(1, 262144)"


def test_a_command_that_only_read_or_never_ran_is_not_beyond_undo(cli, start_kernel, model, env, folder):
    machine.add_hook(Path(env["HOME"]), "! grep -q blocked || exit 2", "PreToolUse")
    settings = json.loads((path := Path(env["HOME"], ".claude/settings.json")).read_text())
    path.write_text(json.dumps(settings | {"permissions": {"deny": ["Bash(touch denied)"]}}))
    kernel = start_kernel(**ALLOWED)
    commands = "ls | wc -l", "touch blocked", "touch denied", "touch made; false"
    steps = *(call("Bash", command=it) for it in commands), call("Bash"), call("mcp__no__such"), python("!pwd")
    scene = model.scene(*steps, "Done.")
    for setup in ("%replay", "%replay --strict"):
        kernel.run(setup)
        kernel.run(scene)
        listed = undo(kernel).partition("It cannot take back:")[2]
        assert re.findall("• (.*?)(?:, from when.*)?$", listed, re.MULTILINE) == [
            "the shell command “touch made; false”"
        ]


def test_a_file_that_a_rust_library_overwrites_is_named(magics, model, folder):
    (folder / "out.csv").write_text("mine")
    magics.run(
        "import polars as pl\ndef save(config={'to': 'out'}):\n    pl.DataFrame().write_csv(config['to'] + '.csv')"
    )
    assert magics.run("%ask " + model.scene(python("save()"), "Saved.")).text.endswith("file write out.csv")


def test_replayed_interrupted_crashed_and_rewound_turns_are_taken_back(start_kernel, model):
    message = model.scene(python("items.append(1)"), "Added.")
    for _ in ("live", "replayed"):
        kernel = start_kernel(**ALLOWED)
        kernel.run("%replay")
        kernel.run("%%python\nitems = []")
        turn = kernel.run(message)
    assert ("replayed" in turn.text, turn.text.endswith("Changed: items: 0 → 1 items")) == (True, True)

    cell = kernel.start(model.scene(python("items.append(2); print('in' + 'side', flush=True)\nwhile True: pass")))
    kernel.until(lambda: "inside" in cell.text)
    kernel.interrupt()
    assert "Changed: items: 1 → 2 items" in kernel.finish(cell).text
    cell = kernel.start(model.scene(python("items.append(3)"), gate := Gate()))
    gate.reached()
    machine.cli_of(kernel.pid).kill()
    assert "Changed: items: 2 → 3 items" in kernel.finish(cell).text
    gate.open()
    rewound = kernel.run(model.scene(python("items.append(4)"), "Added."))
    kernel.run(f"%rewind {rewound.number}")
    for left in ("[1, 2, 3]", "[1, 2]", "[1]", "[]"):
        undo(kernel)
        assert kernel.value("items") == left


def test_a_replayed_turn_keeps_the_caveats_of_the_live_one(start_kernel, model, folder):
    message = model.scene(
        call("Write", file_path=str(folder / "clean.csv"), content="a"),
        call("Edit", file_path=str(folder / "missing.txt"), old_string="a", new_string="b"),
        call("Bash", command="touch marker"),
        call("Bash", command="rm marker"),
        call("propose_cell", code="n = 1"),
        "Tidied.",
    )
    for name in ("live", "replayed"):
        kernel = start_kernel(TURNWISE_ALLOWED_TOOLS="Write,Edit,Bash(touch:*)")
        kernel.run("%replay")
        turn = kernel.run(message, allow_stdin=False)
        assert "not repeat Claude's 1 edited file and 1 shell or tool call." in kernel.run(f"%export {name}.py").text
    assert "replayed" in turn.text
    *listed, last = undo(kernel).partition("It cannot take back:\n")[2].splitlines()
    named = ["the edit to clean.csv", "1 edit to the notebook's cells", "the shell command “touch marker”"]
    assert listed == [f"• {it}, from when the turn was recorded" for it in named]
    assert last.endswith("but for what cannot be taken back.")


def test_the_folder_the_environment_and_the_shared_generators_go_back_too(magics, model, folder):
    (folder / "sub").mkdir()
    draws = "random.random(), np.random.rand()"
    magics.run("import os, random, numpy as np\nseed = lambda: (random.seed(1), np.random.seed(1))\nseed()")
    magics.run(f"first = {draws}\nseed()")
    wandering = model.scene(python(f"os.chdir('sub')\n%env STAGE=test\n{draws}"), "Done.")
    assert "Changed: the working folder · the environment variable STAGE" in magics.run(f"%ask {wandering}").text
    magics.run("%undo --yes")
    assert magics.value("os.getcwd()") == repr(str(folder))
    assert magics.value(f"os.getenv('STAGE'), ({draws}) == first") == "(None, True)"

    magics.run(f"%ask {model.scene(python(draws), 'Done.')}")
    magics.run("mine = np.random.rand()")
    assert "`numpy.random`, since other code has changed it too" in magics.run("%undo --yes").text
    assert magics.value("mine in np.random.rand(2)") == "False"
