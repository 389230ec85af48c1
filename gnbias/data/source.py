"""Where a data set is, and what the user said about reading it."""

from pathlib import Path

from gnbias.base.files import is_glob
from gnbias.base.settings import Settings


class Source(Settings):
    path: Path  # a folder, a glob of shards, or a captions file
    images: Path | None = None  # the pictures' folder, if they are not beside it
    instances: Path | None = None  # a COCO file with the people's boxes
    image_column: str | None = None
    caption_column: str | None = None

    @property
    def is_folder(self) -> bool:
        """A glob stands for a folder too."""
        return self.path.is_dir() or is_glob(self.path)

    @property
    def folder(self) -> Path:
        """The one that holds its files."""
        if self.path.is_dir():
            return self.path
        return next(each for each in self.path.parents if not is_glob(each))

    def resolved(self) -> "Source":
        """With paths that hold from any folder."""
        paths = {name: value.resolve() for name, value in self if isinstance(value, Path)}
        return self.model_copy(update=paths)
