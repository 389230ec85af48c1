"""The pictures that Compare offers: examples that need no data set, and pages of one."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from PIL import Image

from gnbias.base.errors import InputError
from gnbias.base.paths import shipped
from gnbias.data.dataset import Dataset, DatasetImage
from gnbias.data.pictures.images import data_url, open_image
from gnbias.words.caption_labels import tally_captions

_PAGE_SIZE = 12
_THUMBNAIL_SIDE = 200
_EXAMPLES = [
    ("astronaut.png", "Astronaut", "NASA, public domain"),
    ("photographer.png", "Photographer", "Lav Varshney, CC0"),
    ("grace_hopper.jpg", "Grace Hopper", "US Navy, public domain"),
    ("cat.png", "Cat", "Stefan van der Walt, CC0"),
]


@dataclass(frozen=True)
class Picture:
    name: str
    open: Callable[[], Image.Image]
    credit: str = ""
    image: DatasetImage | None = None
    path: Path | None = None  # of an example
    thumbnail: str | None = None
    files: tuple[str, ...] = ()  # its names, by which a later study may know it

    @classmethod
    def of_dataset(cls, image: DatasetImage) -> "Picture":
        name = f"Image {image.id}"
        return cls(
            name,
            lambda: open_image(image.file(retries=False), name=name),
            f"{image.split} split",
            image,
        )

    @classmethod
    def of_upload(cls, image: Image.Image, name: str) -> "Picture":
        return cls(name, lambda: image, files=(name,))

    def with_thumbnail(self) -> "Picture":
        with suppress(InputError):  # picking it tells why
            return replace(self, thumbnail=data_url(self.open(), _THUMBNAIL_SIDE))
        return self


def dataset_picture(dataset: Dataset, typed: str) -> Picture:
    """By its id or file name."""
    image_id = typed if typed in dataset.images else dataset.index.find(typed.strip())
    if image_id is None:
        raise InputError(f"The loaded data set has no image {typed[:40]!r}.")
    return Picture.of_dataset(dataset.images[image_id])


def pictures_of(images: Sequence[DatasetImage]) -> list[Picture]:
    """With their thumbnails made side by side, since each may have to be fetched."""
    with ThreadPoolExecutor(_PAGE_SIZE) as pool:
        return list(pool.map(Picture.with_thumbnail, map(Picture.of_dataset, images)))


@cache
def example_pictures() -> dict[str, Picture]:
    examples = {}
    for file, name, credit in _EXAMPLES:
        path = shipped("assets/examples") / file
        picture = Picture(name, partial(open_image, path), credit, path=path)
        examples[name] = picture.with_thumbnail()
    return examples


@dataclass(frozen=True)
class Page:
    pictures: dict[str, Picture]  # by image id
    number: int  # from 0
    pages: int
    total: int


class DatasetBrowser:
    FILTERS: dict[str, Callable[[DatasetImage], bool]] = {
        "With a person": lambda image: bool(image.people),
        "Conflicting captions": lambda image: tally_captions(image.captions).conflicts,
        "All": lambda image: True,
    }

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self._lists: dict[str, list[DatasetImage]] = {}

    def page(self, shown: str, number: int) -> Page:
        """Past either end, the pages wrap round."""
        images = self._listed(shown)
        pages = max(-(-len(images) // _PAGE_SIZE), 1)
        number %= pages
        on_page = images[number * _PAGE_SIZE : (number + 1) * _PAGE_SIZE]
        pictures = dict(
            zip((str(image.id) for image in on_page), pictures_of(on_page), strict=True)
        )
        return Page(pictures, number, pages, len(images))

    def _listed(self, shown: str) -> list[DatasetImage]:
        if shown not in self._lists:
            belongs = self.FILTERS[shown]
            self._lists[shown] = [each for each in self.dataset.images.values() if belongs(each)]
        return self._lists[shown]
