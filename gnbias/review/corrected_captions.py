"""The reviewed images' captions in COCO's format, with the agreed gender."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, select

from gnbias.base.labels import Label
from gnbias.base.progress import track
from gnbias.review.schema import images
from gnbias.review.sources import credit
from gnbias.words.inject import regender
from gnbias.words.lexicon import Lexicon
from gnbias.words.parse import Caption

_DESCRIPTION = "The captions of reviewed images, with the reviewed person's gender corrected."


def corrected_captions(
    connection: Connection, labels: Mapping[int, Label], lexicon: Lexicon
) -> tuple[dict[str, Any], dict[str, int]]:
    """The file's content for these labels by image id, and what became of how many captions."""
    entries: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    counts = Counter({"regendered": 0, "made_neutral": 0, "several_people": 0, "unchanged": 0})
    rows = [row for row in connection.execute(select(images)) if row.id in labels]
    for image in track(rows, "Correcting captions"):
        entries.append({"id": image.id, "file_name": image.file_name})
        for original in image.captions:
            caption = regender(original, labels[image.id], lexicon=lexicon)
            annotation = {"id": len(annotations) + 1, "image_id": image.id, "caption": caption}
            parsed = Caption(caption, lexicon)
            if caption != original:
                annotation["original_caption"] = original
                counts["regendered" if parsed.genders else "made_neutral"] += 1
            else:
                counts["several_people" if parsed.names_several else "unchanged"] += 1
            annotations.append(annotation)
    info = {"description": f"{_DESCRIPTION} {credit(connection)}"}
    content = {"info": info, "licenses": [], "images": entries, "annotations": annotations}
    return content, dict(counts)
