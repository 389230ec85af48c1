"""Choose the examples of the Compare page, and save what the shipped models say of them.

    python -m benchmarks.gallery COCO_DIR

Run it again whenever the shipped models change. docs/compare.md states the rule.
"""

import json
from collections import Counter
from pathlib import Path

import typer

from gnbias.base.labels import GENDERS, Label
from gnbias.base.progress import track
from gnbias.correction.comparison import Comparison, compare
from gnbias.data.captions.reading import read_dataset
from gnbias.data.dataset import DatasetImage
from gnbias.data.pictures.images import open_image
from gnbias.data.sample import Sample
from gnbias.models.cache import DiskCache
from gnbias.ui.compare.gallery import SCENES
from gnbias.ui.compare.saved import Case, Saved, SavedExample, SavedOutput, saved_file
from gnbias.ui.pictures import example_pictures
from gnbias.words.caption_labels import Strength, caption_gender, tally_captions

_LEAST_SHARE = 0.02  # of the picture, for a person whom a visitor can see
_MOST_OF_A_CASE = 30


def label_of(image: DatasetImage) -> Label | None:
    """Where the human captions agree, and there is no doubt about whom they mean."""
    tally, subject = tally_captions(image.captions), image.subject
    if not subject or subject.share_box.area < _LEAST_SHARE or tally.strength is not Strength.SURE:
        return None
    is_alone = all(each.box.area < subject.box.area / 4 for each in image.people[1:])
    return tally.label if is_alone else None


def case_of(label: Label, result: Comparison) -> Case | None:
    baseline, final = caption_gender(result.baseline), caption_gender(result.final)
    if label not in GENDERS:
        is_abstention = final not in GENDERS and result.people and result.referents
        return Case.ABSTAINS if baseline in GENDERS and is_abstention else None
    if {label, final} == {*GENDERS}:
        return Case.WRONG
    return Case.CORRECTED if final is label and {label, baseline} == {*GENDERS} else None


def main(coco: Path) -> None:
    test = read_dataset(coco).require_split("test")
    labels = {n: label for n, image in test.images.items() if (label := label_of(image))}
    cache, counts = DiskCache(), Counter[Case]()

    def run(path: Path) -> tuple[Comparison, SavedOutput]:
        [result] = compare([Sample("", path, ())], cache=cache)
        return result, SavedOutput.from_result(result, *open_image(path).size)

    gallery = []
    for image_id in track(sorted(labels, key=lambda n: -test.sizes[n]), "Captioning"):
        result, output = run(test.images[image_id].path)
        if case := case_of(labels[image_id], result):
            counts[case] += 1
            if counts[case] <= _MOST_OF_A_CASE:
                gallery.append(SavedExample(coco_id=int(image_id), case=case, output=output))
    photos = {name: run(each.path)[1] for name, each in example_pictures().items() if each.path}
    scenes = {n: run(test.images[str(n)].path)[1] for n in SCENES.values()}
    text = Saved(photos=photos, gallery=gallery, scenes=scenes).model_dump_json()
    rounded = json.loads(text, parse_float=lambda each: round(float(each), 4))
    saved_file().write_text(json.dumps(rounded, separators=(",", ":")) + "\n", encoding="utf-8")
    print(json.dumps({"pictures": len(labels), **counts}))


if __name__ == "__main__":
    typer.run(main)
