from functools import partial

from PIL import Image

from gnbias.data.captions.reading import read_dataset
from gnbias.data.pictures.picture import Picture
from gnbias.models.encoder import Encoder
from gnbias.models.folder import CAPTIONERS, Part
from gnbias.training.settings import TrainingSettings
from gnbias.training.train import run_training
from tests.support import MAN, PERSON, WOMAN, write_coco

KINDS = [("red", MAN, "male"), ("green", WOMAN, "female"), ("blue", PERSON, "indeterminate")]


def coloured_coco(root, image_ids, held_out=()):
    """Colour tells the label, but the training captions call three women in four men."""
    images = {
        n: {
            "captions": [MAN if n % 12 in (1, 4, 7) and n not in held_out else KINDS[n % 3][1]] * 5,
            "part": "val" if n in held_out else "train",
        }
        for n in [*image_ids, *held_out]
    }
    for n, image in read_dataset(write_coco(root, images)).images.items():
        Image.new("RGB", (80, 60), KINDS[int(n) % 3][0]).save(image.path)
    return root


def _train(parts, out, coco, recipe, **more):
    return run_training(TrainingSettings(out=out, data=coco, recipe=recipe, parts=parts, **more))


def judgement(classifier, image):
    [said] = classifier(Encoder(classifier.settings.encoder)([Picture.of(image)]))
    return said


train_captioners_into = partial(_train, CAPTIONERS)
train_classifier_into = partial(_train, [Part.CLASSIFIER])
