"""However the kernel ends or is abused, nothing is left behind."""

import psutil
import pytest

from support import machine
from support.model import call

STUBBORN = "(setsid sh -c 'trap \"\" TERM; while :; do sleep 601; done' &); python -c 'import time; time.sleep(600)'"


@pytest.mark.parametrize("ending", ["shutdown", "restart", "SIGKILL", "SIGKILL after a fork", "unload"])
def test_no_cli_or_child_outlives_the_kernel(cli, start_kernel, model, ending):
    kernel = start_kernel(TURNWISE_ALLOWED_TOOLS="Bash")
    kernel.run(f"%%ask --bg\n{model.scene(call('Bash', command=STUBBORN))}")
    machine.eventually(lambda: len(machine.running(kernel.pid, "python -c", "sleep 601")) == 2)
    family = machine.descendants(kernel.pid)
    if ending == "shutdown":
        kernel.manager.shutdown_kernel()
    elif ending == "restart":
        kernel.manager.restart_kernel()
    elif ending == "unload":
        kernel.run("%unload_ext turnwise")
    else:
        if "fork" in ending:
            kernel.run("%%python\nimport os, time\nif not os.fork():\n    time.sleep(30)\n    os._exit(0)")
        psutil.Process(kernel.pid).kill()
    machine.eventually(lambda: all(map(machine.is_gone, family)))
    assert len(model.prompts) == 1


def test_a_cli_that_is_killed_takes_its_children_along(start_kernel, model):
    kernel = start_kernel(TURNWISE_ALLOWED_TOOLS="Bash")
    kernel.start(model.scene(call("Bash", command=STUBBORN)))
    machine.eventually(lambda: len(machine.running(kernel.pid, "python -c", "sleep 601")) == 2)
    family = machine.descendants(kernel.pid)
    machine.cli_of(kernel.pid).kill()
    machine.eventually(lambda: all(map(machine.is_gone, family)))


def test_reloading_leaks_no_thread_descriptor_widget_or_hook(magics):
    def census():
        magics.run("%unload_ext turnwise")
        machine.eventually(lambda: magics.value("[t for t in threading.enumerate() if 'turnwise' in t.name]") == "[]")
        hooks = magics.value(
            "len(ip.input_transformers_cleanup), len(ip.events.callbacks['post_run_cell']), "
            "len(ip.prefilter_manager.checkers), sorted(ip.magics_manager.magics['line'])"
        )
        descriptors = magics.value("len(psutil.Process().open_files()), open_pipes()")
        return hooks, descriptors, machine.descendants(magics.pid), dict(magics.widgets)

    # Sockets are left out: ipykernel opens one for each thread that sends, and closes it in its own time.
    magics.run(
        "import glob, pathlib, psutil, threading\nip = get_ipython()\n"
        "def open_pipes(): return sum(pathlib.Path(fd).is_fifo() for fd in glob.glob('/dev/fd/*'))"
    )
    magics.run("%ask one")
    first = census()
    for _ in range(3):
        magics.run("%reload_ext turnwise")
        assert "echo: again" in magics.run("%ask again").text
    assert census() == first
    assert first[2:] == ([], {})
    assert "'ask'" not in first[0]


def test_the_conversation_survives_reset_chdir_and_multiprocessing(magics, model, folder):
    (folder / "elsewhere").mkdir()
    magics.run("%ask one")
    magics.run("%reset -f")
    magics.run("import os, multiprocessing, turnwise\nos.chdir('elsewhere')")
    magics.run("with multiprocessing.get_context('fork').Pool(2) as pool:\n    pool.map(abs, [1, 2])")
    forked = magics.attempt(
        "with multiprocessing.get_context('fork').Pool(1) as pool:\n    pool.map(turnwise.ask, 'a')"
    )
    assert "forked process" in forked.error
    magics.run("%config Turnwise.effort = 'low'")
    magics.run(f"%ask {(scene := model.scene(call('Bash', command='pwd')))}")
    assert (model.heard(), model.result().strip()) == (["one", scene], str(folder))


def test_it_works_from_inside_another_agents_shell(cli, start_kernel, model):
    kernel = start_kernel(CLAUDECODE="1", CLAUDE_CODE_CHILD_SESSION="1", CLAUDE_CODE_SESSION_ID="theirs")
    kernel.run("one")
    kernel.run("%config Turnwise.effort = 'low'")
    kernel.run("two")
    assert model.heard() == ["one", "two"]
    assert "theirs" not in machine.cli_of(kernel.pid).environ().values()
