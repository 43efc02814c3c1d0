"""A namespace in which the user and Claude run code, watched as it is in a kernel."""

from turnwise._record.changes import variables
from turnwise._record.changes.budget import Budget
from turnwise._record.changes.plan import UndoPlan


class Variables:
    def __init__(self, set_up, memory_mb=100, disk_mb=0):
        self.namespace, self.changes = {"__name__": "__main__"}, []
        self.budget = Budget(lambda: memory_mb, lambda: disk_mb)
        self.user(set_up)

    def __getitem__(self, expression):
        return eval(expression, self.namespace)

    def user(self, code):
        exec(code, self.namespace)
        self.budget.review()

    def claude(self, source):
        """Returns what the turn is said to have changed."""
        code = compile(source, "<claude>", "exec")
        before = variables.VariableWatch(self.namespace, {}, [code], self.budget, 1)
        try:
            exec(code, self.namespace)
        except ZeroDivisionError:
            pass
        finally:
            variables.record(before.changes(), self.changes, self.budget)
        del before
        self.budget.review()
        return variables.summary(self.changes)

    def plan(self):
        variables.add_to(plan := UndoPlan(), self.changes)
        return plan

    def undo(self):
        failed = (plan := self.plan()).carry_out()
        assert not failed, failed
        self.budget.release(self.changes)
        self.changes = []
        return plan
