"""One picture's captions as HTML, in every version that the threshold and the policy can give.

The page picks among the versions itself, so those two controls never wait for the server.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from PIL import Image

from gnbias.correction.comparison import Comparison, judged, ungendered
from gnbias.correction.results import Policy
from gnbias.data.pictures.images import crop, data_url
from gnbias.models.folder import ModelFolder, Part
from gnbias.ui.compare.referents import Mentions
from gnbias.ui.compare.request import Selection
from gnbias.ui.marking import mark
from gnbias.ui.model_registry import ModelRegistry
from gnbias.ui.rendering import render
from gnbias.words.language import is_english

_PICTURE_SIDE = 1000
_CROP_SIDE = 200
_LONG_CAPTION = 160  # characters, from which it is set in smaller type
_ABOVE_ALL = 2.0  # a threshold that no probability reaches
# By the `data-slot` that they fill, outer ones first: HTML, or a list of its versions.
Slots = dict[str, str | list[dict[str, Any]]]


class Version(NamedTuple):
    policy: Policy | None
    up_to: float  # the highest threshold that gives it
    result: Comparison

    def of(self, html: str) -> dict[str, Any]:
        return {"policy": self.policy, "upTo": self.up_to, "html": html}


def versions(folder: ModelFolder, linked: Comparison) -> Iterator[Version]:
    policies = list(Policy) if linked.policy else [None]
    for policy, up_to in product(policies, [*linked.thresholds, _ABOVE_ALL]):
        evidence = linked.evidence.at(up_to)
        result = judged(folder, linked.baseline, linked.neutral, policy, evidence)
        yield Version(policy, up_to, result)


def comparison_slots(
    found: Selection,
    image: Image.Image,
    models: ModelRegistry,
    linked: Comparison,
    *,
    is_partial: bool = False,
    is_saved: bool = False,
) -> Slots:
    choices, picture = found.choices, found.picture
    folder = models.folder(choices.model)
    lexicon, known, is_own = folder.lexicon(), picture.image, linked.policy is None
    captioner = None if choices.caption else choices.captioner
    common = {
        "places": [p.box.scaled(100 / image.width, 100 / image.height) for p in linked.people],
        "is_partial": is_partial,
        "is_own": is_own,
        "is_pasted": bool(choices.caption),
        "captioner": captioner,
        "prompt": captioner and models.captioner(captioner).prompt,
        "is_english": is_own or is_english(linked.baseline),
        "is_long": len(linked.baseline) > _LONG_CAPTION,
    }
    changing: dict[str, list[dict[str, Any]]] = {"boxes": [], "captions": [], "steps": []}
    off = ungendered(folder, linked)
    for version in versions(folder, linked):
        result = version.result
        mentions = Mentions(result, linked.referents, lexicon)
        finals = {"on": result.final, "off": off}
        is_as_chosen = is_saved and result.final == linked.final
        values = {
            "result": result,
            "case": found.example.case if found.example and is_as_chosen else None,
            "baseline": {
                key: mentions.runs(result.baseline, against=each, are_linked=not is_own)
                for key, each in finals.items()
            },
            "compared": {k: mentions.runs(v, against=result.baseline) for k, v in finals.items()},
            "neutral": mentions.runs(result.neutral),
            "final": {key: mentions.runs(each) for key, each in finals.items()},
            "referents": mentions.explained(),
        }
        for slot, own in changing.items():
            own.append(version.of(render(f"compare/{slot}", **common, **values)))
    figure = render(
        "compare/figure",
        picture=picture,
        source=data_url(image, _PICTURE_SIDE),
        aspect=image.width / image.height,
        has_own_boxes=bool(known and known.has_boxes) and not is_saved,
        was_trained_on=known and folder.trained_among([known]),
    )
    crops = {
        f"crop-{n}": render("compare/crop", source=data_url(crop(image, p.box), _CROP_SIDE), n=n)
        for n, p in enumerate(linked.people, start=1)
    }
    parts = [Part.NEUTRAL, Part.CLASSIFIER] if is_own else [Part.CLASSIFIER]
    footer = render(
        "compare/footer",
        name=choices.model,
        is_saved=is_saved,
        summaries=[folder.summary(part) for part in parts],
    )
    return {"figure": figure, **changing, **crops, "footer": footer}


def human_captions(found: Selection, image: Image.Image, folder: ModelFolder) -> str:
    """What the data set says of its picture, and the buttons that send its people to review."""
    if (known := found.picture.image) is None:
        return ""
    return render(
        "compare/human",
        image_id=known.id,
        human=[mark(caption, folder.lexicon()) for caption in known.captions],
        sendable={
            person.annotation_id: data_url(
                crop(image, person.share_box.scaled(*image.size)), _CROP_SIDE // 2
            )
            for person in known.people
        },
    )
