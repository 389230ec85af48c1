"""From a picture to a captioner's caption and its correction, with every step on the way."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import Self

import torch
from PIL import Image

from gnbias.base.labels import Box
from gnbias.correction.comparison import Comparison, to_correct
from gnbias.correction.corrector import Corrector, Scene
from gnbias.correction.decide import MAX_PEOPLE
from gnbias.correction.results import Policy, SeenPerson
from gnbias.models.cache import OutputCache
from gnbias.models.captioners.convcap import ConvCapCaptioner
from gnbias.models.captioners.protocol import Captioner
from gnbias.models.classifier import PersonClassifier
from gnbias.models.encoder import Encoder
from gnbias.models.folder import CAPTIONERS, ModelFolder
from gnbias.words.neutralize import neutralize

__all__ = ["Comparison", "Pipeline", "SeenPerson"]


class Pipeline:
    def __init__(self, folder: ModelFolder, *, classifier: PersonClassifier | None = None) -> None:
        """Load a model folder. `classifier` takes the place of the folder's own."""
        self.folder = folder
        self.corrector = Corrector(folder, classifier=classifier)
        self.lexicon = self.corrector.lexicon
        self._captioners = [ConvCapCaptioner.load(folder.path / part) for part in CAPTIONERS]
        self._networks = self.corrector.networks()
        for each in self._captioners:
            self._networks += [each.network, Encoder(each.settings.encoder).backbone]

    def to(self, device: str) -> Self:
        """Move every network. Other pipelines in this process may share the pretrained ones."""
        for network in self._networks:
            network.to(device)
        return self

    def __call__(
        self,
        image: Image.Image,
        *,
        captioner: Captioner | None = None,
        policy: Policy | None = None,
        boxes: Sequence[Box] | None = None,
        at_least: int = MAX_PEOPLE,
        threshold: float | None = None,
        memory: OutputCache | None = None,
        earlier: Comparison | None = None,
    ) -> Comparison:
        """Caption an RGB picture. Without `boxes`, the detector finds the people.

        `final` is the `thesis` correction of the neutral captioner's caption. With a `captioner`
        or a `policy`, it is the correction of the baseline, by default under `verify`.

        Beyond the `at_least` largest, people are looked for and classified only if the caption
        may mean them. So a lower number gives the same captions sooner. `threshold` takes the
        place of the classifier's own. `memory` keeps features and boxes for a later call.
        `earlier` is such a call's result, whose captions are then not written again.
        """
        memory = {} if memory is None else memory  # through which the captioners share features
        shares = boxes and [box.scaled(1 / image.width, 1 / image.height) for box in boxes]
        scene = self.corrector.scene(image, share_boxes=shares, cache=memory)
        policy = policy or (Policy.VERIFY if captioner else None)
        if earlier:
            baseline, neutral = earlier.baseline, earlier.neutral
        else:
            with self._finding_people(scene) if at_least else nullcontext():
                [baseline] = (captioner or self._captioners[0])([image], memory)
                if policy:
                    neutral = neutralize(baseline, lexicon=self.lexicon)
                else:
                    [neutral] = self._captioners[1]([image], memory)
        text, used, style = to_correct(self.folder, baseline, neutral, policy)
        correction = self.corrector.correct(
            text, scene, used, threshold=threshold, at_least=at_least, style=style
        )
        return Comparison.of(baseline, neutral, policy, correction)

    @contextmanager
    def _finding_people(self, scene: Scene) -> Iterator[None]:
        """Meanwhile, as decoding is many small steps, which leave the other cores idle."""
        with ThreadPoolExecutor(1) as pool:
            if self._has_idle_cores():
                scene.image.load()  # Pillow cannot read one file from two threads
                pool.submit(lambda: scene.boxes)  # if this fails, their first use raises
            yield

    def _has_idle_cores(self) -> bool:
        return torch.get_num_threads() > 1 and self.corrector.detector.network.device.type == "cpu"
