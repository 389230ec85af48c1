"""A picture and its captions in, corrected captions out. Only what a caption needs is looked at."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from PIL import Image
from torch import Tensor

from gnbias.base.labels import Box
from gnbias.correction.decide import MAX_PEOPLE, decide, referents_to_link
from gnbias.correction.results import Correction, Evidence, Link, Policy, SeenPerson
from gnbias.data.pictures.images import crop
from gnbias.models.cache import OutputCache
from gnbias.models.classifier import CropClassifier, PersonClassifier
from gnbias.models.detector import Detector
from gnbias.models.encoder import Encoder
from gnbias.models.folder import ModelFolder, Part
from gnbias.models.linker import Linker
from gnbias.words.lexicon import Style
from gnbias.words.referents import Referent

_UNLIKELY = 0.05  # someone with less of a chance by their size and place is not looked at


class Corrector:
    """Each network is loaded when it is first needed."""

    def __init__(self, folder: ModelFolder, *, classifier: PersonClassifier | None = None) -> None:
        """`classifier` takes the place of the folder's own."""
        self.folder, self.lexicon = folder, folder.lexicon()
        self.classifier = classifier or CropClassifier.load(folder.path / Part.CLASSIFIER)
        self.linker = Linker.load(folder.linker_path)

    @cached_property
    def detector(self) -> Detector:
        return Detector(self.folder.manifest.detector)

    def networks(self) -> list[Any]:
        """All that gain from a GPU. This loads them."""
        linker, own = self.linker, self.classifier
        found = [self.detector.network, Encoder(linker.settings.encoder).backbone]
        if isinstance(own, CropClassifier):
            found += [own.head, Encoder(own.settings.encoder).backbone]
        return [*found, linker.text_encoder.network]

    def warm_up(self) -> None:
        """Run each network once, so that no visitor waits while its 8-bit copy is made."""
        blank = Image.new("RGB", (64, 64))
        Encoder(self.linker.settings.encoder)([blank])
        self.linker.text_encoder(["person"])
        self.detector(blank)

    def scene(
        self,
        picture: Image.Image | Callable[[], Image.Image],
        *,
        share_boxes: Sequence[Box] | None = None,
        cache: OutputCache | None = None,
    ) -> "Scene":
        """An RGB picture, or a function that opens it. Without boxes, the detector finds them."""
        return Scene(self, picture, share_boxes, {} if cache is None else cache)

    def correct(
        self,
        caption: str,
        scene: "Scene | None",
        policy: Policy = Policy.VERIFY,
        *,
        threshold: float | None = None,
        at_least: int = 0,
        style: Style = Style.NATURAL,
    ) -> Correction:
        """`scene` is None for a missing picture. It is not opened unless a gender is at stake.

        `threshold` takes the place of the classifier's own. The `at_least` largest people are
        classified whatever the caption says, which changes no word of it.
        """
        needed = referents_to_link(caption, policy, self.lexicon)
        evidence = scene.evidence(needed, at_least) if scene and (needed or at_least) else None
        if evidence and threshold is not None:
            evidence = evidence.at(threshold)
        return decide(caption, evidence, policy, style=style, lexicon=self.lexicon)

    def run_in_batch(
        self, captions: Mapping["Scene", Sequence[str]], policy: Policy, cache: OutputCache
    ) -> None:
        """Find and encode all these scenes' people together, into `cache`, which they share.

        That keeps a GPU busy. `correct` then has them from the cache.
        """
        self.detector.share_boxes([each.image for each in captions if each.needs_detector], cache)
        crops: list[Image.Image] = []
        for scene, texts in captions.items():
            needed = filter(None, (referents_to_link(text, policy, self.lexicon) for text in texts))
            crops += scene.crops(sorted({n for each in needed for n in scene.candidates(each)}))
        if crops:
            Encoder(self.linker.settings.encoder)(crops, cache)
            if isinstance(self.classifier, CropClassifier):
                self.classifier(crops, cache)  # free, unless its encoder is another


