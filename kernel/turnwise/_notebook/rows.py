"""`ask_each` in a notebook: it shares the kernel's settings, budget, recording and Stop, but no messages."""

import asyncio
from dataclasses import dataclass
from typing import Any

from turnwise._cell.cell import Cell
from turnwise._cell.cells import Cells
from turnwise._notebook.settings import Turnwise
from turnwise._record.stored.recording import rows_beside
from turnwise._replay.command import Replay
from turnwise._rerun.answers import RowAnswers
from turnwise._rows import script
from turnwise._rows.call import Host, RowsCall
from turnwise._rows.job import Job
from turnwise._session.conversation import Conversation
from turnwise._views.progress_bar import ProgressBar


@dataclass(frozen=True)
class RowAsker:
    """Called from the user's code, on any thread."""

    conversation: Conversation
    settings: Turnwise
    replay: Replay
    cells: Cells
    answers: RowAnswers

    def run(self, call: RowsCall) -> Any:
        if self._has_a_cell():
            return self.cells.run_blocking(lambda cell: self._run_in(cell, call))
        job = self._job(call)
        with self.conversation.job(job.description, job.stop):
            return script.run(job)

    async def run_async(self, call: RowsCall) -> Any:
        if self._has_a_cell():
            return await self.cells.run_in_users_await(lambda cell: self._run_in(cell, call))
        job = self._job(call)
        with self.conversation.job(job.description, job.stop):
            return await script.run_async(job)

    def _has_a_cell(self) -> bool:
        """Claude's Python has none of its own, and a terminal's cannot be updated."""
        return self.cells.frontend.has_kernel and not self.cells.toolbox.is_running

    async def _run_in(self, cell: Cell, call: RowsCall) -> Any:
        with cell.interruptible():  # the user's iterable may be slow
            job = self._job(call)
        with self.conversation.job(job.description, job.stop):
            job.start(ProgressBar(cell.display).show)
            try:
                await cell.until_called_back(job.ended.add_done_callback)
            except (KeyboardInterrupt, asyncio.CancelledError):
                job.stop()
                await cell.until_called_back(job.ended.add_done_callback, serve=False)
                raise
            finally:
                job.stop()
        return job.results()

    def _job(self, call: RowsCall) -> Job:
        job = Job(call, self._host())
        self.answers.keep(call.question, job.outcomes)
        return job

    def _host(self) -> Host:
        conversation = self.conversation
        conversation.check_usable()
        self.settings.check()
        replayer = self.replay.replayer()
        return Host(
            conversation.options,
            conversation.folder,
            conversation.env,
            lambda: conversation.status().facts.spent,
            conversation.charge,
            rows_beside(replayer.recording.path) if replayer else None,
            self.replay.is_strict,
        )
