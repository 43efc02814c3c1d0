"""Claude's task list, which outlives a turn, and the block that shows it."""

import re

from turnwise._driver.events import ToolCall, ToolResult
from turnwise._text import printable
from turnwise._views import markup
from turnwise._views.layout import Block
from turnwise._views.markup import Rendered

_MARKS = {"completed": ("☑", markup.GREEN), "in_progress": ("◐", markup.BLUE)}

Tasks = dict[str, tuple[str, str]]  # by id: the subject and the status


def apply(tasks: Tasks, call: ToolCall, result: ToolResult) -> None:
    match call.input:
        case {"todos": list(todos)}:
            tasks.clear()
            for index, todo in enumerate(todos):
                if isinstance(todo, dict):
                    tasks[str(index)] = str(todo.get("content")), str(todo.get("status"))
        case {"subject": str(subject)} if "taskId" not in call.input and (number := re.search(r"#(\w+)", result.text)):
            if all(status == "completed" for _, status in tasks.values()):
                tasks.clear()  # a new piece of work
            tasks[number[1]] = subject, "pending"
        case {"taskId": id, "status": "deleted"}:
            tasks.pop(str(id), None)
        case {"taskId": id} as update:
            subject, status = tasks.get(str(id), (f"Task {id}", "pending"))
            tasks[str(id)] = str(update.get("subject", subject)), str(update.get("status", status))


class Checklist(Block):
    """The task list as one turn left it."""

    def __init__(self) -> None:
        self.items: list[tuple[str, str]] = []

    def render(self) -> Rendered:
        html, plain = [], []
        for subject, status in self.items:
            mark, colour = _MARKS.get(status, ("☐", markup.GREY))
            html.append(f"{markup.coloured(mark, colour)} {markup.words(subject)}")
            plain.append(f"{mark} {printable(subject)}")
        return Rendered(f'<div style="font-size:13px;margin:4px 0">{"<br>".join(html)}</div>', "\n".join(plain))