class Scene:
    """One picture's people. It is opened, searched, and each person classified, once at most."""

    def __init__(
        self,
        corrector: Corrector,
        picture: Image.Image | Callable[[], Image.Image],
        share_boxes: Sequence[Box] | None,
        cache: OutputCache,
    ) -> None:
        self._corrector, self._picture, self._cache = corrector, picture, cache
        self._share_boxes = share_boxes
        self._seen: dict[int, SeenPerson] = {}

    @cached_property
    def image(self) -> Image.Image:
        return self._picture if isinstance(self._picture, Image.Image) else self._picture()

    @property
    def needs_detector(self) -> bool:
        return self._share_boxes is None

    @cached_property
    def boxes(self) -> list[Box]:
        """Everybody's, in pixels, largest first."""
        if self._share_boxes is None:
            return self._corrector.detector(self.image, self._cache)
        boxes = (each.scaled(*self.image.size) for each in self._share_boxes)
        return sorted(boxes, key=lambda box: -box.area)

    def people(self, places: Sequence[int]) -> list[SeenPerson]:
        """What the classifier says of these of `boxes`. It is given their crops and no more."""
        if new := [place for place in places if place not in self._seen]:
            crops, classify = self.crops(new), self._corrector.classifier
            is_ours = isinstance(classify, CropClassifier)
            said = classify(crops, self._cache) if is_ours else classify(crops)  # type: ignore[call-arg]
            for place, each in zip(new, said, strict=True):
                self._seen[place] = SeenPerson(self.boxes[place], *each)
        return [self._seen[place] for place in places]

    def evidence(self, found: Sequence[Referent], at_least: int = 0) -> Evidence:
        links = self._links(found) if found and self.boxes else {}
        meant = {place for link in links.values() for place in link.chances}
        places = sorted(meant | set(range(min(at_least, len(self.boxes)))))
        renumbered = {
            text: Link({places.index(n): p for n, p in link.chances.items()}, link.coverage)
            for text, link in links.items()
        }
        threshold = self._corrector.linker.settings.threshold
        return Evidence(self.people(places), len(self.boxes) - len(places), renumbered, threshold)

    def candidates(self, found: Sequence[Referent]) -> list[int]:
        """The places in `boxes` of those whom the referents may mean, by size and place alone."""
        return _likeliest(found, self._by_layout(found)[1].softmax(1)) if self.boxes else []

    def crops(self, places: Sequence[int]) -> list[Image.Image]:
        return [crop(self.image, self.boxes[place]) for place in places]

    def _by_layout(self, found: Sequence[Referent]) -> tuple[list[str], Tensor]:
        texts, (width, height) = list(dict.fromkeys(r.description for r in found)), self.image.size
        shares = [box.scaled(1 / width, 1 / height) for box in self.boxes]
        return texts, self._corrector.linker.by_layout(texts, shares)

    def _links(self, found: Sequence[Referent]) -> dict[str, Link]:
        """By place in `boxes`."""
        texts, logits = self._by_layout(found)
        chances = logits.softmax(1)
        places = _likeliest(found, chances)
        coverages, logits = chances[:, places].sum(1), logits[:, places]
        if len(places) > 1:
            logits = self._corrector.linker.by_looks(logits, texts, self.crops(places), self._cache)
        rows = zip(texts, logits.softmax(1).tolist(), coverages, strict=True)
        return {
            text: Link(dict(zip(places, row, strict=True)), float(coverage))
            for text, row, coverage in rows
        }


def _likeliest(found: Sequence[Referent], chances: Tensor) -> list[int]:
    """The columns of `chances` (descriptions, people) that are worth a look."""
    best = chances.max(0).values
    # A caption that names three people needs three to choose from.
    named = max(sum(r.count for r in found if r.is_new), *(r.count for r in found))
    count = min(max(named, int((best >= _UNLIKELY).sum())), MAX_PEOPLE)
    return sorted(best.argsort(descending=True, stable=True)[:count].tolist())
