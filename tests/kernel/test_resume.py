"""Resume and rewind, judged by exactly which earlier messages the model received."""

import contextlib
import fcntl
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import machine
from support.model import Gate, call
from turnwise._cli import binary
from turnwise._record.stored.journal import Journal
from turnwise._storage import make_room


def ids(kernel):
    return re.findall(r"turnwise cli --resume (\S+)", kernel.run("%conversations").text)


def in_a_terminal(cli, folder, *arguments):
    subprocess.run([cli or binary.find(), "-p", *arguments], cwd=folder, stdin=subprocess.DEVNULL, check=True)


def test_resume_goes_on_from_the_last_finished_turn_even_after_a_kill(cli, start_kernel, model):
    first = start_kernel()
    for text in ("cleared", "%clear", "one", "two"):
        first.run(text)
    first.start(model.scene(gate := Gate()))
    gate.reached()
    machine.cli_of(first.pid).kill()
    first.close()
    second = start_kernel()
    assert "%resume continues the last one, “one”" in second.run("fresh").text
    assert model.heard() == ["fresh"]
    second.run("%resume")
    second.run("three")
    assert model.heard() == ["one", "two", "three"]
    assert "variables from earlier turns are gone" in model.newest()


def test_resume_never_brings_back_what_was_cleared(start_kernel):
    first = start_kernel()
    first.run("secret")
    first.run("%clear")
    second = start_kernel()
    assert "nothing to resume" in second.attempt("%resume").error


def test_conversations_are_listed_and_go_on_in_a_terminal_and_back(cli, start_kernel, model, folder):
    kernel = start_kernel()
    for text in ("about cats", "more", "%clear", "about dogs"):
        kernel.run(text)
    assert re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d +\$0\.\d\d +about cats", kernel.run("%conversations").text)
    _dogs, cats = ids(kernel)
    in_a_terminal(cli, folder, "--resume", cats, "from a terminal")
    kernel.run(f"%resume {cats[:8].upper()}")
    kernel.run("back")
    assert model.heard() == ["about cats", "more", "from a terminal", "back"]
    assert len(ids(kernel)) == 2


def test_replaying_the_start_of_a_conversation_does_not_hide_its_end(run_all, model):
    listed = ids(run_all("one", "two", "three")[0])
    kernel = run_all("one")[0]
    assert ids(kernel) == listed != []
    kernel.run("%rewind off")
    kernel.run(f"%resume {listed[0]}")
    kernel.run("four")
    assert model.heard() == ["one", "two", "three", "four"]


def test_a_conversation_begun_in_a_terminal_can_be_resumed(cli, kernel, model, env):
    id = "0c0ffee0-0000-4000-8000-000000000000"
    in_a_terminal(cli, env["HOME"], "--session-id", id, "begun elsewhere")
    kernel.run(f"%resume {id}")
    kernel.run("here")
    assert model.heard() == ["begun elsewhere", "here"]


def test_an_unknown_or_expired_id_leaves_the_conversation_as_it_was(kernel, model, env):
    for text in ("old", "%clear", "current"):
        kernel.run(text)
    old = ids(kernel)[1]
    next(Path(env["HOME"]).glob(f".claude/projects/*/{old}.jsonl")).unlink()
    assert "expired" in kernel.attempt(f"%resume {old}").error
    assert "no conversation" in kernel.attempt("%resume ../*").error
    kernel.run("still")
    assert model.heard() == ["current", "still"]


def test_the_notebook_is_found_from_vs_code_or_a_setting(start_kernel, folder):
    start_kernel().run("hello")
    unnamed = start_kernel(JPY_SESSION_NAME="")
    assert "does not say which notebook" in unnamed.attempt("%resume").error
    unnamed.run(f"__vsc_ipynb_file__ = '{folder}/work.ipynb'", silent=True)
    assert "Resumed “hello”" in unnamed.run("%resume").text
    assert "Resumed “hello”" in start_kernel(JPY_SESSION_NAME="", TURNWISE_NOTEBOOK="work.ipynb").run("%resume").text


def test_two_kernels_on_one_notebook_keep_their_own_conversations(start_kernel):
    kernels = [start_kernel(), start_kernel()]
    for cells in [[kernel.start(f"kernel {index}") for index, kernel in enumerate(kernels)] for _ in range(5)]:
        assert all(kernel.finish(cell).ok for kernel, cell in zip(kernels, cells, strict=True))
    assert len(ids(kernels[0])) == 2


def test_a_disk_that_cannot_be_written_gives_a_warning(start_kernel, model, folder):
    (folder / "a file").touch()
    kernel = start_kernel(JUPYTER_DATA_DIR=str(folder / "a file"))
    assert "cannot be saved" in kernel.run("one").text
    assert "cannot be saved" not in kernel.run("two").text
    assert model.heard() == ["one", "two"]


