"""The pictures of a captions file, in a folder or in another data set."""

from contextlib import suppress
from pathlib import Path, PurePosixPath

from gnbias.base.errors import InputError, option
from gnbias.base.labels import Box
from gnbias.data.captions.reading import ShardPictures, matched_ids, read_dataset
from gnbias.data.captions.shards import Shard
from gnbias.data.dataset import Dataset
from gnbias.data.ids import ImageId, path_in
from gnbias.data.labels.instances import UprightPeople
from gnbias.data.pictures.embedded import EmbeddedPictures
from gnbias.data.source import Source


class PictureFinder:
    def __init__(self, captions: Dataset, holder: Dataset | None = None) -> None:
        """`holder` is another data set, which has the pictures."""
        self.captions, self.holder = captions, holder
        self._matched = matched_ids(captions, holder) if holder else {}
        names = holder.file_names.values() if holder else ()
        self._taken = {PurePosixPath(path_in(name)).name for name in names}

    @classmethod
    def read(
        cls, source: Source, *, with_boxes: bool = True, only: Shard | None = None
    ) -> "PictureFinder":
        """`source.images` may be a data set. A model's captions are read before people's."""
        place, holder = source.images, None
        if place and not place.exists():
            raise InputError(f"{place}: no such folder or file")
        if place and not place.is_dir():
            holder = read_dataset(Source(path=place, instances=source.instances))
            source = source.model_copy(update={"images": None, "instances": None})
        elif place and place.resolve() != source.path.resolve():
            # Most folders hold only pictures, or several files of captions beside them.
            with suppress(InputError):
                holder = read_dataset(place, with_boxes=with_boxes)
        return cls(
            read_dataset(
                source, are_results=True, with_boxes=with_boxes, for_writing=True, only=only
            ),
            holder,
        )

    @property
    def place(self) -> Path:
        """Where the pictures are looked for."""
        source = self.captions.source
        return self.holder.source.path if self.holder else source.images or source.folder

    def require_any(self, *, with_boxes: bool) -> None:
        """A wrong folder would take every gender out, and look like a finished run."""
        dataset = self.captions
        if not (any(map(self.embedded, dataset.shards)) or any(map(self.is_there, dataset.ids))):
            name = dataset.file_names.get(dataset.ids[0], dataset.ids[0])
            raise InputError(
                f"{dataset.name}: none of its pictures, such as {name}, is in {self.place}. "
                "Name their folder with "
                + option("images")
                + ", or do without them with "
                + option("policy", "neutral")
            )
        if with_boxes and not any(each.people_as_drawn for each in (dataset, self.holder) if each):
            raise InputError(
                f"{self.place}: it has no boxes of people. Give them with "
                + option("instances")
                + ", or leave "
                + option("boxes")
                + " out to have the detector find them"
            )

    @property
    def _own(self) -> ShardPictures | None:
        """None if other pictures were named in place of those that the files hold."""
        own = self.captions.picture_path
        if isinstance(own, ShardPictures) and own.uses_embedded and not self.holder:
            return own
        return None

    def embedded(self, shard: Shard) -> EmbeddedPictures | None:
        return shard.embedded if self._own else None

    def picture(self, image_id: ImageId, embedded: bytes | None) -> Path | bytes:
        """`embedded` is what its row holds. Nothing is copied to the cache for it."""
        return embedded or (self._own.in_folder if self._own else self.path)(image_id)

    def home(self, image_id: ImageId) -> tuple[Dataset, ImageId]:
        """The data set that has the picture, and its id there."""
        if self.holder and image_id in self._matched:
            return self.holder, self._matched[image_id]
        return self.captions, image_id

    def path(self, image_id: ImageId) -> Path:
        """Where it is, or else would be. Raises if the id could mean the wrong picture."""
        dataset, own_id = self.home(image_id)
        path = dataset.picture_path(own_id)
        is_stray = self.holder and dataset is self.captions
        # 5.jpg may be the other data set's image 9.
        if is_stray and (not dataset.source.images or path.name in self._taken):
            raise InputError(f"{self.place}: it has no image {image_id}")
        return path

    def is_there(self, image_id: ImageId) -> bool:
        with suppress(InputError, OSError):
            return self.home(image_id)[0].on_demand or self.path(image_id).is_file()
        return False

    def share_boxes(
        self, image_id: ImageId, embedded: bytes | None = None
    ) -> tuple[Box, ...] | None:
        """The annotated people's, or None where the detector has to find them."""
        if embedded and isinstance(self.captions.people, UprightPeople):
            self.captions.people.orientation(image_id, embedded)  # so that it needs no file
        dataset, own_id = self.home(image_id)
        people = self.captions.people.get(image_id, dataset.people.get(own_id))
        return None if people is None else tuple(each.share_box for each in people)
