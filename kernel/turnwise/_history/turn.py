"""A recorded turn."""

from msgspec import Struct

from turnwise._driver import events as e
from turnwise._driver.effects import Kind
from turnwise._session.content import Finished
from turnwise._session.exchange import Checkpoint, Exchange, TurnKind

UNPROMPTED = "unprompted"  # the fingerprint of a turn that the CLI started


class Turn(Struct, frozen=True):
    """It is found by the turn that it came `after` and by its `fingerprint`."""

    id: str
    after: str | None
    fingerprint: str
    kind: TurnKind
    prompt: str
    answer: str
    checkpoint: Checkpoint | None
    usage: Finished
    contents: tuple[e.Content, ...]

    def as_exchange(self, previous: Exchange | None, sent: Kind | None, prompt: str) -> Exchange:
        """Built from what the user typed and is shown, so that a file cannot tell the model anything unseen."""
        kind: TurnKind = "unprompted" if sent is None else "message" if sent is Kind.MESSAGE else "command"
        if kind == "command" and prompt.split()[0] == "/clear":
            kind = "clear"
        said = [it.text for it in self.contents if isinstance(it, e.Text) and it.parent is None]
        return Exchange(previous, kind, prompt, "".join(said[-1:]), self.checkpoint, self.usage.cost, id=self.id)
