"""An export as a script, and as a notebook."""

import json
from collections.abc import Sequence

from jupyter_client.jsonutil import json_default

from turnwise._driver.events import Json
from turnwise._export.parts import Code, Notes, Part, Said
from turnwise._export.statements import comment
from turnwise._views import markdown

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_WIDGET = "application/vnd.jupyter.widget-view+json"


def script(about: str, parts: Sequence[Part]) -> str:
    """The second line is blank. Python reads an encoding from a comment in the first two, whoever wrote it."""
    first, _, rest = about.partition("\n")
    texts = [comment(first), comment(rest), *map(_in_script, parts)]
    return "\n".join(filter(None, texts))


def notebook(parts: Sequence[Part]) -> str:
    cells = [_cell(part) | {"id": f"cell-{index}"} for index, part in enumerate(parts)]
    document = {"cells": cells, "metadata": {"kernelspec": _KERNEL}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"


def _in_script(part: Part) -> str:
    match part:
        case Code(source):
            return source + "\n"
        case Said(speaker, text):
            return comment(f"{speaker}: {text.strip()}")
    return comment(part.text)


def _cell(part: Part) -> Json:
    match part:
        case Code(source, outputs):
            return _with_source("code", source) | {"execution_count": None, "outputs": list(map(_output, outputs))}
        case Notes(text, kind):
            return _with_source(kind, text)
    heading = f"**{part.speaker}**\n\n" if part.speaker else ""
    return _with_source("markdown", heading + markdown.safe(part.text))


def _output(output: Json) -> Json:
    """A widget's view would open as an error, since its state is not saved."""
    if "data" not in output:
        return output
    data = {kind: _in_json(it) for kind, it in output["data"].items() if kind != _WIDGET}
    kept = {"output_type": output.get("output_type", "display_data"), "data": data}
    numbered = {"execution_count": None} if kept["output_type"] == "execute_result" else {}
    return kept | numbered | {"metadata": output.get("metadata") or {}}


def _in_json(form: object) -> object:
    """As the kernel would have sent it: a picture may still be bytes, and a chart may hold dates."""
    return form if isinstance(form, str) else json.loads(json.dumps(form, default=json_default))


def _with_source(kind: str, source: str) -> Json:
    return {"cell_type": kind, "metadata": {}, "source": source.splitlines(keepends=True)}
