"""What a layout's reader is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gnbias.base.errors import InputError
from gnbias.data.data_file import DataFile
from gnbias.data.ids import ImageId
from gnbias.data.pictures.embedded import EmbeddedPictures

MAX_BYTES = 4 * 2**30
MAX_ROWS = 20_000_000
_MAX_UPLOAD_BYTES = 2**28

Places = NDArray[np.intp]
# Each file's new content, or what writes that to a path, if it may be too large to hold.
Content = bytes | Callable[[Path], None]
Contents = Mapping[Path, Content]


class NoCaptionsError(InputError):
    """The file holds something else, so a folder's reader may pass it over."""


class ReadOptions(NamedTuple):
    image_column: str | None = None
    caption_column: str | None = None
    are_results: bool = False
    limit: int | None = None
    for_writing: bool = False


class CaptionFile(DataFile):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        if options.limit:  # a caption may take several lines, and a sheet may have empty ones
            super().__init__(path, _MAX_UPLOAD_BYTES, min(3 * options.limit + 1000, MAX_ROWS))
        else:
            super().__init__(path, MAX_BYTES, MAX_ROWS)
        self.options = options


@dataclass(frozen=True)
class Captions:
    """As a file has them. The arrays are pyarrow's, with an item for each caption."""

    path: Path
    layout: str
    names: pa.Array  # of the images
    texts: pa.Array  # null where there is none
    where: Callable[[int], str]  # such as "row 7"
    # From new texts, by their place in `texts`, to the new content of the files that they are in.
    write: Callable[[Mapping[int, str]], Contents]
    columns: Mapping[str, str] = field(default_factory=dict)
    file_names: pa.Array | None = None
    splits: pa.Array | None = None
    notes: Sequence[str] = ()
    credit: Mapping[str, str] = field(default_factory=dict)
    rows: Places | None = None  # in the file's table, if it has one
    embedded: EmbeddedPictures | None = None


@dataclass
class Shard:
    """Caption files that are read and written together. Most layouts have one.

    A folder among its `paths` is copied with all that it holds.
    """

    paths: Sequence[Path]
    read: Callable[[], Captions]
    split: str = ""  # as its name or its folder says
    folder: str = ""  # that its pictures' names start from, within the data set's
    # The ids that another shard has too, and what they became.
    renamed: dict[str, ImageId] = field(default_factory=dict)
    embedded: EmbeddedPictures | None = None

    @cached_property
    def captions(self) -> Captions:
        return self.read()

    @property
    def is_pipe(self) -> bool:
        return not (self.paths[0].is_file() or self.paths[0].is_dir())

    def release(self) -> None:
        """Free the files' contents, which are large. They are read again if they are needed."""
        vars(self).pop("captions", None)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "captions"}
