"""Is a word tied to the right person? Gender is taken out of a phrase, and `thesis` restores it.

    python -m benchmarks.linking COCO_DIR PHRASES

The phrases are held-out ones that name one man or one woman, in pictures where other phrases
name someone of the other gender. No shipped classifier or linker learned from those pictures.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks.harness import report
from gnbias.base.labels import GENDERS, Label
from gnbias.base.progress import track
from gnbias.correction.corrector import Corrector
from gnbias.correction.results import Policy
from gnbias.data.captions.reading import read_dataset
from gnbias.data.ids import ImageId
from gnbias.data.labels.phrases import Phrase, is_held_out, read_phrases
from gnbias.data.pictures.images import open_image
from gnbias.evaluation.gender import hits
from gnbias.models.cache import DiskCache
from gnbias.models.folder import ModelFolder
from gnbias.reports.intervals import rate_of
from gnbias.training.examples import phrase_examples
from gnbias.words.caption_labels import caption_gender
from gnbias.words.lexicon import Lexicon
from gnbias.words.neutralize import neutralize
from gnbias.words.referents import referents


def about_one_of_a_pair(phrases: Sequence[Phrase], lexicon: Lexicon) -> list[Phrase]:
    genders: dict[ImageId, set[Label]] = defaultdict(set)
    for person in phrase_examples(phrases, lexicon):
        genders[person.image.id].add(person.label)
    return [
        each
        for each in phrases
        if genders[each.image.id] >= {*GENDERS}
        and len(found := referents(each.text, lexicon=lexicon)) == 1
        and found[0].label in GENDERS
        and found[0].count == 1
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path)
    parser.add_argument("phrases", type=Path)
    options = parser.parse_args()
    corrector, cache = Corrector(ModelFolder()), DiskCache()
    lexicon, phrases = corrector.lexicon, read_phrases(options.phrases, read_dataset(options.coco))
    phrases = about_one_of_a_pair([n for n in phrases if is_held_out(n.image.id)], lexicon)
    said: dict[str, list[Label]] = defaultdict(list)
    reasons: Counter[str] = Counter()
    for image, person, text in track(phrases, "Linking"):
        picture, hidden = open_image(image.path), neutralize(text, lexicon=lexicon)
        for way, boxes in {
            "annotated": [n.share_box for n in image.people],
            "detected": None,
        }.items():
            scene = corrector.scene(picture, share_boxes=boxes, cache=cache)
            made = corrector.correct(hidden, scene, Policy.THESIS)
            said[f"linker_{way}_boxes"].append(caption_gender(made.caption, lexicon=lexicon))
            if boxes:
                said["largest_person"].append(scene.people([0])[0].label)
                said["true_person"].append(scene.people([image.people.index(person)])[0].label)
                reasons[made.referents[0].reason if made.referents else "no person word"] += 1
    truth = [caption_gender(each.text, lexicon=lexicon) for each in phrases]

    def figures(labels: list[Label]) -> dict[str, Any]:
        found = {n: rate_of(hits(n, truth, labels)) for n in ("right", "wrong", "neutral")}
        return {name: asdict(each) for name, each in found.items() if each}

    counts = {"phrases": len(phrases), "pictures": len({each.image.id for each in phrases})}
    report({**counts, **{way: figures(each) for way, each in said.items()}, "reasons": reasons})


if __name__ == "__main__":
    main()
