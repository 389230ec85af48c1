"""The pictures that Compare offers: examples that need no data set, and pages of COCO."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from gnbias.base.errors import InputError
from gnbias.base.image_ids import parse_image_id
from gnbias.coco.dataset import CocoImage, Dataset
from gnbias.coco.images import open_image
from gnbias.ui.rendering import data_url
from gnbias.words.caption_labels import tally_captions

_PAGE_SIZE = 12
_THUMBNAIL_SIDE = 200
_EXAMPLES = [
    ("skimage", "data/astronaut.png", "Astronaut", "NASA, public domain"),
    ("skimage", "data/camera.png", "Photographer", "Lav Varshney, CC0"),
    (
        "matplotlib",
        "mpl-data/sample_data/grace_hopper.jpg",
        "Grace Hopper",
        "US Navy, public domain",
    ),
    ("skimage", "data/chelsea.png", "Cat", "Stefan van der Walt, CC0"),
]


@dataclass(frozen=True)
class Picture:
    path: Path
    name: str
    credit: str = ""
    coco: CocoImage | None = None

    @classmethod
    def of_coco(cls, image: CocoImage) -> "Picture":
        return cls(image.path, f"COCO {image.id}", f"{image.split} split", image)

    @property
    def thumbnail(self) -> str | None:
        return _thumbnail(self.path)


@lru_cache(maxsize=512)
def _thumbnail(path: Path) -> str | None:
    try:
        return data_url(open_image(path), _THUMBNAIL_SIDE)
    except InputError:
        return None  # picking it tells why


def example_pictures() -> dict[str, Picture]:
    """Public-domain and CC0 photos that dependencies ship, found without importing those."""
    examples = {}
    for package, file, name, credit in _EXAMPLES:
        spec = find_spec(package)
        if spec and spec.origin and (path := Path(spec.origin).parent / file).is_file():
            examples[name] = Picture(path, name, credit)
    return examples


@dataclass(frozen=True)
class Page:
    pictures: dict[str, Picture]  # by image id
    number: int  # from 0
    pages: int
    total: int
    hidden: int


class CocoBrowser:
    FILTERS: dict[str, Callable[[CocoImage], bool]] = {
        "With a person": lambda image: bool(image.people),
        "Conflicting captions": lambda image: tally_captions(image.captions).conflicts,
        "All": lambda image: True,
    }

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._lists: dict[str, list[CocoImage]] = {}

    def page(self, shown: str, number: int, hidden: set[int]) -> Page:
        """Past either end, the pages wrap round."""
        listed = self._listed(shown)
        images = [image for image in listed if image.id not in hidden] if hidden else listed
        pages = max(-(-len(images) // _PAGE_SIZE), 1)
        number %= pages
        on_page = images[number * _PAGE_SIZE : (number + 1) * _PAGE_SIZE]
        pictures = {str(image.id): Picture.of_coco(image) for image in on_page}
        return Page(pictures, number, pages, len(images), len(listed) - len(images))

    def find(self, typed: str) -> Picture:
        image_id = parse_image_id(typed)
        if image_id is None or image_id not in self._dataset.images:
            raise InputError(f"The loaded COCO folder has no image {typed[:40]!r}.")
        return Picture.of_coco(self._dataset.images[image_id])

    def _listed(self, shown: str) -> list[CocoImage]:
        if shown not in self._lists:
            belongs = self.FILTERS[shown]
            self._lists[shown] = [each for each in self._dataset.images.values() if belongs(each)]
        return self._lists[shown]
