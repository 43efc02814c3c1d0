"""Other JupyterLab extensions that change how Turnwise works. docs/hosts.md has more on each."""

from collections.abc import Iterator
from pathlib import Path

from jupyter_core.paths import jupyter_path

_RUNS_CELLS = (
    "The server runs the cells. Answers stream in steps, and what comes after a cell has ended is saved only while a "
    "page is open."
)
# By the folder of each one's front end, which is found even where Jupyter runs in another environment.
_HOSTS = {
    "@jupyter/docprovider-extension": (
        "jupyter-collaboration",
        "Tabs share one document, and one of them writes each answer. Anybody who has it open can answer a request.",
    ),
    "@jupyter-ai-contrib/server-documents": ("jupyter-server-documents", _RUNS_CELLS),
    "@datalayer/jupyter-server-nbmodel": ("jupyter-server-nbmodel", _RUNS_CELLS),
    "jupyterlab-jupytext": (
        "jupytext",
        "A notebook of the Turnwise kernel gets `main_language: turnwise`, without which a text file loses %%python. "
        "One that is not paired keeps no answers or cell ids.",
    ),
    "jupysql-plugin": ("jupysql-plugin", "It colours every cell as Python or SQL. Messages keep their own colours."),
}


def found() -> Iterator[str]:
    """A line for each that is installed."""
    for folder, (name, effect) in _HOSTS.items():
        if any(Path(place, folder, "package.json").is_file() for place in jupyter_path("labextensions")):
            yield f"{name}: {effect}"
