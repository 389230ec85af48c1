"""From a picture to both captions, with every step on the way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from PIL import Image

from gnbias.base.labels import Box, Label
from gnbias.data.pictures import crop
from gnbias.models.cache import OutputCache
from gnbias.models.captioners.convcap import ConvCapCaptioner
from gnbias.models.captioners.protocol import Captioner
from gnbias.models.classifier import LABELS, CropClassifier, Judgement, PersonClassifier, labels_at
from gnbias.models.detector import Detector
from gnbias.models.encoder import Encoder
from gnbias.models.folder import CAPTIONERS, ModelFolder, Part
from gnbias.words.inject import MAX_GROUP, inject, is_settled


@dataclass(frozen=True)
class SeenPerson:
    box: Box
    label: Label
    probabilities: dict[Label, float]

    def at(self, threshold: float) -> "SeenPerson":
        shares = torch.tensor([[self.probabilities[label] for label in LABELS]])
        return replace(self, label=labels_at(shares, threshold)[0])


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
        captioners = [ConvCapCaptioner.load(folder.path / part) for part in CAPTIONERS]
        self._captioners: Sequence[Captioner] = captioners
        self._classifier = classifier or CropClassifier.load(folder.path / Part.CLASSIFIER)
        self._detector = Detector(folder.manifest.detector)
        self._networks = [self._detector.network]
        for each in captioners:
            self._networks += [each.network, Encoder(each.settings.encoder).backbone]
        if isinstance(own := self._classifier, CropClassifier):
            self._networks += [own.head, Encoder(own.settings.encoder).backbone]

    def to(self, device: str) -> Self:
        """Move every network. Other pipelines in this process may share the pretrained ones."""
        for network in self._networks:
            network.to(device)
        return self

    def __call__(
        self,
        image: Image.Image,
        *,
        boxes: Sequence[Box] | None = None,
        at_least: int = MAX_GROUP,
        threshold: float | None = None,
        memory: OutputCache | None = None,
    ) -> Comparison:
        """Caption an RGB picture. Without `boxes`, the detector finds the people.

        Beyond the `at_least` largest, people are looked for and classified only while they can
        change the caption. So a lower number gives the same captions sooner. `threshold` takes
        the place of the classifier's own. `memory` keeps features and boxes for a later call.
        """
        memory = {} if memory is None else memory  # through which the captioners share features
        [baseline], [neutral] = (captioner([image], memory) for captioner in self._captioners)
        if boxes is None:
            is_needless = not at_least and self._is_settled(neutral, [], None)
            boxes = [] if is_needless else self._detector(image, memory)
        found = sorted(boxes, key=lambda box: -box.area)
        people = self._seen(image, found[: min(at_least, MAX_GROUP)], threshold, memory)
        while not self._is_settled(neutral, people, len(found)):
            people += self._seen(image, [found[len(people)]], threshold, memory)
        unseen = len(found) - len(people)
        final = self.final_caption(neutral, [person.label for person in people], unseen)
        return Comparison(baseline, neutral, final, people, unseen)

    def rejudged(self, result: Comparison, threshold: float) -> Comparison:
        """The same result, with a gender given only at this probability or more."""
        people = [each.at(threshold) for each in result.people]
        final = self.final_caption(result.neutral, [each.label for each in people], result.unseen)
        return replace(result, people=people, final=final)

    def _seen(
        self, image: Image.Image, boxes: Sequence[Box], threshold: float | None, memory: OutputCache
    ) -> list[SeenPerson]:
        crops, classify = [crop(image, box) for box in boxes], self._classifier
        judgements: list[Judgement] = (
            classify(crops, memory) if isinstance(classify, CropClassifier) else classify(crops)
        )
        people = [SeenPerson(box, *each) for box, each in zip(boxes, judgements, strict=True)]
        return people if threshold is None else [each.at(threshold) for each in people]

    def _is_settled(self, neutral: str, people: Sequence[SeenPerson], count: int | None) -> bool:
        labels, style = [person.label for person in people], self.folder.manifest.style
        return is_settled(neutral, labels, count, style=style, lexicon=self.lexicon)

    def final_caption(self, neutral: str, labels: Sequence[Label], unseen: int = 0) -> str:
        style = self.folder.manifest.style
        return inject(neutral, labels, unseen=unseen, style=style, lexicon=self.lexicon)
