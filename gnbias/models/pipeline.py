"""From a picture to both captions, with every step on the way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from PIL import Image

from gnbias.base.labels import Box, Label
from gnbias.coco.images import crop
from gnbias.models.captioner import Captioner
from gnbias.models.classifier import LABELS, CropClassifier, PersonClassifier, decide
from gnbias.models.detector import Detector
from gnbias.models.encoder import Encoder
from gnbias.models.folder import ModelFolder, Part
from gnbias.words.inject import MAX_GROUP, inject, labels_needed


@dataclass(frozen=True)
class SeenPerson:
    box: Box
    label: Label
    probabilities: dict[Label, float]


@dataclass(frozen=True)
class Comparison:
    baseline: str
    neutral: str
    final: str
    people: list[SeenPerson]  # largest first, six at most
    unseen: int  # people beyond those, whom the classifier did not look at

    def as_json(self) -> dict[str, Any]:
        people = [
            {
                "box": [round(value, 1) for value in person.box],
                "label": person.label.value,
                "probabilities": {
                    label.value: round(p, 4) for label, p in person.probabilities.items()
                },
            }
            for person in self.people
        ]
        captions = {"baseline": self.baseline, "neutral": self.neutral, "final": self.final}
        return {**captions, "people": people, "unseen": self.unseen}


class Pipeline:
    def __init__(self, folder: ModelFolder, *, classifier: PersonClassifier | None = None) -> None:
        """Load a model folder. `classifier` takes the place of the folder's own."""
        self.folder = folder
        self.lexicon = folder.lexicon()
        self._baseline = Captioner.load(folder.path / Part.BASELINE)
        self._neutral = Captioner.load(folder.path / Part.NEUTRAL)
        self._classifier = classifier or CropClassifier.load(folder.path / Part.CLASSIFIER)
        self._encoders = {
            each.settings.encoder: Encoder(each.settings.encoder)
            for each in (self._baseline, self._neutral)
        }
        self._detector = Detector(folder.manifest.detector)

    def __call__(
        self, image: Image.Image, *, boxes: Sequence[Box] | None = None, everyone: bool = True
    ) -> Comparison:
        """Caption an RGB picture. Without `boxes`, the detector finds the people.

        Without `everyone`, only the largest person and those who can bear on the caption are
        classified. The captions are the same, and come sooner.
        """
        features = {settings: encoder([image]) for settings, encoder in self._encoders.items()}
        [baseline] = self._baseline(features[self._baseline.settings.encoder])
        [neutral] = self._neutral(features[self._neutral.settings.encoder])
        found = sorted(self._detector(image) if boxes is None else boxes, key=lambda b: -b.area)
        largest = found[: MAX_GROUP if everyone else self._people_needed(neutral)]
        judgements = self._classifier([crop(image, box) for box in largest])
        people = [SeenPerson(box, *each) for box, each in zip(largest, judgements, strict=True)]
        unseen = len(found) - len(largest)
        final = self.final_caption(neutral, [person.label for person in people], unseen)
        return Comparison(baseline, neutral, final, people, unseen)

    def rejudged(self, result: Comparison, threshold: float) -> Comparison:
        """The same result, with a gender given only at this probability or more."""
        shares = torch.tensor(
            [[each.probabilities[label] for label in LABELS] for each in result.people]
        )
        labels = [LABELS[index] for index in decide(shares.view(-1, len(LABELS)), threshold)]
        people = [
            replace(each, label=label) for each, label in zip(result.people, labels, strict=True)
        ]
        final = self.final_caption(result.neutral, labels, result.unseen)
        return replace(result, people=people, final=final)

    def _people_needed(self, neutral: str) -> int:
        needed = labels_needed(neutral, style=self.folder.manifest.style, lexicon=self.lexicon)
        return min(max(needed, 1), MAX_GROUP)

    def final_caption(self, neutral: str, labels: Sequence[Label], unseen: int = 0) -> str:
        style = self.folder.manifest.style
        return inject(neutral, labels, unseen=unseen, style=style, lexicon=self.lexicon)
