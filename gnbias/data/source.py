"""Where a data set is, and what the user said about reading it."""

from pathlib import Path

from gnbias.base.settings import Settings


class Source(Settings):
    path: Path  # a folder, or a captions file
    images: Path | None = None  # the pictures' folder, if they are not beside it
    instances: Path | None = None  # a COCO file with the people's boxes
    image_column: str | None = None
    caption_column: str | None = None

    def resolved(self) -> "Source":
        """With paths that hold from any folder."""
        paths = {name: value.resolve() for name, value in self if isinstance(value, Path)}
        return self.model_copy(update=paths)
