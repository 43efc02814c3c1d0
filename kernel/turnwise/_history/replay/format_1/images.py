"""Images in a size and a format that the API accepts."""

import base64
import io
from typing import Any

from turnwise._driver.events import Image
from turnwise._errors import TurnwiseError

LONGEST_EDGE = 1568  # the API scales anything larger down itself
MAX_BYTES = 3_500_000  # 5 MB, once in base64
MAX_PIXELS = 200_000_000


def from_bytes(data: bytes | str) -> Image:
    import PIL.Image

    with PIL.Image.open(io.BytesIO(base64.b64decode(data) if isinstance(data, str) else data)) as image:
        return from_pillow(image)


def from_figure(figure: Any) -> Image:
    out = io.BytesIO()
    figure.savefig(out, format="png", bbox_inches="tight", dpi=min(100, LONGEST_EDGE / max(figure.get_size_inches())))
    return from_bytes(out.getvalue())


def from_pillow(image: Any) -> Image:
    if image.width * image.height > MAX_PIXELS:
        raise TurnwiseError(f"An image of {image.width} × {image.height} is over the limit of {MAX_PIXELS:,} pixels.")
    if (scale := LONGEST_EDGE / max(image.size)) < 1:
        image = image.resize([max(1, round(edge * scale)) for edge in image.size], reducing_gap=2)
    if image.mode not in ("RGB", "RGBA", "L"):
        image = image.convert("RGBA")
    out, kind = io.BytesIO(), "png"
    image.save(out, kind, compress_level=3)
    if out.tell() > MAX_BYTES:
        out, kind = io.BytesIO(), "jpeg"
        image.convert("RGB").save(out, kind, quality=85)
    return Image(f"image/{kind}", base64.b64encode(out.getvalue()).decode())
