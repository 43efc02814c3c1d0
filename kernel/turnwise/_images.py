"""A picture as the user sees it, in a size and a format that the API accepts."""

import base64
import contextlib
import io
import math
from typing import Any

from turnwise._driver.events import Image
from turnwise._errors import TurnwiseError

LONGEST_EDGE = 2576  # the most that the API takes without scaling. The CLI may scale further
MAX_BYTES = 3_500_000  # 5 MB, once in base64
MAX_PIXELS = 200_000_000
THUMBNAIL_EDGE, THUMBNAIL_BYTES = 400, 30_000
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "ICO", "TIFF", "AVIF")  # for some others, Pillow runs a program
_DARK = "#111111"  # JupyterLab's dark theme
_PALE = 230


def opened(data: bytes | str) -> Any:
    """A file's content, or that in base64."""
    import PIL.Image

    PIL.Image.init()
    formats = [name for name in _FORMATS if name in PIL.Image.OPEN]
    return PIL.Image.open(io.BytesIO(base64.b64decode(data) if isinstance(data, str) else data), formats=formats)


def is_animated(image: Any) -> bool:
    return image.format in ("GIF", "PNG", "WEBP", "AVIF") and bool(getattr(image, "is_animated", False))


def from_file(image: Any, *, on_dark: bool = False) -> Image:
    """A browser turns a file as its EXIF data says. Pillow does not, when it shows an image that is in memory."""
    import PIL.ImageOps

    _check_size(image)
    PIL.ImageOps.exif_transpose(image, in_place=True)
    return from_pillow(image, on_dark=on_dark)


def from_figure(figure: Any) -> Image:
    out = io.BytesIO()
    figure.savefig(out, format="png", bbox_inches="tight", dpi=min(100, LONGEST_EDGE / max(figure.get_size_inches())))
    return from_file(opened(out.getvalue()))


def from_pillow(image: Any, *, on_dark: bool = False) -> Image:
    _check_size(image)
    return _encoded(_flattened(_fitted(_in_srgb(image), LONGEST_EDGE), on_dark), MAX_BYTES)


def thumbnail(image: Image) -> Image:
    """For the notebook, which is saved with every picture in it."""
    if len(image.base64) <= THUMBNAIL_BYTES:
        return image
    try:
        return _encoded(_flattened(_fitted(_in_srgb(opened(image.base64)), THUMBNAIL_EDGE), False), THUMBNAIL_BYTES)
    except Exception:  # Pillow has many
        return Image("", "")


def grey_range(image: Any) -> tuple[float, float]:
    """The values that are black and white. A browser decides for 16 bits; wider modes have no rule but their data."""
    if image.mode.startswith("I;16"):
        return 0, 65535
    low, high = image.getextrema()
    usual = [top for top in (1 if image.mode == "F" else 255, 255, 65535) if low >= 0 and high <= top]
    if usual or not (math.isfinite(high - low) and high > low):
        return 0, usual[0] if usual else 255
    return low, high


def _check_size(image: Any) -> None:
    if image.width * image.height > MAX_PIXELS:
        raise TurnwiseError(f"An image of {image.width} × {image.height} is over the limit of {MAX_PIXELS:,} pixels.")


def _in_srgb(image: Any) -> Any:
    """As L, RGB or RGBA. This comes before scaling, which would drop a palette's thin lines and blur a colour key."""
    if image.mode[0] in "IF":
        black, white = grey_range(image)
        scale = 255 / (white - black)
        wide = image if image.mode in ("I", "F") else image.convert("I")
        return wide.point(lambda value: value * scale + (0.5 - black * scale)).convert("L")
    profile = image.info.get("icc_profile")
    if image.mode == "La":
        image = image.convert("LA")
    if image.mode in ("P", "PA", "LA", "RGBa") or "transparency" in image.info:
        image = image.convert("RGBA")
    if profile:
        with contextlib.suppress(Exception):  # a browser also ignores a profile that is broken or does not fit
            from PIL import ImageCms

            mode, srgb = "RGBA" if image.mode == "RGBA" else "RGB", ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode=mode)
    return image if image.mode in ("L", "RGB", "RGBA") else image.convert("L" if image.mode == "1" else "RGB")


def _fitted(image: Any, longest: int) -> Any:
    if (scale := longest / max(image.size)) >= 1:
        return image
    return image.resize([max(1, round(edge * scale)) for edge in image.size], reducing_gap=2)


def _flattened(image: Any, on_dark: bool) -> Any:
    """On white, as in a notebook, unless nothing would show on white. The API does not say what it puts behind one."""
    import PIL.Image

    if image.mode != "RGBA":
        return image
    flat = PIL.Image.new("RGB", image.size, _DARK if on_dark else "white")
    flat.paste(image, mask=image)
    is_blank = not on_dark and flat.convert("L").getextrema()[0] > _PALE  # type: ignore[operator]
    return _flattened(image, True) if is_blank and image.getextrema()[3] == (0, 255) else flat


def _encoded(image: Any, max_bytes: int) -> Image:
    out, kind = io.BytesIO(), "png"
    image.save(out, kind, compress_level=3, icc_profile=None)  # a new sRGB profile holds the time
    if out.tell() > max_bytes:
        out, kind = io.BytesIO(), "jpeg"
        image.save(out, kind, quality=85)
    return Image(f"image/{kind}", base64.b64encode(out.getvalue()).decode())
