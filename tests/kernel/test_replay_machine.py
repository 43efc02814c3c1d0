"""A seeded user makes a notebook messily. A model of what each answer rested on judges every replay."""

import itertools
import json
import random
import re
from collections import defaultdict
from dataclasses import dataclass

import nbformat
import pytest

from support.model import python, users_own
from turnwise._offline.server import Answer

LOAD = "data = open('data').read()"
QUESTIONS = ("About", "See @data", "Compute")


@dataclass
class Given:
    """What the model had in front of it when it gave one answer."""

    source: str
    data: str | None
    values: dict  # by Python cell
    history: dict  # answers, by cell


class User:
    def __init__(self, start_kernel, model, folder, seed):
        self.start_kernel, self.model, self.folder, self.random = start_kernel, model, folder, random.Random(seed)
        self.numbers, self.cells, self.shown, self.outputs, self.given = itertools.count(), {}, {}, {}, {}
        self.kernel, self.running, self.replays = None, None, 0
        self.shown_in = defaultdict(list)  # the cells, by answer. The same words after the same turns can share one
        model.fallback = self.answer
        self.change_data()
        self.restart()

    # The model's side

    def answer(self, prompt):
        source = self.cells[self.running]
        if "Compute" in source and users_own(prompt.texts):
            return python("print(open('data').read())")
        earlier = re.findall(r"answer-\d+\b", json.dumps(prompt.body["messages"]))
        history = {self.shown_in[it][-1]: it for it in earlier}
        given = Given(source, self.data_for(source), dict(self.values), history)
        self.given[answer := f"answer-{next(self.numbers)}"] = given
        return Answer([answer])

    def data_for(self, source):
        return self.loaded if "@data" in source else self.data if "Compute" in source else None

    # What a user does

    def restart(self, is_batch_run=False):
        if self.kernel:
            self.kernel.close()
        self.kernel = self.start_kernel("python3", TURNWISE_ALLOWED_TOOLS="run_python")
        self.kernel.is_batch_run = is_batch_run
        self.begin()

    def begin(self):
        self.values = {}
        self.kernel.run("%replay", cell_id="replay")
        self.load()

    def load(self):
        self.kernel.run(LOAD, cell_id="load")
        self.loaded = self.data

    def change_data(self):
        self.data = "0" * 3000 + str(self.random.randrange(3))  # past what is described
        (self.folder / "data").write_text(self.data)

    def insert(self):
        id, cells = f"c{next(self.numbers)}", list(self.cells.items())
        cells.insert(self.random.randint(0, len(cells)), (id, self.random.choice(["%ask", "%ask", ""])))
        self.cells = dict(cells)
        self.edit(id)

    def edit(self, id=None):
        if id := id or self.any_cell():
            version, is_message = self.random.randrange(2), self.cells[id].startswith("%ask")
            message = self.random.choice(["Go on", *(f"{question} {id}.{version}" for question in QUESTIONS)])
            self.cells[id] = f"%ask {message}" if is_message else f"v_{id} = {version}"
            if self.random.random() < 0.8:
                self.run(id)

    def delete(self):
        self.cells.pop(self.any_cell(), None)

    def run(self, id=None):
        if not (id := id or self.any_cell()):
            return
        self.running, source, before = id, self.cells[id], len(self.model.prompts)
        cell = self.kernel.run(source, cell_id=id)
        if not source.startswith("%ask"):
            self.values[id] = source
            return
        self.shown[id] = re.findall(r"^answer-\d+$", cell.text, re.MULTILINE)[-1]
        self.shown_in[self.shown[id]].append(id)
        self.outputs[id] = [nbformat.v4.output_from_msg(it) for it in cell.messages if it["msg_type"] == "display_data"]
        if len(self.model.prompts) == before:
            given, self.replays = self.given[self.shown[id]], self.replays + 1
            assert (given.source, given.data) == (source, self.data_for(source))
            assert all(given.values.get(it, value) == value for it, value in self.values.items())

    def any_cell(self):
        return self.random.choice(list(self.cells)) if self.cells else None

    def bring_up_to_date(self):
        self.load()
        for id, source in self.cells.items():
            if not (self.is_current(id) if source.startswith("%ask") else self.values.get(id) == source):
                self.run(id)

    def save(self):
        new = nbformat.v4.new_code_cell
        cells = [new(source, id=id, outputs=self.outputs.get(id, [])) for id, source in self.cells.items()]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), self.folder / "work.ipynb")

    def run_all(self):
        """Returns whether the notebook was current, and so had to replay whole."""
        self.save()
        messages = [id for id, source in self.cells.items() if source.startswith("%ask")]
        was_current, saved, before = all(map(self.is_current, messages)), dict(self.shown), len(self.model.prompts)
        was_current = was_current and not any(map(self.rests_on_a_shared_answer, messages))
        self.random.choice([self.begin, self.begin, self.restart, lambda: self.restart(is_batch_run=True)])()
        for id in self.cells:
            self.run(id)
        assert all(map(self.is_current, messages))
        if was_current:
            assert (len(self.model.prompts), self.shown) == (before, saved)
        if self.kernel.is_batch_run:
            self.restart()
        return was_current and bool(messages)

    def rests_on_a_shared_answer(self, id):
        answers = self.shown[id], *self.given[self.shown[id]].history.values()
        return any(len(set(self.shown_in[it])) > 1 for it in answers)

    def is_current(self, id):
        """Whether the answer that a cell shows rests on nothing that is otherwise in the notebook."""
        if (given := self.given.get(self.shown.get(id))) is None or given.source != self.cells[id]:
            return False
        above = list(itertools.takewhile(id.__ne__, self.cells))
        attached = [self.given[it].data for it in given.history.values() if "@data" in self.given[it].source]
        return (
            {given.data, *attached} <= {None, self.data}
            and all(given.values.get(it, self.cells[it]) == self.cells[it] for it in above)
            and all(given.history[it] == self.shown.get(it) for it in above if it in given.history)
        )


@pytest.mark.parametrize("seed", [2, 5])
def test_no_stale_answer_is_replayed_and_a_current_notebook_makes_no_call(start_kernel, model, folder, request, seed):
    user, whole_replays = User(start_kernel, model, folder, seed), 0
    actions = {user.edit: 4, user.run: 5, user.delete: 2, user.change_data: 1, user.load: 1, user.restart: 0.5}
    for _ in range(request.config.getoption("--soak") // 30):
        while len(user.cells) < 5:
            user.insert()
        for action in user.random.choices(list(actions), list(actions.values()), k=5):
            action()
        if user.random.random() < 0.7:
            user.bring_up_to_date()
        whole_replays += user.run_all()
    assert whole_replays and user.replays
