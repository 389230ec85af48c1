"""One picture with its captions, as plain data that can be sent to another process."""

from dataclasses import dataclass
from pathlib import Path

from gnbias.base.labels import Box
from gnbias.data.ids import ImageId


@dataclass(frozen=True, slots=True)
class Sample:
    id: ImageId
    picture: Path | bytes | None  # its file, or that file's content; None if it has none
    captions: tuple[str, ...]
    # Known people, as shares of the upright picture's sides. With None, the detector finds them.
    share_boxes: tuple[Box, ...] | None = None
