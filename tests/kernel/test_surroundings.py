"""The kernel's environment, folder and notebook reach the CLI, and files are attached only as the user means."""

from pathlib import Path

import pytest

from support import layouts, machine
from support.model import Model, call


def test_a_variable_set_after_loading_reaches_the_next_message(cli, kernel, model, folder):
    kernel.run("one")
    kernel.run("%env STAGE=production")
    kernel.run(scene := model.scene(call("Bash", command="printenv STAGE")), answers=["y"])
    assert model.result() == "production"
    with Model() as other:
        kernel.run(f"%env ANTHROPIC_BASE_URL={other.environment()['ANTHROPIC_BASE_URL']}")
        assert "The change to ANTHROPIC_BASE_URL restarted the CLI" in kernel.run("three").text
        assert f"your shell starts again in {folder}" in other.newest()
        kernel.run("%env KMP_INIT_AT_FORK=FALSE")  # as importing scikit-learn does
        kernel.run("four")
        assert other.heard() == ["one", scene, "three", "four"]
    assert kernel.events().count("starting") == 3


def test_a_change_never_ends_background_work_or_sends_with_an_old_key(start_kernel, model):
    kernel = start_kernel(TURNWISE_ALLOWED_TOOLS="Bash")
    kernel.run(model.scene(call("Bash", command="sleep 600", run_in_background=True)))
    (sleep,) = machine.eventually(lambda: machine.running(kernel.pid, "sleep 600"))
    kernel.run("%env STAGE=production")
    assert "The change to STAGE reaches the CLI once background work has ended" in kernel.run("sent").text
    kernel.run("%%python\nimport os; os.environ['ANTHROPIC_API_KEY'] = 'another'")
    error = kernel.attempt("unsent").error
    assert ("ANTHROPIC_API_KEY restarts the CLI" in error, "another" in error) == (True, False)
    assert (model.heard()[-1], machine.is_gone(sleep)) == ("sent", False)
    kernel.run("%stop")
    assert "echo: now" in kernel.run("now").text


def test_a_notebook_path_that_comes_late_is_in_the_system_prompt(start_kernel, model, folder):
    kernel = start_kernel(JPY_SESSION_NAME="")
    kernel.run(f"__vsc_ipynb_file__ = '{folder}/late.ipynb'", silent=True)
    kernel.run("hello")
    assert f"{folder}/late.ipynb" in str(model.prompts[-1].body["system"])


def test_after_cd_a_mention_means_the_file_that_is_here(cli, kernel, model, folder):
    files = {"notes.txt": "OUTER", "only.txt": "ONLY", "raw data/notes.txt": "INNER"}
    layouts.write(folder, files)
    kernel.run("%cd 'raw data'")
    cell = kernel.run(text := "Compare @notes.txt, and @only.txt.")
    assert [word in model.sent() for word in ("INNER", "OUTER", "ONLY")] == [True, False, True]
    assert (text in model.heard(), f"works in {folder}/raw data" in model.newest()) == (True, True)
    assert f"Attached @notes.txt\n{folder}/raw data/notes.txt" in cell.text


def test_after_cd_a_commands_mention_does_too(start_kernel, model, env, folder):
    layouts.write(folder, {"notes.txt": "OUTER", "sub/notes.txt": "INNER"})
    layouts.write(Path(env["HOME"]), {".claude/commands/read.md": "Read $ARGUMENTS"})
    assert "Attached @notes.txt" in start_kernel().run("%cd sub\n%read @notes.txt").text
    assert ("INNER" in model.sent(), "OUTER" in model.sent()) == (True, False)


def test_each_file_is_shown_as_attached_only_if_it_was(cli, start_kernel, model, env, folder):
    layouts.write(
        folder,
        {
            "a b.txt": "SPACED",
            "data/x": "",
            "private.txt": "PRIVATE",
            "big.txt": "line\n" * 10**6,
            "long.csv": ("x" * 35 + "\n") * 6000,
        },
    )
    layouts.write(Path(env["HOME"]), {".claude/settings.json": layouts.permissions(deny=["Read(./private.txt)"])})
    cell = start_kernel().run('%ask /see @"a b.txt" @data @private.txt @big.txt @long.csv @nothing me@example.org')
    lines = [line.split(":")[0] for line in cell.text.partition("echo")[0].splitlines() if "@" in line]
    assert lines == [
        'Attached @"a b.txt"',
        "Attached @data",
        "@private.txt was not attached",
        "@big.txt was not attached",
        "Attached only the start of @long.csv, since it is long",
        "@nothing was not attached",
    ]
    assert ("SPACED" in model.sent(), "PRIVATE" in model.sent()) == (True, False)


def test_a_message_with_a_file_waits_for_a_turn_of_its_own(cli, start_kernel, model, folder):
    layouts.write(folder, {"notes.txt": "FOLDED"})
    kernel = start_kernel(TURNWISE_ALLOWED_TOOLS="Bash")
    first = kernel.run(f"%%ask --bg\n{model.scene(call('Bash', command='until [ -e go ]; do sleep 0.05; done'))}")
    kernel.until(lambda: "Bash" in first.text)
    cell = kernel.run("%%ask --bg\nSee @notes.txt")
    (folder / "go").touch()
    kernel.run("%wait")
    assert ("Attached @notes.txt" in cell.text, "FOLDED" in model.sent()) == (True, True)


@pytest.mark.parametrize("attach", [True, False])
def test_text_from_data_attaches_nothing(cli, kernel, start_session, model, folder, attach):
    def attached():
        assert row in model.heard()
        return "FILETEXT" in model.sent(), "VARIABLETEXT" in model.sent()

    (folder / "notes.txt").write_text("FILETEXT")
    row = "Is @notes.txt or @salary here?"
    kernel.run("%%python\nimport turnwise\nsalary = 'VARIABLE' + 'TEXT'")
    for ask in ("turnwise.ask", "await turnwise.ask_async"):
        kernel.run(f"%%python\n{ask}({row!r}, attach={attach})")
        assert attached() == (attach, attach)
        kernel.run("%clear")
    start_session(cli=cli).ask(row, attach=attach)
    assert attached() == (attach, False)


def test_a_mention_does_not_follow_claudes_own_cd(cli, kernel, model, folder):
    layouts.write(folder, {"notes.txt": "OUTER", "sub/notes.txt": "INNER", "sub/other.txt": "OTHER"})
    kernel.run(model.scene(call("Bash", command="cd sub")), answers=["y"])
    assert "Attached @notes.txt" in kernel.run("See @notes.txt and @other.txt").text
    assert [word in model.sent() for word in ("OUTER", "INNER", "OTHER")] == [True, False, False]
