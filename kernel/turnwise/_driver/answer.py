"""What a successful result leaves out: the start of an answer that was cut off, and a file that was dropped."""

from collections.abc import Iterator

from turnwise._driver import events as e

_JOINED = "This answer reached the limit on its length, and Claude was asked to go on. Check where the parts meet."


class Answer:
    """Follows the events of one turn."""

    def __init__(self) -> None:
        self._message: list[e.Text] = []  # the model's latest
        self._cut_off: list[e.Text] = []  # since it last called a tool
        self._refusal = ""

    def follow(self, event: e.Event) -> None:
        match event:
            case e.DraftStarted():
                self._message = []
            case e.Text(from_model=True, parent=None):
                self._message.append(event)
            case e.CutOff():
                self._cut_off, self._message = self._cut_off + self._message, []
            case e.ToolCall(parent=None) | e.ToolResult(parent=None):
                self._cut_off, self._message = [], []
            case e.Retracted(uuids):
                self._cut_off = [it for it in self._cut_off if it.uuid not in uuids]
            case e.ApiFailed(e.Failure.REFUSED, text):
                self._refusal = text

    def whole(self, last_part: str) -> str:
        return "".join([*(it.text for it in self._cut_off), last_part])

    def warnings(self) -> Iterator[e.Notice]:
        if self._cut_off:
            yield _warning(_JOINED)
        if self._refusal:
            yield _warning(f"Claude answered without a file that the API refused. {self._refusal}")


def _warning(text: str) -> e.Notice:
    return e.Notice(text, warning=True, is_about_the_answer=True)
