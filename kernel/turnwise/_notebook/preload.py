"""The imports that a first answer needs. They are done once the CLI is up, while the user is still typing."""

import importlib

from turnwise._views import markdown


def preload(*, with_widgets: bool) -> None:
    for module in ("portalocker", *["turnwise._views.status_widget"] * with_widgets):
        importlib.import_module(module)
    markdown.parser()