@pytest.mark.parametrize("version", [1])
def test_a_stored_journal_still_opens(env, folder, version):
    journal = Journal(folder / "work.ipynb")
    make_room(journal.path)
    shutil.copy(Path(__file__).parents[1] / f"fixtures/conversations-{version}.jsonl", journal.path)
    assert [(it.title, it.message, it.cost) for it in journal.conversations()] == [("Über", "m3", 1), ("Hi", "m2", 0.5)]
    assert journal.read()[2] is None


def test_rewind_works_across_compact_and_clear(cli, kernel, model):
    numbers = {text: kernel.run(text).number for text in ("one", "two", "%compact", "three", "%clear", "four")}
    for before, heard in [("%clear", ["three"]), ("%compact", ["one", "two"]), ("two", ["one"]), ("one", [])]:
        said = kernel.run(f"%rewind {numbers[before]}").text
        kernel.run("probe")
        assert [text for text in model.heard() if not text.startswith("This session")] == [*heard, "probe"]
        assert ("A summary." in model.sent()) == (before == "%clear")
    assert "2 turns went. Files and variables were not rolled back" in said
    assert "no cell [99]" in kernel.attempt("%rewind 99").error


def test_the_abandoned_branch_stays_resumable(kernel, model):
    for text in ("one", "abandoned", "%rewind [2]", "other"):
        kernel.run(text)
    assert re.findall(r"current|last: \w+", kernel.run("%conversations").text) == [
        "current",
        "last: other",
        "last: abandoned",
    ]
    kernel.run(f"%resume {ids(kernel)[1]}")
    kernel.run("back")
    assert model.heard() == ["one", "abandoned", "back"]


def test_rewind_auto_replaces_a_cells_turn_and_those_after_it(kernel, model):
    kernel.run("one", cell_id="a")
    kernel.run("chat", cell_id="a")
    assert model.heard() == ["one", "chat"]
    kernel.run("%rewind auto")
    kernel.run("two", cell_id="b")
    kernel.run("three", cell_id="c")
    assert "2 turns went" in kernel.run("two, edited", cell_id="b").text
    assert "went" not in kernel.run("three", cell_id="c").text
    assert model.heard() == ["one", "chat", "two, edited", "three"]


def test_rewind_auto_leaves_out_a_turn_below_whatever_the_order(kernel, model):
    kernel.run("%rewind auto")
    for id, text in [("a", "one"), ("b", "two"), ("c", "three"), ("a", "one!"), ("c", "three"), ("b", "two!")]:
        kernel.run(text, cell_id=id)
    assert model.heard() == ["one!", "two!"]


def test_every_new_try_of_a_message_carries_the_python_that_the_first_did(kernel, model):
    kernel.run("%rewind auto")
    kernel.run("%%python\nlimit = 7")
    for text in ("first try", "second try", "third try"):
        kernel.run(text, cell_id="a")
        assert (model.heard(), "limit = 7" in model.newest()) == ([text], True)


def test_rewind_auto_goes_back_among_resumed_turns(cli, start_kernel, model):
    first = start_kernel()
    for id, text in [("a", "one"), ("b", "two"), ("c", "three")]:
        first.run(text, cell_id=id)
    second = start_kernel()
    second.run("%rewind auto\n%resume")
    second.run("two!", cell_id="b")
    assert (model.heard(), "variables from earlier turns are gone" in model.newest()) == (["one", "two!"], True)
    second.run("one!", cell_id="a")
    assert model.heard() == ["one!"]


def test_rewind_auto_goes_back_behind_a_resumed_compaction(cli, start_kernel, model):
    first = start_kernel()
    for id, text in [("a", "one"), ("b", "two"), ("c", "%compact"), ("d", "three")]:
        first.run(text, cell_id=id)
    second = start_kernel()
    second.run("%rewind auto\n%resume")
    second.run("two!", cell_id="b")
    assert model.heard() == ["one", "two!"]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_message_cell_that_was_made_into_python_loses_its_turn(start_kernel, model, restarts):
    kernel = start_kernel()
    for id, text in [("a", "one"), ("b", "two")]:
        kernel.run(text, cell_id=id)
    if restarts:
        (kernel := start_kernel()).run("%resume")
    kernel.run("%rewind auto")
    kernel.run("%%python\nimport turnwise", cell_id="b")
    kernel.run("%%python\nturnwise.ask('three')", cell_id="c")
    kernel.run("four", cell_id="d")
    assert model.heard() == ["one", "three", "four"]


