"""What `retrain` does to the shipped models, after a study with simulated votes.

    python -m benchmarks.refining COCO_DIR

Everyone in the default queue gets one simulated vote, by each of three rules:

- `by_face` gives the gender that most captions give if COCO's keypoints show a face.
- `cautious` gives a gender only if three captions agree on it.
- `only_doubts` skips those, so that it never gives a gender.

Otherwise they say "can't tell". Before is the shipped model. Both are scored on the test split,
against the simulated label, or else the one that the captions agree on.
"""

import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from uuid import uuid4

import typer

from benchmarks.harness import report
from gnbias.base.labels import Answer
from gnbias.data.captions.reading import read_dataset
from gnbias.data.dataset import Dataset, DatasetImage, Split
from gnbias.data.labels.export import Export
from gnbias.data.labels.keypoints import Showing, read_showing
from gnbias.evaluation.before_after import verdicts
from gnbias.models.captioners.convcap import ConvCapCaptioner
from gnbias.models.folder import ModelFolder, Part
from gnbias.review.database import Database
from gnbias.review.exporting import export_study
from gnbias.review.leases import hand_out
from gnbias.review.loading import load_for_review
from gnbias.review.reviewers import by_name
from gnbias.review.votes import Vote, cast_votes
from gnbias.training.captioner import EncodedImages
from gnbias.training.retrain import run_retraining
from gnbias.training.settings import RetrainingSettings
from gnbias.words.caption_labels import Strength, caption_gender, tally_captions

Rule = Callable[[DatasetImage], Answer]
_RATES = ("accuracy", "right", "wrong", "neutral", "indeterminate_gendered")


def voting_rules(dataset: Dataset) -> dict[str, Rule]:
    showing = read_showing(dataset)

    def by_face(image: DatasetImage) -> Answer:
        tally, person = tally_captions(image.captions), image.people[0]
        if showing.get(person.annotation_id) is not Showing.FACE or tally.male == tally.female:
            return Answer.INDETERMINATE
        return Answer.MALE if tally.male > tally.female else Answer.FEMALE

    def cautious(image: DatasetImage) -> Answer:
        tally = tally_captions(image.captions)
        is_sure = tally.label and tally.strength is Strength.SURE
        return Answer(str(tally.label)) if is_sure else Answer.INDETERMINATE

    def only_doubts(image: DatasetImage) -> Answer:
        return Answer.INDETERMINATE if cautious(image) is Answer.INDETERMINATE else Answer.SKIP

    return {"by_face": by_face, "cautious": cautious, "only_doubts": only_doubts}


def simulate_votes(database: Database, dataset: Dataset, rule: Rule, number: int = 1) -> None:
    reviewer = by_name(database, f"simulated {number}")
    while items := hand_out(database, reviewer, count=32).items:
        answers = (rule(dataset.images[each.image_id]) for each in items)
        votes = [
            Vote(token=uuid4().hex, item=item.id, image=item.image, answer=answer)
            for item, answer in zip(items, answers, strict=True)
        ]
        cast_votes(database, reviewer, votes)


def agreement(dataset: Dataset, export: Export, models: ModelFolder) -> dict[str, float]:
    """With the labels that it trained on. A refinement that did nothing would lose nothing too."""
    labels = export.labels_by_image()
    images = [each for each in dataset.in_split(Split.TRAIN) if each.id in labels]
    captioner = ConvCapCaptioner.load(models.path / Part.BASELINE)
    seen = EncodedImages.encoded(images, [[]] * len(images), captioner.settings.encoder)
    said = map(caption_gender, captioner.decode(seen.rows))
    agree = [
        labels[image.id].subject is each for image, each in zip(seen.images, said, strict=True)
    ]
    return {"people": len(agree), "share": sum(agree) / len(agree)}


def measured(dataset: Dataset, rule: Rule, folder: Path) -> dict[str, object]:
    with closing(Database(folder / "db")) as database:
        load_for_review(database, dataset)
        simulate_votes(database, dataset, rule)
        labels = export_study(database, folder / "export").labels
    given = {"export": folder / "export", "data": dataset.source.path, "out": folder / "models"}
    settings = RetrainingSettings.of(given)
    found, export = run_retraining(settings, dataset), settings.export
    assert found.baseline_cider
    return {
        "training_labels": Counter(row.label for row in labels if row.split == Split.TRAIN),
        "verdicts": [each.text for each in verdicts(found)],
        "classifier": {rate: asdict(found.classifier_since_start["all"][rate]) for rate in _RATES},
        "baseline": {rate: asdict(found.baseline["all"][rate]) for rate in _RATES},
        "baseline_cider": asdict(found.baseline_cider),
        "agreement_with_training_labels": {
            "before": agreement(dataset, export, ModelFolder()),
            "after": agreement(dataset, export, ModelFolder(folder / "models")),
        },
    }


def main(coco: Path) -> None:
    dataset = read_dataset(coco.resolve())
    with tempfile.TemporaryDirectory() as scratch:
        rules = voting_rules(dataset).items()
        report({name: measured(dataset, rule, Path(scratch, name)) for name, rule in rules})


if __name__ == "__main__":
    typer.run(main)
