"""One picture's two captions, and how ours was made, as HTML."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from PIL import Image

from gnbias.base.labels import Label
from gnbias.data.pictures import crop
from gnbias.hosting.space import on_zero_gpu
from gnbias.models.folder import Part
from gnbias.ui.marking import mark
from gnbias.ui.model_registry import ModelRegistry
from gnbias.ui.pictures import Picture
from gnbias.ui.rendering import data_url, render

if TYPE_CHECKING:
    from gnbias.models.pipeline import Comparison, Pipeline

_PICTURE_SIDE = 1000
_CROP_SIDE = 200


def comparison_steps(
    picture: Picture, models: ModelRegistry, model_name: str, threshold: float
) -> Iterator[str]:
    """The captions as soon as they are known, and then with the people who do not bear on them."""
    image, known = picture.open(), picture.image
    boxes = None
    if known and known.has_boxes:
        boxes = [person.share_box.scaled(*image.size) for person in known.people]
    pipeline = models.pipeline(model_name)
    key, show = pipeline.folder.identity, partial(_html, picture, image, pipeline, model_name)
    if key not in picture.results:
        caption = partial(models.caption, model_name, image, boxes=boxes, memory={})
        if not on_zero_gpu():  # where each call waits for a GPU, and remembers nothing
            yield show(caption(at_least=0, threshold=threshold), is_partial=True)
        picture.results[key] = caption()
    yield show(pipeline.rejudged(picture.results[key], threshold), is_partial=False)


def _html(
    picture: Picture,
    image: Image.Image,
    pipeline: "Pipeline",
    model_name: str,
    result: "Comparison",
    *,
    is_partial: bool,
) -> str:
    folder, lexicon, known = pipeline.folder, pipeline.lexicon, picture.image
    people = [
        {
            "place": person.box.scaled(100 / image.width, 100 / image.height),
            "crop": data_url(crop(image, person.box), _CROP_SIDE),
            "label": person.label,
            "probabilities": person.probabilities,
        }
        for person in result.people
    ]
    finals = {"on": result.final, "off": pipeline.final_caption(result.neutral, [])}
    return render(
        "compare/comparison",
        picture=picture,
        source=data_url(image, _PICTURE_SIDE),
        aspect=image.width / image.height,
        people=people,
        is_partial=is_partial,
        unseen=result.unseen,
        baseline={
            key: mark(result.baseline, lexicon, against=each) for key, each in finals.items()
        },
        ours={key: mark(each, lexicon, against=result.baseline) for key, each in finals.items()},
        neutral=mark(result.neutral, lexicon),
        final={key: mark(each, lexicon) for key, each in finals.items()},
        why_neutral=_why_neutral(result)
        if finals["on"] == finals["off"] and not is_partial
        else None,
        human=[mark(caption, lexicon) for caption in known.captions] if known else [],
        sendable={
            person.annotation_id: data_url(
                crop(image, person.share_box.scaled(*image.size)), _CROP_SIDE // 2
            )
            for person in (known.people if known else ())
        },
        was_trained_on=known and folder.trained_among([known]),
        model_name=model_name,
        model_summaries=[folder.summary(part) for part in (Part.NEUTRAL, Part.CLASSIFIER)],
    )


def _why_neutral(result: "Comparison") -> str:
    if not result.people:
        return "Nobody was found, so nothing is added."
    if result.people[0].label is Label.INDETERMINATE:
        return "The classifier can’t tell, so the caption stays neutral."
    return "No word in the caption clearly names a labelled person, so it stays as it is."
