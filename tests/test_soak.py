"""Random messages, commands, background tasks, interrupts and kills through a real kernel, judged by the model.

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
from support.model import call, users_own
from turnwise._offline.server import Answer

ACTIONS = {"say": 30, "background": 24, "clear": 10, "burst": 8, "cost": 4, "task": 6, "tool": 8, "stop": 6, "kill": 2}


class Judge:
    """The model's side. A message's era is the number of clears that had been confirmed when it was submitted."""

    def __init__(self):
        self.faults = []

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
        newest = marks[-1][0] if marks else "none"
        wish = users_own(prompt.texts)[-1].split()[-1] if users_own(prompt.texts) else ""
        if wish in ("task", "tool"):
            return call("Bash", command="sleep 0.05", run_in_background=wish == "task")
        return Answer(self.slowly(f"for-{newest}."))

    def slowly(self, text):
        yield "Answer "
        time.sleep(0.02)  # long enough for the next step to land inside the turn
        yield text


def test_nothing_is_lost_misread_or_misplaced(cli, start_kernel, model, request):
    steps, chance, judge = request.config.getoption("--soak"), random.Random(20261), Judge()
    model.prompts, model.fallback = collections.deque(maxlen=1), judge
    kernel, era, cells, done = start_kernel(TURNWISE_ALLOWED_TOOLS="Bash"), 0, {}, collections.Counter()
    for number in range(steps):
        (action,) = chance.choices(list(ACTIONS), list(ACTIONS.values()))
        done[action] += 1
        note = f"note-{number}-era-{era} {action}"
        if action in ("say", "task"):
            cells[number] = kernel.attempt(note)
        elif action in ("background", "tool"):
            cells[number] = kernel.run(f"%%ask --bg\n{note}")
        elif action == "cost":
            kernel.attempt("%cost")
        elif action in ("clear", "burst"):
            cell = kernel.attempt("%clear" if action == "clear" else f"%clear\n%clear\nnote-{number}-era-{era + 1} say")
            era += "Cleared" in cell.text
            assert cell.ok or "The CLI was ended" in cell.error
            if action == "burst":
                cells[number] = cell
        else:
            cells[number] = cell = kernel.start(note)
            kernel.until(lambda cell=cell: any(it["msg_type"] == "execute_input" for it in cell.messages))
            time.sleep(0.01 + chance.random() * 0.04)
            for process in machine.running(kernel.pid, str(cli or machine.binary.find())) if action == "kill" else ():
                with contextlib.suppress(psutil.Error):
                    process.kill()
            if action == "stop":
                kernel.interrupt()
            kernel.finish(cell)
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
