"""Random messages, commands, tasks, interrupts, kills, settings, undos and rewinds, judged by the model.

Every message has a number, and every answer names the messages that it is for. `./dev soak` takes many more steps.
"""

import collections
import contextlib
import json
import random
import re
import time

import psutil

from support import machine
from support.model import call, python, users_own
from turnwise._offline.server import Answer

ACTIONS = {"say": 30, "background": 24, "clear": 10, "burst": 8, "cost": 4, "task": 6, "tool": 8, "stop": 6, "kill": 2}
ACTIONS |= {"python": 8, "undo": 7, "rewind": 3, "setting": 4}


class Judge:
    """The model's side. A message's era is the number of clears that stood when it was submitted."""

    def __init__(self):
        self.faults = []
        self.answered, self.gone = {}, set()  # the eras of messages that it must remember, and those that it must not
        self.settings = {}  # by message: the model, and words of the system prompt

    def __call__(self, prompt):
        texts = users_own([*prompt.earlier, *prompt.texts])
        if any(re.search(r"^/(clear|cost)", text, re.MULTILINE) for text in texts):
            self.faults.append(("a command was read as text", texts[-3:]))
        marks = re.findall(r"note-(\d+)-era-(\d+)", json.dumps(prompt.body["messages"]))
        numbers = [int(number) for number in re.findall(r"note-(\d+)-era", " ".join(texts))]
        if numbers != sorted(set(numbers)):
            self.faults.append(("a message was repeated or overtaken", numbers))
        if len(eras := {era for _, era in marks}) > 1:
            self.faults.append(("a clear was lost", eras))
        known = {int(number) for number, _ in marks}
        if known & self.gone:
            self.faults.append(("a message outlived its undo or rewind", known & self.gone))
        if lost := {it for it, era in self.answered.copy().items() if str(era) in eras} - known - self.gone:
            self.faults.append(("a message was forgotten", lost))
        newest = marks[-1][0] if marks else "none"
        if marks and users_own(prompt.texts):
            model, words = self.settings[int(newest)]
            if model not in prompt.body["model"] or words not in json.dumps(prompt.body["system"]):
                self.faults.append(("a setting was lost or overtaken", newest))
        wish = users_own(prompt.texts)[-1].split()[-1] if users_own(prompt.texts) else ""
        if wish in ("task", "tool"):
            return call("Bash", command="sleep 0.05", run_in_background=wish == "task")
        if wish == "python":
            return python(f"log.append({newest})")
        return Answer(self.slowly(f"for-{newest}."))

    def slowly(self, text):
        yield "Answer "
        time.sleep(0.02)  # long enough for the next step to land inside the turn
        yield text


class User:
    """The kernel's side. `step` is the number of the action under way."""

    def __init__(self, kernel, judge, cli):
        self.kernel, self.judge, self.cli, self.chance = kernel, judge, cli, random.Random(20261)
        self.step, self.era, self.cells, self.done = 0, 0, {}, collections.Counter()
        self.settings = {"model": "", "append_system_prompt": ""}
        self.points = []  # to rewind to: a step, its cell's number, and the era before it

    def act(self):
        (action,) = self.chance.choices(list(ACTIONS), list(ACTIONS.values()))
        self.step += 1
        self.done[action] += 1
        self.judge.settings[self.step] = tuple(self.settings.values())
        note = f"note-{self.step}-era-{self.era} {action}"
        match action:
            case "say" | "task" | "python":
                self.cells[self.step] = cell = self.kernel.attempt(note)
                self.points.append((self.step, cell.number, self.era))
                if cell.ok and f"for-{self.step}." in cell.text:
                    self.judge.answered[self.step] = self.era
            case "background" | "tool":
                self.cells[self.step] = self.kernel.run(f"%%ask --bg\n{note}")
            case "cost":
                self.kernel.attempt("%cost")
            case "clear":
                self.clear("%clear")
            case "burst":
                self.cells[self.step] = self.clear(f"%clear\n%clear\nnote-{self.step}-era-{self.era + 2} say")
            case "stop" | "kill":
                self.cut_short(note, kill=action == "kill")
            case _:
                getattr(self, action)()

    def clear(self, text):
        cell = self.kernel.attempt(text)
        self.era += cell.text.count("Cleared")
        assert cell.ok or "The CLI was ended" in cell.error
        return cell

    def cut_short(self, note, kill):
        self.cells[self.step] = cell = self.kernel.start(note)
        self.kernel.until(lambda: any(it["msg_type"] == "execute_input" for it in cell.messages))
        time.sleep(0.01 + self.chance.random() * 0.04)
        for process in machine.running(self.kernel.pid, str(self.cli or machine.binary.find())) if kill else ():
            with contextlib.suppress(psutil.Error):
                process.kill()
        if not kill:
            self.kernel.interrupt()
        self.kernel.finish(cell)

    def setting(self):
        name, value = self.chance.choice(
            [("model", "sonnet"), ("model", "opus"), ("append_system_prompt", f"setting-{self.step}.")]
        )
        cell = self.kernel.attempt(f"%config Turnwise.{name} = {value!r}")
        assert cell.ok or re.search("background|The CLI was ended", cell.error)
        self.settings |= {name: value} if cell.ok else {}

    def undo(self):
        before = json.loads(self.kernel.value("log"))
        cell = self.kernel.attempt("%undo --yes", answers=["y"])
        assert cell.ok or re.search("nothing to undo|Another turn finished first", cell.error)  # a task's report
        title = cell.text.partition("Undid")[2]
        undone = {int(number) for number in re.findall(r"note-(\d+)", title)}
        assert json.loads(self.kernel.value("log")) == [it for it in before if it not in undone], cell.text
        self.judge.gone |= undone
        self.era -= title.count("/clear")
        self.points.clear()
        self.done["undone"] += cell.ok

    def rewind(self):
        if self.points:
            step, number, self.era = self.chance.choice(self.points[-3:])
            self.kernel.run(f"%rewind {number}", answers=["y"])
            self.judge.gone |= set(range(step, self.step))
            self.points.clear()


def test_nothing_is_lost_misread_or_misplaced(cli, start_kernel, model, request):
    steps, judge = request.config.getoption("--soak"), Judge()
    model.prompts, model.fallback = collections.deque(maxlen=1), judge
    user = User(kernel := start_kernel(TURNWISE_ALLOWED_TOOLS="Bash,run_python"), judge, cli)
    cells, done = user.cells, user.done
    kernel.run("%%python\nlog = []")
    for number in range(steps):
        user.act()
        for cell in cells.values() if number % 100 == 0 else ():
            cell.messages.clear()
    kernel.run("%wait")

    assert judge.faults == []
    endings = collections.Counter()
    for number, cell in cells.items():
        own = cell.text.partition("started this turn itself")[0]
        assert set(re.findall(r"for-(\d+)\.", own)) <= {str(number)}, cell.text
        ending = re.search(r"for-\d+\.|joined this turn|Interrupted|The CLI was ended|Withdrawn", cell.text)
        assert ending, (number, cell.text)
        assert "turnwise/_" not in cell.text
        endings["answered" if ending[0].startswith("for-") else ending[0]] += 1
    print(f"\n{steps} steps on {cli or 'the bundled CLI'}: {dict(done)}\nmessages ended as {dict(endings)}")
    assert endings["answered"] > len(cells) / 2
    assert done["undone"] > done["undo"] / 2
