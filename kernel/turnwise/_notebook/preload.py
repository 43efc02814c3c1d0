"""The imports that a first answer needs. They are done once the CLI is up, while the user is still typing."""

import importlib

from turnwise._views import markdown


def preload(*, with_widgets: bool) -> None:
    importlib.import_module("portalocker")
    if with_widgets:
        importlib.import_module("turnwise._views.status_widget")
    markdown.parser()
