"""Bookkeeping that needs an exact order of lines."""

from turnwise._driver import events as e
from turnwise._driver.effects import TaskOver
from turnwise._session.content import Unprompted
from turnwise._session.routing import Router
from turnwise._session.status import Facts


def test_the_end_of_a_subagents_own_task_claims_no_turn():
    router, first, second = Router(), [], []
    router.deliver(first.append, e.ToolCall("agent", "Agent", {}))
    router.deliver(None, e.ToolCall("inner", "Bash", {}, parent="agent"))
    router.deliver(second.append, e.ToolCall("outer", "Bash", {}))
    for call in ("inner", "outer"):
        router.task_started(e.TaskStarted(call, call, call))
        router.task_over(TaskOver(call, e.CallState.DONE), None)
    router.deliver(None, e.Text("It has finished."))
    assert second[-2:] == [Unprompted("outer"), e.Text("It has finished.")]


def test_cost_adds_up_across_failures_clears_and_restarts():
    facts = Facts(scripted=False)
    for total, failed in ((5, False), (0, True), (6, False), (0, False), (2, False)):
        facts.observe(e.Result(total_cost=total, is_error=failed))
    facts.new_cli({})
    facts.observe(e.Result(total_cost=3))
    assert facts.spent == 11


def test_a_subagents_result_finds_its_cell_after_any_number_of_nested_calls():
    router, earlier, own = Router(), [], []
    router.latest = earlier.append
    router.deliver(own.append, e.ToolCall("agent", "Agent", {}))
    for number in range(1000):
        router.deliver(own.append, e.ToolCall(str(number), "Read", {}, parent="agent"))
        router.deliver(own.append, e.ToolResult(str(number), "", parent="agent"))
    router.deliver(own.append, result := e.ToolResult("agent", "the report"))
    assert (earlier, own[-1]) == ([], result)


def test_a_task_that_ends_with_no_word_is_said_to_have_ended():
    router, heard = Router(), []
    router.deliver(heard.append, e.ToolCall("call", "Bash", {}))
    router.task_started(e.TaskStarted("task", "call", "training"))
    router.task_over(TaskOver("task", None), None)
    assert heard[1].state is e.CallState.STOPPED
    assert "“training” ended, and the CLI did not say how" in heard[2].text
