"""Pasted images that a page is still saving. Their mentions are in the cell at once, and can be sent first."""

from concurrent.futures import Future

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._errors import TurnwiseError
from turnwise._page.pages import Page, Pages

MAX_SECONDS = 60


class Uploads:
    """Pages tell of them on the control thread, and a cell waits."""

    def __init__(self, pages: Pages) -> None:
        self._unsaved: dict[str, Future[bool]] = {}  # by mention. One that has failed stays
        pages.on("upload", self._note)

    def wait_for_those_in(self, text: str) -> None:
        for mention, upload in list(self._unsaved.items()):
            if mention not in text:
                continue
            try:
                is_saved = upload.result(MAX_SECONDS)
            except TimeoutError:
                self._unsaved.pop(mention, None)
                raise TurnwiseError(f"{mention} was not saved within {MAX_SECONDS} s. Nothing was sent.") from None
            if not is_saved:
                raise TurnwiseError(f"{mention} could not be saved, so nothing was sent. Remove it, and paste again.")

    def _note(self, _page: Page, data: Json) -> None:
        mention, state = fields.text(data, "mention"), data.get("state")
        if state == "begun" and mention:
            self._unsaved[mention] = Future()
        elif (upload := self._unsaved.get(mention)) is not None and not upload.done():
            upload.set_result(state == "saved")
            if state == "saved":
                del self._unsaved[mention]
