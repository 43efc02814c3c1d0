"""Whether the front end shows widgets, and when a page asks for them all, as it does after a reload."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from turnwise._driver.events import Json
from turnwise._jupyter.patching import patched

_CONTROL = "jupyter.widget.control"  # the target of the comm that such a page opens


class WidgetSupport:
    """Any thread may ask."""

    def __init__(self, kernel: Any, undo: contextlib.ExitStack) -> None:
        self.are_shown: bool | None = None  # not known until one is tried
        self.page_loads = 0
        self._kernel, self._undo, self._is_watching = kernel, undo, False

    def one_was_seen(self) -> None:
        self.are_shown = True

    def one_was_not_seen(self) -> None:
        """That settles it only if none has ever been seen."""
        self.are_shown = bool(self.are_shown)

    def count_page_loads(self, on_load: Callable[[], None]) -> None:
        """Call this once ipywidgets has been imported, and has registered its target."""
        targets = self._kernel.comm_manager.targets
        if self._is_watching or (original := targets.get(_CONTROL)) is None:
            return

        def opened(*arguments: Any) -> Any:
            self.are_shown = True
            self.page_loads += 1
            on_load()
            return original(*arguments)

        self._is_watching, targets[_CONTROL] = True, opened
        self._undo.callback(targets.__setitem__, _CONTROL, original)

    @contextlib.contextmanager
    def hearing_page_loads(self, on_load: Callable[[], None]) -> Iterator[None]:
        """For while the main thread is blocked. ipykernel 7 first reads each message on another, and we listen in."""
        deserialize = self._kernel.session.deserialize

        def listen(*arguments: Any, **options: Any) -> Json:
            message: Json = deserialize(*arguments, **options)
            if message["msg_type"] == "comm_open" and _CONTROL in str(message["content"]):
                self.are_shown = True
                on_load()
            return message

        with patched(self._kernel.session, "deserialize", listen):
            yield
