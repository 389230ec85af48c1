"""One picture's two captions, and how ours was made, as HTML."""

from typing import TYPE_CHECKING

from gnbias.base.labels import Label
from gnbias.coco.images import crop
from gnbias.models.folder import Part
from gnbias.ui.marking import mark
from gnbias.ui.pictures import Picture
from gnbias.ui.rendering import data_url, render
from gnbias.ui.shelf import ModelShelf

if TYPE_CHECKING:
    from gnbias.models.pipeline import Comparison

_PICTURE_SIDE = 1000
_CROP_SIDE = 200


def comparison_html(picture: Picture, shelf: ModelShelf, model_name: str, threshold: float) -> str:
    image, coco = picture.open(), picture.coco
    boxes = None
    if coco and coco.has_boxes:
        boxes = [person.share_box.scaled(*image.size) for person in coco.people]
    pipeline = shelf.pipeline(model_name)
    folder, lexicon = pipeline.folder, pipeline.lexicon
    if folder.identity not in picture.results:
        picture.results[folder.identity] = shelf.caption(model_name, image, boxes=boxes)
    result = pipeline.rejudged(picture.results[folder.identity], threshold)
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
        "comparison",
        picture=picture,
        source=data_url(image, _PICTURE_SIDE),
        aspect=image.width / image.height,
        people=people,
        is_detected=boxes is None,
        unseen=result.unseen,
        baseline={
            key: mark(result.baseline, lexicon, against=each) for key, each in finals.items()
        },
        ours={key: mark(each, lexicon, against=result.baseline) for key, each in finals.items()},
        neutral=mark(result.neutral, lexicon),
        final={key: mark(each, lexicon) for key, each in finals.items()},
        why_neutral=_why_neutral(result) if finals["on"] == finals["off"] else None,
        human=[mark(caption, lexicon) for caption in coco.captions] if coco else [],
        was_trained_on=coco and coco.id in folder.training_images,
        model_name=model_name,
        model_summaries=[folder.summary(part) for part in (Part.NEUTRAL, Part.CLASSIFIER)],
    )


def _why_neutral(result: "Comparison") -> str:
    if not result.people:
        return "Nobody was found, so nothing is added."
    if result.people[0].label is Label.INDETERMINATE:
        return "The classifier can’t tell, so the caption stays neutral."
    return "No word in the caption clearly names a labelled person, so it stays as it is."
