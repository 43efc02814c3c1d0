"""The pictures and PDFs in a row. Each is digested at once and encoded only when it is sent, so few are in memory."""

import base64
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from turnwise import _images as images
from turnwise._driver.events import Image, Pdf
from turnwise._errors import TurnwiseError

MAX_PDF_BYTES = 20_000_000  # the API takes 32 MB in a request, and base64 adds a third
MAX_FILE_BYTES = 200_000_000


class File:
    """`source` is a path, a file's content, or a Pillow image. Whatever goes wrong is a `TurnwiseError`."""

    def __init__(self, source: Any, is_denied: Callable[[Path], bool]) -> None:
        self._source = source.expanduser().absolute() if isinstance(source, Path) else source
        self._name = str(source) if isinstance(source, Path) else f"The {type(source).__name__} value"
        if isinstance(source, Path) and is_denied(self._source):
            raise TurnwiseError(f"A deny rule in the CLI's settings covers {source}.")
        self.digest = _digest(self._read())

    def block(self) -> Image | Pdf:
        content = self._read()
        if _digest(content) != self.digest:  # or its answer would be kept under the old digest
            raise TurnwiseError(f"{self._name} changed while ask_each ran.")
        if isinstance(content, bytes) and content[:1024].lstrip().startswith(b"%PDF-"):
            if len(content) > MAX_PDF_BYTES:
                raise TurnwiseError(f"{self._name} is over the limit of {MAX_PDF_BYTES // 10**6} MB for a PDF.")
            return Pdf(base64.b64encode(content).decode())
        try:
            return _from_file(content) if isinstance(content, bytes) else images.from_pillow(content)
        except TurnwiseError:
            raise
        except Exception as error:  # Pillow has many
            raise TurnwiseError(
                f"{self._name} is not a PDF, nor an image that can be read. For a text file, pass its text."
            ) from error

    def _read(self) -> Any:
        source = self._source
        try:
            if isinstance(source, Path):
                if source.stat().st_size > MAX_FILE_BYTES or not source.is_file():
                    raise TurnwiseError(f"{self._name} is not a file of at most {MAX_FILE_BYTES // 10**6} MB.")
                return source.read_bytes()
            if not isinstance(source, bytes):
                source.load()
            return source
        except (OSError, ValueError) as error:
            raise TurnwiseError(f"{self._name} cannot be read: {getattr(error, 'strerror', '') or error}.") from None


def _from_file(content: bytes) -> Image:
    image = images.opened(content)
    if images.is_animated(image) or (image.format == "TIFF" and image.n_frames > 1):
        raise TurnwiseError(
            "The image has several pages or frames, and Claude would see only one. Pass them as a list."
        )
    return images.from_file(image)


def _digest(content: Any) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    colours = content.getpalette("RGBA"), content.info.get("transparency"), content.info.get("icc_profile")
    digest = hashlib.sha256(repr((content.mode, content.size, colours)).encode())
    digest.update(content.tobytes())
    return digest.hexdigest()
