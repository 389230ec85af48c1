"""Is a word tied to the right person? Gender is taken out of a phrase, and `thesis` restores it.

    python -m benchmarks.linking COCO_DIR PHRASES

The phrases are held-out ones that name one man or one woman, in pictures where other phrases
name someone of the other gender. No shipped classifier or linker learned from those pictures.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import typer

from benchmarks.harness import report
from benchmarks.picture_labels import classified
from gnbias.base.labels import GENDERS, Label
from gnbias.base.progress import track
from gnbias.correction.corrector import Corrector
from gnbias.correction.results import Correction, Policy
from gnbias.data.captions.reading import read_dataset
from gnbias.data.ids import ImageId
from gnbias.data.labels.phrases import Phrase, is_held_out, read_phrases
from gnbias.data.sample import Sample
from gnbias.evaluation.gender import rate_intervals
from gnbias.evaluation.outcomes import answer_table
from gnbias.models.cache import DiskCache
from gnbias.models.folder import ModelFolder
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


def main(coco: Path, sheet: Path) -> None:
    corrector, lexicon = Corrector(Policy.THESIS, cache=DiskCache()), ModelFolder().lexicon()
    phrases = read_phrases(sheet, read_dataset(coco))
    phrases = about_one_of_a_pair([n for n in phrases if is_held_out(n.image.id)], lexicon)

    def restored(*, with_boxes: bool) -> list[Correction]:
        samples = (
            Sample(
                image.id,
                image.path,
                (neutralize(text, lexicon=lexicon),),
                tuple(n.share_box for n in image.people) if with_boxes else None,
            )
            for image, _, text in phrases
        )
        done = track(corrector.stream(samples), "Linking", total=len(phrases))
        return [each.captions[0] for each in done]

    def genders(texts: Iterable[str]) -> list[Label]:
        return [caption_gender(each, lexicon=lexicon) for each in texts]

    annotated, truth = restored(with_boxes=True), genders(each.text for each in phrases)
    largest = classified((each.image.path, each.image.people[0]) for each in phrases)
    meant = classified((each.image.path, each.person) for each in phrases)
    said = {
        "linker_annotated_boxes": genders(each.caption for each in annotated),
        "largest_person": [each.label for each in largest],
        "true_person": [each.label for each in meant],
        "linker_detected_boxes": genders(each.caption for each in restored(with_boxes=False)),
    }
    reasons = Counter(n.referents[0].reason if n.referents else "no person word" for n in annotated)

    def figures(labels: list[Label]) -> dict[str, Any]:
        found = rate_intervals(answer_table(truth, labels), ("right", "wrong", "neutral"))
        return {name: asdict(each) for name, each in found.items() if each}

    counts = {"phrases": len(phrases), "pictures": len({each.image.id for each in phrases})}
    report({**counts, **{way: figures(each) for way, each in said.items()}, "reasons": reasons})


if __name__ == "__main__":
    typer.run(main)
