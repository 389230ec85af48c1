"""A picture as the models and their cache take it."""

import hashlib
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from PIL import Image

from gnbias.base.digests import digest
from gnbias.base.errors import InputError
from gnbias.base.labels import Box
from gnbias.data.pictures.images import as_viewed, crop, open_image, read_picture

GivenPicture = str | PathLike[str] | bytes | BinaryIO | Image.Image


class Picture:
    """Known by its content, and decoded only when a network has to see it."""

    def __init__(self, key: str, decode: Callable[[], Image.Image]) -> None:
        self.key, self._decode = key, decode
        self._image: Image.Image | None = None

    @classmethod
    def of(cls, given: "GivenPicture | Picture", name: str | None = None) -> "Picture":
        """A file is known by its bytes, which are far fewer than its pixels.

        `name` stands for it in errors.
        """
        if isinstance(given, Picture):
            return given
        if isinstance(given, Image.Image):
            image = as_viewed(given)
            return cls(digest(image.size, _sha256(image.tobytes())), lambda: image)
        if isinstance(given, str | PathLike):
            name = name or str(given)
            content = read_picture(Path(given), name)
        elif isinstance(given, bytes) or hasattr(given, "read"):
            content = read_picture(given, name)
        else:
            raise InputError(
                "a picture must be a path, bytes, a binary file or a Pillow image, "
                f"not {type(given).__name__}"
            )
        return cls(_sha256(content), lambda: open_image(content, name=name))

    def image(self) -> Image.Image:
        """Upright, in RGB."""
        if self._image is None:
            self._image = self._decode()
        return self._image

    @property
    def pixels_held(self) -> int:
        return self._image.width * self._image.height if self._image else 0

    def crop(self, box: Box) -> "Picture":
        return Picture(digest(self.key, *box), lambda: crop(self.image(), box))


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
