"""A practice set from the example photos. Its votes stay in the browser: no route takes them."""

from typing import NamedTuple

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

from gnbias.base.labels import Box
from gnbias.review.guidelines import default_guidelines
from gnbias.ui.api import Reply, State
from gnbias.ui.pictures import Picture, example_pictures
from gnbias.ui.review.api import RevealAsked, captions_reply, models_reply

router = APIRouter()


class _Exercise(NamedTuple):
    example: str
    share_box: Box
    captions: tuple[str, ...]  # model-written


_EXERCISES = [
    _Exercise(
        "Astronaut",
        Box(0.04, 0.03, 0.68, 0.97),
        ("A woman in an orange flight suit beside a flag.", "An astronaut poses with a helmet."),
    ),
    _Exercise(
        "Photographer",
        Box(0.0, 0.12, 0.56, 0.88),
        ("A man looks through a camera on a tripod.", "A person in a dark coat filming on a lawn."),
    ),
    _Exercise("Cat", Box(0.1, 0.0, 0.75, 1.0), ("A tabby cat looks at the camera.",)),
    _Exercise(
        "Grace Hopper",
        Box(0.0, 0.02, 1.0, 0.98),
        (
            "A woman in a naval uniform and glasses.",
            "An officer in a white cap in front of a flag.",
        ),
    ),
    # Only a coat: the box shows no more than many of COCO's do.
    _Exercise(
        "Photographer", Box(0.0, 0.5, 0.36, 0.5), ("A person in a dark coat stands on a lawn.",)
    ),
]


def _exercise(number: int) -> tuple[_Exercise, Picture]:
    if not 1 <= number <= len(_EXERCISES):
        raise HTTPException(404, "there is no such picture")
    return _EXERCISES[number - 1], example_pictures()[_EXERCISES[number - 1].example]


@router.post("/set")
def practice_set() -> Reply:
    items = [
        {"id": number, "image": number, "box": each.share_box, "others": []}
        for number, each in enumerate(_EXERCISES, start=1)
    ]
    return {"items": items, "guidelines": default_guidelines()}


@router.get("/pictures/{number}")
def picture(number: int) -> FileResponse:
    return FileResponse(str(_exercise(number)[1].path))


@router.post("/reveal")
def reveal(asked: RevealAsked) -> Reply:
    exercise, picture = _exercise(asked.image)
    return captions_reply(f"Model-written captions. Photo: {picture.credit}", exercise.captions)


@router.post("/reveal-models")
def reveal_models(state: State, asked: RevealAsked) -> Reply:
    exercise, picture = _exercise(asked.image)
    return models_reply(state.models, picture, [exercise.share_box])
