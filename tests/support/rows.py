"""The scripted model's side of `ask_each`."""

import os
import re
import threading

from support import machine
from turnwise._cli import binary
from turnwise._offline.server import Answer
from turnwise._rows.worker import Response, Verdict


class Rows:
    """Answers a row in capitals, unless `answer(row, attempt)` gives a text or an `Answer`. It notes each request."""

    def __init__(self, model):
        self.asked, self.prompts = [], []
        self.answer = lambda row, attempt: None
        self._lock, self.other = threading.Lock(), model.script
        model.script = self

    def __call__(self, prompt):
        if (row := row_in(prompt)) is None:
            return self.other(prompt)
        with self._lock:
            self.asked.append(row)
            self.prompts.append(prompt)
            attempt = self.asked.count(row)
        answer = self.answer(row, attempt)
        answer = answer(prompt) if callable(answer) else row.upper() if answer is None else answer
        return Answer([answer]) if isinstance(answer, str) else answer

    def take(self):
        """The rows that were asked since the last call, sorted."""
        asked, self.asked = self.asked, []
        return sorted(asked)


def row_in(prompt):
    found = re.search(r"(?s)^<row>\n(.*)\n</row>", "\n".join(prompt.texts), re.MULTILINE)
    return found and found[1]


def workers(pid=None):
    clis = machine.running(pid or os.getpid(), str(binary.find()), str(machine.OLDEST_CLI))
    return [cli for cli in clis if "--safe-mode" in _arguments(cli)]


def _arguments(process):
    try:
        return process.cmdline()
    except machine.psutil.Error:
        return []


class Backend:
    """Stands in for the workers, and answers at once."""

    largest_batch = 1

    def __init__(self):
        self.asked, self.respond = [], lambda text: (Verdict.ANSWERED, text)

    def send(self, batch, on_done, on_throttled):
        self.asked.append(text := batch[0].text.removeprefix("<row>\n").partition("\n</row>")[0])
        on_done([Response(batch[0].row, *self.respond(text), cost=0.01, model="a-model")])

    def close(self):
        pass
