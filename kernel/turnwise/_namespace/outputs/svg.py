"""An SVG picture: its words, and a copy that is safe to draw."""

import re
from xml.etree import ElementTree

from turnwise._images import LONGEST_EDGE

TYPE = "image/svg+xml"
MAX_CHARACTERS = 20_000_000
_NAMESPACE = "http://www.w3.org/2000/svg"
_LENGTH = re.compile(r"\s*(\d+(?:\.\d*)?)(px|pt|pc|mm|cm|in|)\s*")
_PIXELS = {"": 1, "px": 1, "pt": 96 / 72, "pc": 16, "mm": 96 / 25.4, "cm": 96 / 2.54, "in": 96}
_INSIDE = re.compile(r"\s*(#|data:image/(png|jpeg|gif|webp);)")


class Svg:
    """Raises if the source is not XML. The parser loads no entity from outside, and limits those inside."""

    def __init__(self, source: str) -> None:
        if len(source) > MAX_CHARACTERS:
            raise OverflowError
        parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
        self._root = ElementTree.fromstring(source.strip(), parser)

    def labels(self) -> list[str]:
        """matplotlib draws letters as paths, and puts each label in a comment."""
        labels = []
        for element in self._root.iter():
            if _name(element) in ("text", "foreignObject"):
                labels.append("".join(element.itertext()))
            elif element.get("id", "").startswith("text_"):
                labels += (child.text or "" for child in element if not _name(child))
        return [" ".join(label.split()) for label in labels if label.strip()]

    def drawable(self) -> str | None:
        """At a size that Claude can be given. None if it needs a file or an address."""
        for element in self._root.iter():
            links = (value for key, value in element.items() if key.endswith("href"))
            if _name(element) != "a" and not all(map(_INSIDE.match, links)):
                return None
        root = self._root
        box = [float(number) for number in root.get("viewBox", "").replace(",", " ").split()[2:]] or [300, 150]
        width, height = _pixels(root.get("width", "")), _pixels(root.get("height", ""))
        if not (width and height):
            width, height = box
        scale = min(LONGEST_EDGE / max(width, height), max(1, 400 / max(width, height)))
        root.attrib.setdefault("viewBox", f"0 0 {width} {height}")
        root.attrib |= {"width": str(max(round(width * scale), 1)), "height": str(max(round(height * scale), 1))}
        if root.tag == "svg":
            root.set("xmlns", _NAMESPACE)
        return ElementTree.tostring(root, "unicode")


def _name(element: ElementTree.Element) -> str:
    """Empty for a comment."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def _pixels(length: str) -> float:
    return float(match[1]) * _PIXELS[match[2]] if (match := _LENGTH.fullmatch(length)) else 0
