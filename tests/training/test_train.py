import filecmp

import pytest

from gnbias.base.errors import InputError
from gnbias.base.labels import Label
from gnbias.data.captions.reading import read_dataset
from gnbias.data.dataset import Split
from gnbias.data.pictures.images import open_image
from gnbias.models.captioners.convcap import ConvCapCaptioner
from gnbias.models.classifier import CropClassifier
from gnbias.models.folder import ModelFolder, Part
from gnbias.training.recipe import read_recipe
from tests.support import MAN, PERSON, WOMAN, write_coco
from tests.training.support import judgement, train_captioners_into, train_classifier_into

pytestmark = pytest.mark.usefixtures("small_encoder")
SMOKE = read_recipe("smoke")


def is_copy(folder, part):
    weights = f"{part}/weights.safetensors"
    return filecmp.cmp(folder.path / weights, ModelFolder().path / weights, shallow=False)


def test_both_captioners_learn_real_captions_and_only_one_knows_gender(tmp_path, coco_sample):
    folder = train_captioners_into(tmp_path / "out", coco_sample.source.path, SMOKE)
    for part in (Part.BASELINE, Part.NEUTRAL):
        epochs, tokens = (
            folder.run(part)["stages"]["next word"],
            ConvCapCaptioner.load(folder.path / part).vocabulary,
        )
        assert epochs[-1]["loss"] < 0.8 * epochs[0]["loss"]
        assert any(map(folder.lexicon().is_gendered, tokens.tokens)) == (part is Part.BASELINE)
        assert {coco_sample.images[i].split for i in folder.trained_on(part)} == {Split.TRAIN}
    assert is_copy(folder, Part.CLASSIFIER)


def test_reviewed_labels_correct_the_baselines_captions(tmp_path):
    coco = write_coco(tmp_path / "coco", {1: {"captions": [MAN] * 3}})
    (tmp_path / "labels.csv").write_text("image_id,label\n1,female\n")
    folder = train_captioners_into(tmp_path / "out", coco, SMOKE, labels=tmp_path / "labels.csv")
    tokens = ConvCapCaptioner.load(folder.path / Part.BASELINE).vocabulary.tokens
    assert "woman" in tokens
    assert "man" not in tokens
    commit = ConvCapCaptioner.load(folder.path / Part.BASELINE).settings.encoder.revision
    assert len(commit) == 40  # though the recipe names none
    assert folder.run(Part.BASELINE)["recipe"]["encoder"]["revision"] == commit


def test_a_reviewed_label_changes_what_the_classifier_says(tmp_path):
    captions = [MAN, WOMAN, PERSON, MAN]
    images = {n: {"captions": [text] * 5} for n, text in enumerate(captions, start=1)}
    coco = write_coco(tmp_path / "coco", images)
    crop = open_image(read_dataset(coco).images["4"].path)
    (tmp_path / "labels.csv").write_text("image_id,label\n4,female\n")
    recipe = SMOKE.model_copy(update={"classifier": SMOKE.classifier.model_copy(update={"l2": 1})})

    def likeliest(name, labels):
        folder = train_classifier_into(tmp_path / name, coco, recipe, labels=labels)
        assert is_copy(folder, Part.NEUTRAL)
        said = judgement(CropClassifier.load(folder.path / Part.CLASSIFIER), crop)
        return max(said.probabilities, key=said.probabilities.get)

    assert likeliest("before", None) is Label.MALE
    assert likeliest("after", tmp_path / "labels.csv") is Label.FEMALE


def test_a_label_with_no_example_is_refused_and_no_folder_is_left(tmp_path, tiny_coco):
    with pytest.raises(InputError, match="no readable training image is labelled indeterminate"):
        train_classifier_into(tmp_path / "out", tiny_coco, SMOKE)
    assert not (tmp_path / "out").exists()
