"""An export's captions, with the agreed gender: in COCO's format, and in the user's own files."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, select

from gnbias.base.errors import InputError
from gnbias.base.outputs import write_json
from gnbias.base.progress import track
from gnbias.data.captions.reading import read_dataset, write_dataset
from gnbias.data.ids import ImageId, as_json
from gnbias.data.labels.export import ImageLabels
from gnbias.review.datasets import credit, loaded_datasets, require_same_pictures
from gnbias.review.schema import images
from gnbias.words.lexicon import Lexicon
from gnbias.words.parse import Caption

_DESCRIPTION = "The captions of reviewed images, with the reviewed person's gender corrected."


def write_coco_captions(
    connection: Connection, labels: Mapping[ImageId, ImageLabels], lexicon: Lexicon, out: Path
) -> dict[str, int]:
    """Of the labelled images alone. Returns what became of how many captions."""
    entries: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    counts = Counter({"regendered": 0, "made_neutral": 0, "several_people": 0, "unchanged": 0})
    rows = [row for row in connection.execute(select(images)) if row.name in labels]
    for image in track(rows, "Correcting captions"):
        image_id = as_json(image.name)
        entries.append({"id": image_id, "file_name": image.file_name})
        for original in image.captions:
            caption = labels[image.name].corrected(original, lexicon)
            annotation = {"id": len(annotations) + 1, "image_id": image_id, "caption": caption}
            parsed = Caption(caption, lexicon)
            if caption != original:
                annotation["original_caption"] = original
                counts["regendered" if parsed.genders else "made_neutral"] += 1
            else:
                counts["several_people" if parsed.names_several else "unchanged"] += 1
            annotations.append(annotation)
    info = {"description": f"{_DESCRIPTION} {credit(connection)}"}
    content = {"info": info, "licenses": [], "images": entries, "annotations": annotations}
    write_json(out, content, indent=None)
    return dict(counts)


def write_own_files(
    connection: Connection, labels: Mapping[ImageId, ImageLabels], lexicon: Lexicon, out: Path
) -> tuple[int | None, list[str]]:
    """Returns how many captions changed, or None if no file was written, and any warnings.

    A data set that has gone costs only its own files, so that the votes can always be exported.
    """

    def corrected(image_id: ImageId, caption: str) -> str:
        return labels[image_id].corrected(caption, lexicon) if image_id in labels else caption

    loaded, changed = loaded_datasets(connection), []
    causes = [] if loaded else ["the study does not know where its data set is"]
    for number, each in enumerate(loaded, start=1):
        folder, path = out / str(number) if loaded[1:] else out, each.source.path
        try:
            dataset = read_dataset(each.source)
            require_same_pictures(connection, dataset)
        except InputError as error:
            causes.append(str(error))
            continue
        changed.append(
            write_dataset(dataset, corrected, folder if path.is_dir() else folder / path.name)
        )
    warnings = [
        f"Your own caption files are not in the export: {cause}. Run `gnbias review load PATH` on "
        "the data set, and export again."
        for cause in causes
    ]
    return sum(changed) if changed else None, warnings
