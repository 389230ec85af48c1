"""Score a classifier on held-out people, beside controls that see the whole image or a mask."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

from torch import Tensor

from gnbias.base.stored import read_stored, store
from gnbias.coco.caption_set import read_caption_set
from gnbias.coco.dataset import Dataset
from gnbias.coco.splits import Split
from gnbias.evaluation.classifier_answers import Answers, classifier_findings, control
from gnbias.evaluation.classifier_findings import FORMAT, ClassifierFindings, Control
from gnbias.evaluation.yardstick import Subset, Yardstick
from gnbias.models.classifier import CropClassifier
from gnbias.models.devices import processes
from gnbias.models.folder import NO_THRESHOLD, ModelFolder, Part
from gnbias.training.classifier import ClassifierTraining
from gnbias.training.examples import Example, box_view, encoded, held_out_examples
from gnbias.training.features import View
from gnbias.training.recipe import Recipe

Viewing = Callable[[Example], View]


class ClassifierStudy:
    """Each classifier's answers are kept in `folder`, and read from there the next time."""

    def __init__(self, dataset: Dataset, models: ModelFolder, recipe: Recipe, folder: Path) -> None:
        self._dataset, self._models, self._recipe, self._folder = dataset, models, recipe, folder
        self._split = dataset.scoring_split
        self._people = held_out_examples(
            dataset, self._split, lexicon=models.lexicon(), export=None
        )
        self._trainings: list[ClassifierTraining] = []
        self.warnings: list[str] = []

    def findings(self, *, whole: bool, mask: bool) -> ClassifierFindings | None:
        if not (box := self._box):
            self.warnings.append(
                f"The classifier is not scored: no readable {self._split} image has a sure label."
            )
            return None
        controls = {**(self._whole(box) if whole else {}), "mask": self._mask() if mask else None}
        return classifier_findings(self._split, box, controls)

    @cached_property
    def _box(self) -> Answers | None:
        model = CropClassifier.load(self._models.path / Part.CLASSIFIER)
        return self._kept("box", lambda: self._scored(model, box_view))

    def _whole(self, box: Answers) -> dict[str, Control | None]:
        def view(example: Example) -> View:
            return View(example.image.path)

        def answers() -> Answers | None:
            training = ClassifierTraining.of(
                self._dataset, self._recipe.classifier, lexicon=self._models.lexicon(), view=view
            )
            self._trainings.append(training)
            return self._scored(training.train(self._recipe.seed).model, view)

        if not (whole := self._kept("whole", answers)):
            return {}
        captions = read_caption_set(self._dataset.root)
        subsets = Yardstick(
            captions.require_split(self._split),
            self._models.lexicon(),
            training=captions.require_split(Split.TRAIN),
        ).subsets
        return {
            "whole": control(box, whole),
            "whole_unusual": control(box, whole, subsets.get(Subset.UNUSUAL, set())),
        }

    def _mask(self) -> Control | None:
        """The one place that trains on held-out people, as only they may have outlines."""
        dataset = self._dataset
        outlined = [
            each for each in self._people if dataset.mask(each.image, each.person) is not None
        ]

        def view(example: Example) -> View:
            outline = partial(dataset.mask, example.image, example.person)
            return box_view(example)._replace(outline=outline)

        def answers(viewing: Viewing) -> Answers | None:
            training = ClassifierTraining(outlined, self._recipe.classifier, view=viewing)
            self._trainings.append(training)
            probabilities = training.out_of_fold(self._recipe.seed).softmax(-1)
            return _answers(training.examples, probabilities, NO_THRESHOLD)

        if len(outlined) < 2 * self._recipe.classifier.folds:
            self.warnings.append(
                f"No mask classifier: only {len(outlined)} held-out people have an outline."
            )
            return None
        box = self._kept("box_cross_validated", lambda: answers(box_view))
        mask = self._kept("mask_cross_validated", lambda: answers(view))
        return control(box, mask) if box and mask else None

    def _scored(self, model: CropClassifier, view: Viewing) -> Answers | None:
        people, features = encoded(self._people, model.settings.encoder, "Scoring", view)
        if not people:
            return None
        return _answers(people, model.head.probabilities(features), model.settings.threshold)

    def _kept(self, name: str, compute: Callable[[], Answers | None]) -> Answers | None:
        path = self._folder / f"{name}.json"
        is_kept = path.exists()
        processes().wait_for_everyone()  # so that all agree on whether there is work to share
        if not is_kept:
            if (found := compute()) is None:
                return None
            store(found, path)
        while self._trainings:
            self._trainings.pop().checkpoints.forget()
        return read_stored(Answers, path, FORMAT)


def _answers(people: Sequence[Example], probabilities: Tensor, threshold: float) -> Answers:
    image_ids, labels = [each.image.id for each in people], [each.label for each in people]
    return Answers(image_ids, labels, probabilities.tolist(), threshold)
