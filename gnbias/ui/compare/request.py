"""What the Compare page asks for. Each request is whole, so the server need remember nothing."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import gradio as gr
from pydantic import Field
from starlette.requests import Request

from gnbias.base.errors import InputError
from gnbias.base.settings import Settings
from gnbias.ui.compare.gallery import Gallery
from gnbias.ui.compare.saved import SavedExample, SavedOutput, saved
from gnbias.ui.model_registry import ModelRegistry
from gnbias.ui.pictures import ShownPicture, dataset_picture, example_pictures
from gnbias.ui.state import AppState
from gnbias.ui.uploads import uploaded_picture
from gnbias.ui.viewer import Viewer

_Share = Annotated[float, Field(ge=0, le=1)]


class CompareRequest(Settings):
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
    def of(cls, body: CompareRequest, models: ModelRegistry) -> "Choices":
        """The gallery was chosen by the shipped models' captions, so it starts with those."""
        model, captioner = models.default, next(iter(models.captioners), None)
        if body.source == "gallery":
            model, captioner = models.shipped, None
        if body.captioner is not None:
            captioner = body.captioner or None
        return cls(body.model or model, captioner, body.caption.strip())


@dataclass(frozen=True)
class Selection:
    """What a request means, for the one who sent it."""

    viewer: Viewer
    choices: Choices
    picture: ShownPicture
    output: SavedOutput | None
    example: SavedExample | None
    is_withheld: bool  # it awaits the viewer's blind vote

    def record_seen(self) -> str:
        """Gives the HTML that has to go with its captions."""
        known = self.picture.image
        return self.viewer.sees_captions_of([known.id] if known else [], self.picture.files)


def find(
    body: CompareRequest, request: Request | gr.Request, state: AppState, gallery: Gallery
) -> Selection:
    viewer = state.viewer(request, wait=body.source == "dataset")
    picture, output, example = _picture(body, viewer, gallery)
    choices = Choices.of(body, state.models)
    if choices.model not in state.offered_models(viewer):
        raise InputError(f"there is no model named {choices.model[:80]!r}; reload the page")
    is_withheld = bool(picture.image and not body.anyway and picture.image.id in viewer.awaited())
    return Selection(viewer, choices, picture, output, example, is_withheld)


def _picture(
    body: CompareRequest, viewer: Viewer, gallery: Gallery
) -> tuple[ShownPicture, SavedOutput | None, SavedExample | None]:
    if body.source == "upload":
        return ShownPicture.of_upload(*uploaded_picture(body.upload)), None, None
    if body.source == "dataset":
        return dataset_picture(viewer.require_dataset(), body.key), None, None
    if body.source == "photo" and body.key in example_pictures():
        return example_pictures()[body.key], saved().photos[body.key], None
    for each in saved().gallery:
        if str(each.coco_id) == body.key and (picture := gallery.picture(each.coco_id, viewer)):
            return picture, each.output, each
    raise InputError("This example is no longer here. Reload the page.")
