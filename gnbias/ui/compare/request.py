"""What the Compare page asks for. Each request is whole, so the server need remember nothing."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from gnbias.base.errors import InputError
from gnbias.base.settings import Settings
from gnbias.data.ids import ImageId
from gnbias.ui.compare.gallery import Gallery
from gnbias.ui.compare.saved import SavedExample, SavedOutput, saved
from gnbias.ui.model_registry import ModelRegistry
from gnbias.ui.pictures import Picture, dataset_picture, example_pictures
from gnbias.ui.state import AppState
from gnbias.ui.uploads import uploaded_picture

_Share = Annotated[float, Field(ge=0, le=1)]


class Asked(Settings):
    number: int = 0  # comes back in each reply, so that the page can drop those that come late
    source: Literal["photo", "gallery", "dataset", "upload"]
    key: str = ""  # a bundled photo's name, or an image's id
    upload: dict[str, Any] | None = None
    caption: str = ""  # the visitor's own
    # None until the visitor chooses. An empty `captioner` is the baseline.
    model: str | None = None
    captioner: str | None = None
    anyway: bool = False  # though the picture awaits the visitor's blind vote
    person: tuple[_Share, _Share, _Share, _Share] | None = None  # the box to put in other scenes


@dataclass(frozen=True)
class Choices:
    model: str
    captioner: str | None  # None for the baseline
    caption: str = ""

    @classmethod
    def of(cls, asked: Asked, models: ModelRegistry) -> "Choices":
        """The gallery was chosen by the shipped models' captions, so it starts with those."""
        model, captioner = models.default, next(iter(models.captioners), None)
        if asked.source == "gallery":
            model, captioner = models.shipped, None
        if asked.captioner is not None:
            captioner = asked.captioner or None
        return cls(asked.model or model, captioner, asked.caption.strip())


@dataclass(frozen=True)
class Found:
    picture: Picture
    output: SavedOutput | None = None
    example: SavedExample | None = None

    def is_among(self, image_ids: set[ImageId]) -> bool:
        return bool(self.picture.image and self.picture.image.id in image_ids)


def find(asked: Asked, state: AppState, gallery: Gallery) -> Found:
    if asked.source == "upload":
        return Found(Picture.of_upload(*uploaded_picture(asked.upload)))
    if asked.source == "dataset":
        if (study := state.wait_for_study()) is None:
            raise InputError("No data set is loaded.")
        return Found(dataset_picture(study.dataset, asked.key))
    if asked.source == "photo" and asked.key in example_pictures():
        return Found(example_pictures()[asked.key], saved().photos[asked.key])
    for each in saved().gallery:
        if str(each.coco_id) == asked.key and (picture := gallery.picture(each.coco_id)):
            return Found(picture, each.output, each)
    raise InputError("This example is no longer here. Reload the page.")
