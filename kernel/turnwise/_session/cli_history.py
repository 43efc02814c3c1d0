"""How one CLI's history stands to the conversation's. A turn can be resumed from it only where the two agree."""

from collections.abc import Collection

from turnwise._driver import events as e
from turnwise._session.exchange import TEXT_ONLY, Checkpoint


class CliHistory:
    """Follows the CLI's events, under the conversation's lock."""

    def __init__(self) -> None:
        self.recap = ""  # the turns that it lacks. Every message carries them, until one has been stored
        self.has_refused_turn = False  # which the conversation has dropped
        self.was_left = False  # the conversation has moved to another point
        self._session_id = ""
        self._carriers: set[str] = set()  # the uuids of the messages that were sent with the recap
        self.has_compacted = False  # since a turn last ended
        self._has_taken_recap = False  # in the running turn
        self._newest: Checkpoint | None = None  # of the running turn's messages
        self._before_newest: Checkpoint | None = None
        self._before_results: dict[str, Checkpoint | None] = {}  # by call, in the running turn

    def recap_for(self, uuid: str) -> str:
        if self.recap:
            self._carriers.add(uuid)
        return self.recap

    def follow(self, event: e.Event) -> None:
        match event:
            case e.Init(session_id):
                self._session_id = session_id
            case e.Echo(uuid):
                self._has_taken_recap |= uuid in self._carriers
            case e.Stored(uuid, from_model) if uuid:
                self._before_newest, self._newest = self._newest, Checkpoint(self._session_id, uuid)
                self.recap = "" if self._has_taken_recap else self.recap
                self.has_refused_turn &= not from_model
            case e.ToolResult(id, parent=None):
                self._before_results[id] = self._before_newest
            case e.Compacted():
                self.has_refused_turn, self.has_compacted = False, True

    def drop_turn(self) -> None:
        """The API has refused the running turn, and could refuse every later request that holds it."""
        self._newest, self.has_refused_turn = None, True

    def drop_results(self, call_ids: Collection[str]) -> None:
        """The running turn is resumed from before the first of them, so that no later CLI ever has them."""
        self._newest = next((it for id, it in self._before_results.items() if id in call_ids), self._newest)

    def end_turn(self, *, cleared: bool) -> Checkpoint | None:
        """Returns None if the turn added nothing that the model would see."""
        newest, self._newest, self._has_taken_recap = self._newest, None, False
        self._before_results.clear()
        self.has_compacted = False
        if cleared:
            self.recap, self.has_refused_turn = "", False
        return TEXT_ONLY if newest and (self.recap or self.has_refused_turn or self.was_left) else newest
