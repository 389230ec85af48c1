"""Pictures that are held in a shard: a tar, a Parquet or an Arrow file."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gnbias.base.digests import digest, file_identity
from gnbias.base.outputs import replacing
from gnbias.base.paths import cache_folder
from gnbias.base.progress import track
from gnbias.data.ids import ImageId


@dataclass
class EmbeddedPictures:
    path: Path
    read: Callable[[], Iterator[bytes | None]]
    rows: Mapping[ImageId, int]  # each image's first, from 0, in rising order

    def __iter__(self) -> Iterator[bytes | None]:
        """Each row's, or None where the row only names a file."""
        return self.read()

    def of_images(self) -> Iterator[bytes | None]:
        """In the order of `rows`."""
        wanted = set(self.rows.values())
        return (content for row, content in enumerate(self) if row in wanted)

    @cached_property
    def digests(self) -> list[bytes | None]:
        """Each row's."""
        found = track(self, "Comparing pictures")
        return [hashlib.sha256(each).digest() if each else None for each in found]

    def file(self, image_id: ImageId) -> Path:
        """For work that needs files. The first call copies all the pictures to the cache."""
        return self._folder / f"row {self.rows[image_id] + 1}"

    @cached_property
    def _folder(self) -> Path:
        folder = cache_folder("pictures") / digest(file_identity(self.path))
        if not folder.is_dir():
            with replacing(folder) as scratch:
                scratch.mkdir()
                for row, content in enumerate(track(self, "Unpacking"), start=1):
                    if content:
                        (scratch / f"row {row}").write_bytes(content)
        return folder
