"""`ask_each` through an executor: the standard library's, and a real Dask cluster on loopback."""

import json
import multiprocessing
import os
import pickle
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import distributed
import polars  # noqa: F401 (its handler of SIGINT restarts a wait)
import psutil
import pydantic
import pytest

import turnwise
from support import machine
from support.model import Gate
from support.rows import workers
from turnwise._rows import job


class Recording(ThreadPoolExecutor):
    def __init__(self):
        super().__init__(2)
        self.sent = []

    def submit(self, function, *arguments):
        self.sent.append(arguments)
        return super().submit(function, *arguments)


def test_a_dask_cluster_with_its_own_login_finishes_though_a_worker_is_killed(rows, env, shown):
    def answer(row, attempt):
        if (row, attempt) == ("25", 1):
            left.extend(machine.descendants(pids[0]))
            os.kill(pids[0], signal.SIGKILL)
        return "no number" if (row, attempt) == ("3", 1) else f"{row}00"

    rows.answer, left = answer, []
    login = {"ANTHROPIC_API_KEY": env.pop("ANTHROPIC_API_KEY")}
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "silence_logs": 100}
    with distributed.LocalCluster(n_workers=2, env=login, **options) as cluster, distributed.Client(cluster) as client:
        env.pop("ANTHROPIC_API_KEY", None)
        pids, numbers = list(client.run(os.getpid).values()), range(1, 51)
        results = turnwise.ask_each("× 100?", numbers, returns=int, workers=2, executor=client.get_executor())
    assert results == [100 * number for number in numbers]
    assert left and not psutil.pid_exists(pids[0])
    machine.eventually(lambda: all(map(machine.is_gone, left)))  # the keeper gives the CLI a moment to exit
    assert (shown[-1].answered, shown[-1].cost > 0) == (50, True)
    rows.take()
    assert (turnwise.ask_each("× 100?", numbers, returns=int), rows.take()) == (results, [])


def test_a_type_need_not_be_picklable(rows):
    class Local(pydantic.BaseModel):
        n: int

    rows.answer = lambda row, _: json.dumps({"n": row})
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        assert turnwise.ask_each("Wrap it.", [1], returns=Local, executor=executor) == [Local(n=1)]
    with pytest.raises(turnwise.RowsError, match="The executor takes no more work"):
        turnwise.ask_each("Wrap it.", [2], returns=Local, executor=executor)


def test_batches_hold_no_credential_and_keep_to_the_budget(rows, env, shown):
    env["ANTHROPIC_API_KEY"] = "a-key-of-the-callers"
    with Recording() as executor:
        turnwise.ask_each("Shout.", range(10, 20), workers=2, executor=executor)
        with pytest.raises(turnwise.RowsError, match="max_budget_usd"):
            turnwise.ask_each("Shout.", range(20, 90), max_budget_usd=shown[-1].cost * 0.35, executor=executor)
    assert [len(batch) for *_, batch, _ in executor.sent] == [5, 5, 1, 3]
    assert not any(value.encode() in pickle.dumps(executor.sent) for value in (env["ANTHROPIC_API_KEY"], "ANTHROPIC"))


def test_an_interrupt_ends_a_batch_on_this_machine_and_keeps_its_answers(rows, env):
    def interrupt():
        gate.reached()
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    gate = Gate()
    rows.answer = lambda row, attempt: gate if (row, attempt) == ("b", 1) else None
    threading.Thread(target=interrupt).start()
    with Recording() as executor, pytest.raises(KeyboardInterrupt):
        turnwise.ask_each("Shout.", ["a", "b", "c"], workers=1, executor=executor)
    assert not workers() and not Path(executor.sent[0][-1]).exists()
    assert (turnwise.ask_each("Shout.", ["a", "b", "c"], workers=1), rows.take()) == (list("ABC"), list("abbc"))


def test_large_rows_make_small_batches(rows, monkeypatch):
    monkeypatch.setattr(job, "MAX_BATCH_BYTES", 1500)
    with Recording() as executor:
        turnwise.ask_each("Shout.", [letter * 1000 for letter in "abc"], workers=1, executor=executor)
    assert [len(batch) for *_, batch, _ in executor.sent] == [2, 1]
