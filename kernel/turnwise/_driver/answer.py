"""What a successful result leaves out: all but the last piece of an answer, and a file that was dropped."""

from collections.abc import Iterator

from turnwise._driver import events as e

_JOINED = "This answer was cut off, and Claude was asked to go on. Check where the parts meet."
_WITHHELD = "The model's safeguards stopped an answer, and Claude answered again."


class AnswerBuilder:
    """Follows the events of one turn. Whatever broke a message off, the next one goes on with it."""

    def __init__(self) -> None:
        self._message: list[e.Text] = []  # the model's latest
        self._is_complete = False  # that message
        self._cut_off: list[e.Text] = []  # those that it goes on from
        self._withheld: list[e.Text] = []
        self._refusal = ""

    def follow(self, event: e.Event) -> None:
        match event:
            case e.DraftStarted() | e.Text(from_model=True, parent=None) if self._is_complete:
                self._start_again()  # as when a hook objects to an answer
                self.follow(event)
            case e.DraftStarted():
                self._message = []  # if it is still here, the CLI has sent the same request again
            case e.Text(from_model=True, parent=None):
                self._message.append(event)
            case e.MessageEnded("end_turn" | "stop_sequence"):
                self._is_complete = True
            case e.MessageEnded("refusal"):
                self._withheld += self._cut_off + self._message
                self._start_again()
            case e.MessageEnded() | e.Stored(from_model=False) if not self._is_complete:
                # After a dropped connection, the CLI's own message to the model is the only sign.
                self._cut_off, self._message = self._cut_off + self._message, []
            case e.ToolCall(parent=None) | e.ToolResult(parent=None):
                self._start_again()
            case e.Retracted(uuids):
                for texts in (self._message, self._cut_off, self._withheld):
                    texts[:] = [it for it in texts if it.uuid not in uuids]
            case e.ApiFailed(e.Failure.REFUSED, text):
                self._refusal = text

    def whole(self, result: str) -> str:
        pieces = [it.text for it in (*self._cut_off, *self._message)]
        return "".join(pieces) if self._cut_off or len(pieces) > 1 else result

    def warnings(self) -> Iterator[e.Notice]:
        if self._cut_off and self._message:
            yield _warning(e.Notice, _JOINED)
        if self._withheld:
            yield _warning(e.Withheld, _WITHHELD)
        if self._refusal:
            yield _warning(e.Notice, f"Claude answered without a file that the API refused. {self._refusal}")

    def _start_again(self) -> None:
        self._cut_off, self._message, self._is_complete = [], [], False


def _warning(kind: type[e.Notice], text: str) -> e.Notice:
    return kind(text, warning=True, is_about_the_answer=True)
