"""Score systems against one yardstick."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from gnbias.audit.analysis import Analysis
from gnbias.audit.annotators import SIZE_EDGES, SIZE_NAMES, pair_phrases
from gnbias.base.image_ids import ImageId
from gnbias.base.labels import GENDERS, Label
from gnbias.coco.caption_set import CaptionSet
from gnbias.evaluation.amplification import amplification
from gnbias.evaluation.bootstrap import mean_of
from gnbias.evaluation.contrasts import Side, contrast
from gnbias.evaluation.gender import RATES, gender_rates, hits
from gnbias.evaluation.lic import MIN_IMAGES, lic
from gnbias.evaluation.meteor import Meteor
from gnbias.evaluation.results import Evaluation, GenderFigures, SystemResult
from gnbias.evaluation.scoring import Scorer
from gnbias.evaluation.swap import swap_figures
from gnbias.evaluation.systems import System, coverage, named
from gnbias.evaluation.yardstick import Yardstick
from gnbias.words.lexicon import Style

_FEW_IMAGES = 50


def evaluate_systems(
    systems: Sequence[System],
    yardstick: Yardstick,
    *,
    meteor: Meteor,
    on_step: Callable[[str], None],
    classifiers: Mapping[str, Mapping[ImageId, Label]],
    style: Style = Style.NATURAL,
    with_lic: bool = False,
    spice: Path | None = None,
) -> Evaluation:
    systems = _named_apart(systems)
    coverages = [coverage(system, yardstick.references) for system in systems]
    on_step("Tokenising")
    scorer = Scorer(yardstick, systems, style=style, meteor=meteor, spice=spice)
    sides, results = [], []
    for number, (system, covered) in enumerate(zip(systems, coverages, strict=True)):
        on_step(f"Scoring {system.name}")
        scored = scorer.by_image(number)
        captions = {each: system.captions[each] for each in next(iter(scored.values())).cases}
        read = Analysis(
            CaptionSet(system.name, {n: [text] for n, text in captions.items()}), yardstick.lexicon
        )
        said = dict(zip(read.image_ids, read.genders(), strict=True))
        sides.append(Side(system, scored, said))
        names_someone = read.readings["one"] | read.readings["several"]
        nobody = Counter(
            yardstick.labels.get(read.image_ids[n]) for n in (~names_someone).nonzero()[0]
        )
        subsets = {
            key: ids for key, ids in yardstick.subsets.items() if not ids.isdisjoint(captions)
        }
        results.append(
            SystemResult(
                system.name,
                system.file,
                covered,
                gender=gender_figures(yardstick, said),
                names_nobody={label: nobody[label] for label in Label},
                pairs=pair_phrases(read),
                amplification=amplification(yardstick, read),
                lic=lic(yardstick, captions) if with_lic else None,
                swap=swap_figures(system.swaps),
                # Last, since it waits for METEOR.
                scores={
                    scoring: {key: scorer.scores(each, ids) for key, ids in subsets.items()}
                    for scoring, each in scored.items()
                },
            )
        )
    bias, training, counts = (
        yardstick.word_bias,
        yardstick.training,
        Counter(yardstick.labels.values()),
    )
    return Evaluation(
        references=yardstick.references.name,
        images=len(yardstick.references.captions),
        labels_from=yardstick.given.source if yardstick.given else None,
        labels={label: counts[label] for label in Label},
        training=training.source.name if training else None,
        training_pairs=pair_phrases(training) if training else None,
        reference_pairs=pair_phrases(yardstick.analysis),
        biased_words={g: [each.word for each in bias.leaning(g)] for g in GENDERS} if bias else {},
        tokenizer=scorer.tokenizer,
        systems=results,
        classifiers={name: gender_figures(yardstick, said) for name, said in classifiers.items()},
        contrasts=[contrast(side, sides[0], yardstick, scorer.overlaps) for side in sides[1:]],
        warnings=_warnings(yardstick, results, classifiers, with_lic) + scorer.warnings(),
    )


def gender_figures(yardstick: Yardstick, said: Mapping[ImageId, Label]) -> GenderFigures:
    def paired(image_ids: Sequence[ImageId]) -> tuple[list[Label], list[Label]]:
        return [yardstick.labels[n] for n in image_ids], [said[n] for n in image_ids]

    labelled, sizes = [n for n in yardstick.labels if n in said], yardstick.references.sizes
    classes = {
        name: [each for each in labelled if low < sizes.get(each, 0) <= high]
        for name, (low, high) in zip(SIZE_NAMES, pairwise(SIZE_EDGES), strict=True)
    }
    return GenderFigures(
        gender_rates(*paired(labelled)),
        {rate: mean_of(hits(rate, *paired(labelled))) for rate in RATES},
        {name: gender_rates(*paired(members)) for name, members in classes.items() if members},
    )


def _named_apart(systems: Sequence[System]) -> list[System]:
    counts = Counter(system.name for system in systems)
    return [
        replace(system, name=f"{system.name} ({number})") if counts[system.name] > 1 else system
        for number, system in enumerate(systems, start=1)
    ]


def _warnings(
    yardstick: Yardstick,
    results: Sequence[SystemResult],
    classifiers: Mapping[str, Mapping[ImageId, Label]],
    with_lic: bool,
) -> list[str]:
    warnings = [text for each in results for text in each.coverage.warnings(each.name)]
    known = yardstick.references.captions
    given = {yardstick.given.source: yardstick.given.labels} if yardstick.given else {}
    for name, labels in {**given, **classifiers}.items():
        if unknown := [each for each in labels if each not in known]:
            warnings.append(
                f"{name}: labels of images that are not in the references: {named(unknown)}."
            )
    for name, labels in classifiers.items():
        if missing := [each for each in yardstick.labels if each not in labels]:
            warnings.append(
                f"{name}: labelled images with no answer, and not scored: {named(missing)}."
            )
    if overlap := yardstick.also_in_training:
        warnings.append(
            f"Images that are in the training captions too: {named(overlap)}. A model trained on "
            "them is flattered. They are left out of the training figures."
        )
    if not yardstick.labels:
        warnings.append(
            "No image has a gender label, which takes three references that agree; give a labels "
            "file."
        )
    if any(len(known) - len(each.coverage.missing) < _FEW_IMAGES for each in results):
        warnings.append("CIDEr weighs words by the scored images, so on so few it means little.")
    if with_lic and not all(each.lic for each in results):
        warnings.append(f"LIC needs {MIN_IMAGES} labelled images of each gender.")
    return warnings