def test_resume_leaves_out_a_turn_that_a_restart_cut_short(cli, start_kernel, model):
    first = start_kernel()
    first.run("one")
    cut_short = first.start(model.scene(gate := Gate()))
    first.until(lambda: "begun" in cut_short.text)
    first.interrupt()  # as Jupyter does before a restart
    first.finish(cut_short)
    first.manager.shutdown_kernel()
    gate.open()
    second = start_kernel()
    for argument in ("", ids(second)[0]):
        second.run(f"%resume {argument}")
        second.run("two")
        assert (model.heard(), "begun" in model.sent()) == (["one", "two"], False)


def test_rewind_asks_before_ending_background_work(start_kernel, model):
    kernel = start_kernel(TURNWISE_ALLOWED_TOOLS="Bash")
    kernel.run(model.scene(call("Bash", command="sleep 600", run_in_background=True)))
    (sleep,) = machine.eventually(lambda: machine.running(kernel.pid, "sleep 600"))
    assert "nothing was changed" in kernel.attempt("%rewind 1", answers=["n"]).error
    assert "nothing was changed" in kernel.attempt("%rewind 1", allow_stdin=False).error
    assert not machine.is_gone(sleep)
    kernel.run("%rewind 1", answers=["y"])
    machine.eventually(lambda: machine.is_gone(sleep))


def test_a_journal_that_another_kernel_has_locked_holds_up_no_turn(kernel, env, folder):
    kernel.run("one")
    assert len(ids(kernel)) == 1
    with Journal(folder / "work.ipynb").path.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # as every release takes it
        for text in ("two", "%clear", "three"):
            kernel.run(text)
        assert len(Journal(folder / "work.ipynb").read()) == 1
    assert len(ids(kernel)) == 2


@contextlib.contextmanager
def full_disk(env):
    (transcript,) = Path(env["HOME"]).glob(".claude/projects/*/*.jsonl")
    kept = transcript.rename(transcript.with_suffix(".kept"))
    transcript.symlink_to("/dev/full")
    yield
    kept.replace(transcript)


def test_a_turn_that_the_cli_could_not_save_is_not_forgotten(cli, kernel, model, env, start_kernel):
    kernel.run("one")
    with full_disk(env):
        kernel.run("unsaved")
    kernel.run("three")
    resumed = start_kernel()
    assert "did not save all of this conversation" in resumed.run("%resume").text
    resumed.run("elsewhere")
    assert model.heard() == ["one", "elsewhere"]

    kernel.run("%config Turnwise.effort = 'low'")
    assert "goes on from their text" in kernel.run("four").text
    assert model.heard() == ["one", "four"]
    assert re.findall("<user>(.*?)</user>", model.newest()) == ["unsaved", "three"]


def restart_after_an_unsaved_turn(kernel, env):
    for text in ("one", "two"):
        kernel.run(text)
    with full_disk(env):
        kernel.run("unsaved")
    kernel.run("%config Turnwise.effort = 'low'")


def test_its_text_outlives_a_message_that_a_hook_blocks_and_is_sent_once(cli, start_kernel, env, model):
    machine.add_hook(Path(env["HOME"]), "if grep -q forbidden; then exit 2; fi", "UserPromptSubmit")
    restart_after_an_unsaved_turn(kernel := start_kernel(), env)
    assert not kernel.attempt("forbidden").ok
    for text in ("next", "last"):
        kernel.run(text)
        assert model.sent().count("<user>unsaved</user>") == 1


def test_its_text_outlives_a_message_that_is_stopped_unread(cli, kernel, env, model):
    restart_after_an_unsaved_turn(kernel, env)
    kernel.run("%context")
    (process := machine.cli_of(kernel.pid)).suspend()
    cell = kernel.start("oops")
    machine.eventually(lambda: machine.unread_input(process))
    kernel.interrupt()
    kernel.until_status("stopping")
    process.resume()
    kernel.finish(cell)
    kernel.run("next")
    assert "<user>unsaved</user>" in model.sent()


@pytest.mark.parametrize(("command", "warns"), [("%compact", False), ("%init", True)])
def test_its_text_outlives_a_command_and_a_restart(kernel, env, model, command, warns):
    restart_after_an_unsaved_turn(kernel, env)
    assert ("Claude did this without some earlier turns" in kernel.run(command).text) == warns
    kernel.run("%config Turnwise.effort = 'high'")
    kernel.run("next")
    assert "<user>unsaved</user>" in model.sent()


@pytest.mark.parametrize("message", ["Clean @rows", "Read @notes.txt"])
def test_a_resumed_message_keeps_its_words_whatever_it_mentions(cli, start_kernel, folder, message):
    (folder / "notes.txt").write_text("notes")
    first = start_kernel()
    for text in ("%%python\nrows = [1]", message, "and then"):
        first.run(text)
    first.manager.shutdown_kernel()
    second = start_kernel()
    for text in ("%resume", "later"):
        second.run(text)
    assert f"{message}  (current)" in second.run("%conversations").text
