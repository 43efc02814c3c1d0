"""Bookkeeping that needs an exact order of lines."""

from turnwise._driver import events as e
from turnwise._session.reply import Unprompted
from turnwise._session.routing import Router
from turnwise._session.status import Facts


def test_the_end_of_a_subagents_own_task_claims_no_turn():
    router, first, second = Router(), [], []
    router.deliver(first.append, e.ToolCall("agent", "Agent", {}))
    router.deliver(None, e.ToolCall("inner", "Bash", {}, parent="agent"))
    router.deliver(second.append, e.ToolCall("outer", "Bash", {}))
    for call in ("inner", "outer"):
        router.follow_task(e.TaskStarted(call, call, call))
        router.follow_task(e.TaskEnded(call, "completed"))
    router.deliver(None, e.Text("It has finished."))
    assert second[-2:] == [Unprompted("outer"), e.Text("It has finished.")]


def test_cost_adds_up_across_failures_clears_and_restarts():
    facts = Facts(scripted=False)
    for total, failed in ((5, False), (0, True), (6, False), (0, False), (2, False)):
        facts.observe(e.Result(total_cost=total, is_error=failed))
    facts.new_cli()
    facts.observe(e.Result(total_cost=3))
    assert facts.spent == 11
