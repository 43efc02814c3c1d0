"""Edits that Claude asks for, and a picture for a cell's output."""

import base64
import io

import PIL.Image

from support.model import call


def edit(*edits, **options):
    return call("edit_cells", edits=edits, **options)


def patch(id, old, new):
    return {"op": "patch", "id": id, "old": old, "new": new}


def insert(after, source, type="code"):
    return {"op": "insert", "after": after, "type": type, "source": source}


def picture():
    PIL.Image.new("RGB", (9, 4)).save(png := io.BytesIO(), "png")
    return {"image/png": base64.b64encode(png.getvalue()).decode()}
