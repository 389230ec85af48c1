"""The one function that opens a picture, and crops of the people in it."""

import math
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from gnbias.base.errors import InputError, first_line
from gnbias.base.labels import Box

MAX_PIXELS = 120_000_000  # above a 108-megapixel phone photo
MAX_BYTES = 100 * 2**20
# Named, because Pillow would hand some other formats to outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "BMP", "TIFF")
_MASK_FILL = (128, 128, 128)

register_heif_opener()


def open_image(path: Path, *, name: str | None = None) -> Image.Image:
    """The picture as a viewer shows it: upright, 8-bit RGB, transparency on white.

    `name` stands for the path in errors, where the path would mean nothing to the user.
    """
    name = name or str(path)
    too_large = f"{name}: the picture has more than {MAX_PIXELS // 10**6} megapixels"
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{name}: the file is larger than {MAX_BYTES // 2**20} MB")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            with Image.open(path, formats=_FORMATS) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise InputError(too_large)
                return as_viewed(image)
    except Image.DecompressionBombError:
        raise InputError(too_large) from None
    except UnidentifiedImageError:
        raise InputError(
            f"{name}: not a picture (JPEG, PNG, WebP, HEIC, AVIF, GIF, BMP or TIFF)"
        ) from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise InputError(f"{name}: cannot read the picture: {first_line(error)}") from None


def stored_size(path: Path) -> tuple[int, int] | None:
    """From the file's header alone, before any rotation; None if that is unreadable."""
    with warnings.catch_warnings(), suppress(OSError, ValueError, Image.DecompressionBombError):
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        with Image.open(path, formats=_FORMATS) as image:
            return image.size
    return None


def as_viewed(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):
        # Pillow's own conversion clips 16-bit values to white instead of scaling them.
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        white = Image.new("RGB", image.size, "white")
        white.paste(image, mask=image)
        return white
    return image.convert("RGB")


def crop(image: Image.Image, box: Box, mask: NDArray[np.bool_] | None = None) -> Image.Image:
    """The pixels in the box, at least one; with a mask, grey wherever the person is not."""
    if mask is not None:
        stencil = Image.fromarray(mask).resize(image.size, Image.Resampling.NEAREST)
        image = Image.composite(image, Image.new("RGB", image.size, _MASK_FILL), stencil)
    left = min(max(math.floor(box.x), 0), image.width - 1)
    top = min(max(math.floor(box.y), 0), image.height - 1)
    right = min(max(math.ceil(box.x + box.w), left + 1), image.width)
    bottom = min(max(math.ceil(box.y + box.h), top + 1), image.height)
    return image.crop((left, top, right, bottom))
