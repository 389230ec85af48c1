"""One picture with its captions, as plain data that can be sent to another process."""

from dataclasses import dataclass
from pathlib import Path

from gnbias.base.errors import InputError
from gnbias.base.labels import Box
from gnbias.data.ids import ImageId
from gnbias.data.pictures.fetching import fetch_picture
from gnbias.data.pictures.picture import Picture


@dataclass(frozen=True, slots=True)
class Sample:
    id: ImageId
    picture: Path | bytes | Picture | None  # bytes are a file's content
    captions: tuple[str, ...]  # whole, however long, and without special tokens
    # Known people, as shares of the upright picture's sides. With None, the detector finds them.
    share_boxes: tuple[Box, ...] | None = None
    # What stands before a chat marker such as "ASSISTANT:". It need not be about the picture.
    prompts: tuple[str, ...] = ()
    on_demand: bool = False  # the file is fetched from COCO's server when it is first opened
    why_missing: str = ""  # where `picture` is None

    def open(self) -> Picture:
        """Read, but not yet decoded."""
        if self.picture is None:
            raise InputError(self.why_missing or f"image {self.id}: it has no picture")
        if not isinstance(self.picture, Path):
            return Picture.of(self.picture, f"image {self.id}")
        if self.on_demand:
            fetch_picture(self.picture)
        return Picture.of(self.picture)
