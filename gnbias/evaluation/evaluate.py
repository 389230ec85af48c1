"""Score systems against the references, and each later one against the first."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gnbias.audit.analysis import Analysis
from gnbias.audit.annotators import pair_phrases
from gnbias.base.labels import GENDERS, Label
from gnbias.data.dataset import Dataset
from gnbias.data.ids import ImageId, as_json
from gnbias.evaluation.bias import LIC_MIN_IMAGES, bias_figures
from gnbias.evaluation.bootstrap import mean_of
from gnbias.evaluation.gender import RATES, GenderFigures, Outcome, gender_figures, hits
from gnbias.evaluation.java import Meteor
from gnbias.evaluation.labels import GivenLabels, person_name
from gnbias.evaluation.quality import Overlaps, Scored, Scorer, Scoring
from gnbias.evaluation.references import References, Subset
from gnbias.evaluation.results import Contrast, Difference, Evaluation, SystemResult
from gnbias.evaluation.swap import flip_shares
from gnbias.evaluation.systems import System, coverage, named
from gnbias.words.lexicon import Style

_FEW_IMAGES = 50
_IMAGES_SHOWN = 3
# BLEU's order, the scoring and the subset of Figures 4.2 to 4.6.
_FIGURES = [
    *((order, Scoring.NEUTRALIZED, Subset.ALL) for order in (1, 2, 3, 4)),
    (2, Scoring.GENDERED, Subset.UNUSUAL_FEMALE),
]


@dataclass(frozen=True)
class _Side:
    system: System
    scored: Mapping[Scoring, Scored]
    said: Mapping[ImageId, Label]


def evaluate_systems(
    systems: Sequence[System],
    references: References,
    *,
    meteor: Meteor,
    on_step: Callable[[str], None],
    classifiers: Mapping[str, GivenLabels],
    style: Style = Style.NATURAL,
    with_lic: bool = False,
    spice: Path | None = None,
) -> Evaluation:
    systems = _named_apart(systems)
    coverages = [coverage(system, references.dataset) for system in systems]
    on_step("Tokenising")
    scorer = Scorer(references, systems, style=style, meteor=meteor, spice=spice)
    sides, results = [], []
    for number, (system, covered) in enumerate(zip(systems, coverages, strict=True)):
        on_step(f"Scoring {system.name}")
        scored = scorer.by_image(number)
        captions = {each: system.captions[each] for each in next(iter(scored.values())).cases}
        read = Analysis(
            Dataset.of_captions(system.name, {n: [text] for n, text in captions.items()}),
            references.lexicon,
        )
        said = dict(zip(read.image_ids, read.genders(), strict=True))
        sides.append(_Side(system, scored, said))
        names_someone = read.readings["one"] | read.readings["several"]
        nobody = Counter(
            references.labels.get(read.image_ids[n]) for n in (~names_someone).nonzero()[0]
        )
        subsets = {
            key: ids for key, ids in references.subsets.items() if not ids.isdisjoint(captions)
        }
        results.append(
            SystemResult(
                system.name,
                system.file,
                covered,
                gender=_caption_figures(references, said),
                names_nobody={label: nobody[label] for label in Label},
                **vars(bias_figures(references, system, read, with_lic=with_lic)),
                # Last, since it waits for METEOR.
                scores={
                    scoring: {key: scorer.scores(each, ids) for key, ids in subsets.items()}
                    for scoring, each in scored.items()
                },
            )
        )
    bias, training = references.word_bias, references.training
    counts = Counter(references.labels.values())
    people = Counter(person.label for each in references.people.values() for person in each)
    return Evaluation(
        references=references.dataset.name,
        images=len(references.dataset.captions),
        labels_from=references.given.source if references.given else None,
        labels={label: counts[label] for label in Label},
        labelled_people={label: people[label] for label in Label},
        training=training.source.name if training else None,
        training_pairs=pair_phrases(training) if training else None,
        reference_pairs=pair_phrases(references.analysis),
        biased_words={g: [each.word for each in bias.leaning(g)] for g in GENDERS} if bias else {},
        tokenizer=scorer.tokenizer,
        systems=results,
        classifiers={
            name: _classifier_figures(references, each) for name, each in classifiers.items()
        },
        contrasts=[_contrast(side, sides[0], references, scorer.overlaps) for side in sides[1:]],
        warnings=[
            *_label_warnings(references, classifiers),
            *_warnings(references, results, with_lic),
            *scorer.warnings(),
        ],
    )


def _caption_figures(references: References, said: Mapping[ImageId, Label]) -> GenderFigures:
    sizes, labels = references.dataset.sizes, references.labels
    return gender_figures(
        [Outcome(n, sizes.get(n, 0), label, said[n]) for n, label in labels.items() if n in said]
    )


def _classifier_figures(references: References, answers: GivenLabels) -> GenderFigures:
    return gender_figures(
        [
            Outcome(image_id, person.size, person.label, said)
            for image_id, people in references.people.items()
            for person in people
            if (said := answers.label_of(image_id, person))
        ]
    )


def _named_apart(systems: Sequence[System]) -> list[System]:
    counts = Counter(system.name for system in systems)
    return [
        replace(system, name=f"{system.name} ({number})") if counts[system.name] > 1 else system
        for number, system in enumerate(systems, start=1)
    ]


def _contrast(side: _Side, against: _Side, references: References, overlaps: Overlaps) -> Contrast:
    shared = [each for each in side.said if each in against.said]
    cider = {
        scoring: {
            subset: mean_of(
                [scored.cider[n] - against.scored[scoring].cider[n] for n in shared if n in members]
            )
            for subset, members in references.subsets.items()
        }
        for scoring, scored in side.scored.items()
    }
    labelled = [each for each in shared if each in references.labels]
    labels = [references.labels[each] for each in labelled]
    ours, theirs = ([each.said[n] for n in labelled] for each in (side, against))
    gender = {
        rate: mean_of(
            np.subtract(hits(rate, labels, ours), hits(rate, labels, theirs), dtype=float)
        )
        for rate in RATES
    }
    flips = None
    if side.system.swaps and against.system.swaps:
        flips = mean_of(
            np.subtract(flip_shares(side.system.swaps), flip_shares(against.system.swaps))
        )
    differences = list(_differences(side, against, shared, references, overlaps))
    return Contrast(
        side.system.name, against.system.name, len(shared), cider, gender, flips, differences
    )


def _differences(
    side: _Side, against: _Side, shared: list[ImageId], references: References, overlaps: Overlaps
) -> Iterator[Difference]:
    for order, scoring, subset in _FIGURES:
        members = [each for each in shared if each in references.subsets.get(subset, ())]
        if not members:
            continue
        first, second = (
            [each.scored[scoring].cases[n] for n in members] for each in (side, against)
        )
        ours, theirs = (overlaps.bleu(cases)[1][order - 1] for cases in (first, second))
        gaps = np.abs(np.subtract(ours, theirs))
        for n in np.argsort(-gaps, kind="stable")[:_IMAGES_SHOWN]:
            if gaps[n] > 0:
                captions = (first[n].caption, second[n].caption)
                yield Difference(
                    f"BLEU-{order}",
                    scoring,
                    subset,
                    as_json(members[n]),
                    captions,
                    (ours[n], theirs[n]),
                )


def _label_warnings(
    references: References, classifiers: Mapping[str, GivenLabels]
) -> Iterator[str]:
    given, people = references.given, references.people
    for sheet in [*([given] if given else []), *classifiers.values()]:
        outside = [each for each in sheet.people if each not in references.dataset.captions]
        if unknown := [*sheet.unknown_images, *outside]:
            yield (
                f"{sheet.source}: labels of images that are not in the references: "
                f"{named(unknown)}."
            )
        if sheet.unknown_people:
            yield (
                f"{sheet.source}: labels for an annotation that the image does not have, and not "
                f"scored: {named(sheet.unknown_people)}."
            )
        if not sheet.has_ranks and (
            assumed := [
                person_name(image_id, person.annotation_id)
                for image_id in people
                for person in sheet.people.get(image_id, ())
                if person.annotation_id is not None
                and person.is_largest
                and image_id not in references.dataset.people
            ]
        ):
            yield (
                f"{sheet.source}: people with no box, each taken to be the largest in the image: "
                f"{named(assumed)}. Give the boxes with --instances."
            )
    for name, answers in classifiers.items():
        if missing := [
            person_name(image_id, person.annotation_id)
            for image_id, each in people.items()
            for person in each
            if not answers.label_of(image_id, person)
        ]:
            yield f"{name}: labelled people with no answer, and not scored: {named(missing)}."
    left_out: dict[str, list[ImageId]] = {}
    for image_id in (each for each in people if each not in references.labels):
        ranks = {person.is_largest for person in people[image_id]}
        why = (
            "their people have different labels, and a caption may be about any of them"
            if True in ranks
            else "their people have different labels, and no boxes say who is the largest"
            if None in ranks
            else "their largest person has no label"
        )
        left_out.setdefault(why, []).append(image_id)
    for why, image_ids in left_out.items():
        yield f"Images whose captions are not scored for gender, as {why}: {named(image_ids)}."
    if not (people or given):
        yield (
            "No image has a gender label, which takes three references that agree; give a labels "
            "file."
        )


def _warnings(references: References, results: Sequence[SystemResult], with_lic: bool) -> list[str]:
    warnings = [text for each in results for text in each.coverage.warnings(each.name)]
    known = references.dataset.captions
    if overlap := references.also_in_training:
        warnings.append(
            f"Images that are in the training captions too: {named(overlap)}. A model trained on "
            "them is flattered. They are left out of the training figures."
        )
    if any(len(known) - len(each.coverage.missing) < _FEW_IMAGES for each in results):
        warnings.append("CIDEr weighs words by the scored images, so on so few it means little.")
    if with_lic and not all(each.lic for each in results):
        warnings.append(f"LIC needs {LIC_MIN_IMAGES} labelled images of each gender.")
    return warnings
