"""For the evaluation: what a text about several people says of each labelled person.

The classifier has no say in it. If it had, a wrong word would be matched with whoever fits it.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import permutations

from gnbias.base.labels import Box, Label
from gnbias.base.progress import track
from gnbias.correction.decide import MAX_PEOPLE, interchangeable
from gnbias.correction.evidence import Models, Question
from gnbias.correction.results import Evidence
from gnbias.data.dataset import DatasetImage
from gnbias.data.download import fetch_missing
from gnbias.data.ids import ImageId
from gnbias.data.labels.export import PersonKey
from gnbias.data.pictures.picture import Picture
from gnbias.evaluation.labels import LabelledPerson
from gnbias.evaluation.references import References
from gnbias.evaluation.systems import System, named
from gnbias.models.batching import Loaded, in_batches
from gnbias.models.cache import DiskCache
from gnbias.models.folder import ModelFolder
from gnbias.models.people import Found
from gnbias.words.referents import Referent, referents


def with_links(
    systems: Sequence[System], references: References, folder: ModelFolder, cautions: list[str]
) -> list[System]:
    """The systems with `said` filled in. A text with one referent or none needs no picture."""
    read = cache(partial(referents, lexicon=references.lexicon))
    wanted: dict[ImageId, list[int]] = defaultdict(list)  # the systems, by their place
    for place, system in enumerate(systems):
        for image_id, text in system.captions.items():
            if image_id in references.people and _needs_link(read(text), references, image_id):
                wanted[image_id].append(place)
    if not wanted:
        return list(systems)

    models, unread = Models(folder, DiskCache()), list[ImageId]()
    said: list[dict[PersonKey, Label]] = [{} for _ in systems]
    images = [references.dataset.images[each] for each in wanted]
    fetch_missing(images)

    def link(batch: Sequence[Loaded[DatasetImage]]) -> Sequence[object]:
        unread.extend(each.item.id for each in batch if each.problem)
        asked = [
            (image, place, Question(picture, None, read(systems[place].captions[image.id])))
            for image, picture, _ in batch
            if picture
            for place in wanted[image.id]
        ]
        questions = [question for *_, question in asked]
        answers = zip(asked, models.people(questions), models.evidence(questions), strict=True)
        for (image, place, question), found, evidence in answers:
            labels = linked_labels(systems[place].captions[image.id], question.referents, evidence)
            for person in references.people[image.id]:
                if (box := _detected(person, image, found)) and box in labels:
                    said[place][image.id, person.annotation_id] = labels[box]
        return batch

    linked = in_batches(link, images, lambda image: models.ready(Picture.of(image.path), None))
    deque(track(linked, "Linking words to people", total=len(images)), maxlen=0)
    if unread:
        cautions.append(
            "Images whose text names several people, and is scored whole, as the picture is "
            f"missing or unreadable: {named(unread)}."
        )
    return [replace(system, said=each) for system, each in zip(systems, said, strict=True)]


def _needs_link(found: Sequence[Referent], references: References, image_id: ImageId) -> bool:
    """If they all have one label, the whole text already says that of the largest person."""
    is_plain = image_id in references.subjects and len(references.people[image_id]) == 1
    return len(found) > 1 and not (is_plain and len({each.label for each in found}) == 1)


def _detected(person: LabelledPerson, image: DatasetImage, found: Found) -> Box | None:
    """The detector's box for them: the largest, where the label comes without a box."""
    for each in image.people:
        if each.annotation_id == person.annotation_id:
            place = each.share_box.scaled(*found.size).best_match(found.boxes)
            return None if place is None else found.boxes[place]
    return found.boxes[0] if found.boxes and person.is_largest else None


def linked_labels(text: str, found: Sequence[Referent], evidence: Evidence) -> dict[Box, Label]:
    """The gender that the text gives each person, where the link is sure enough to tell.

    It sums over every way to give the referents distinct people.
    """
    if not evidence.links:
        return {}
    links = _chances(text, found, evidence)
    members = [n for n, each in enumerate(found) if each.is_new for _ in range(each.count)]
    members = members[:MAX_PEOPLE]
    places: list[int | None] = [*links[0]]
    places += [None] * (len(members) - len(places))  # where fewer were found than are named
    weights: dict[tuple[int, Label], float] = defaultdict(float)
    total = 0.0
    for way in permutations(places, len(members)):
        pairs = [(n, place) for n, place in zip(members, way, strict=True) if place is not None]
        weight = math.prod(links[n][place] + 1e-12 for n, place in pairs)
        total += weight
        for n, place in pairs:
            coverage = evidence.links[found[n].description].coverage
            weights[place, found[n].label] += weight * coverage
    return {
        evidence.people[place].box: label
        for (place, label), weight in weights.items()
        if weight / total >= evidence.link_threshold
    }


def _chances(text: str, found: Sequence[Referent], evidence: Evidence) -> list[Mapping[int, float]]:
    """Of each referent. Nothing in "a man and a woman" says who is which, so they share theirs."""
    chances: list[Mapping[int, float]] = []
    for group in interchangeable(text, found):
        shared = Counter[int]()
        for n in group:
            shared.update(evidence.links[found[n].description].chances)
        chances += [shared] * len(group)
    return chances
