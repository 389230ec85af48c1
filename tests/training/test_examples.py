from pathlib import Path

from gnbias.base.labels import Answer, Label
from gnbias.data.captions.reading import read_dataset
from gnbias.data.labels.export import Export
from gnbias.training.examples import training_examples
from gnbias.words.lexicon import Lexicon
from tests.support import BOX, MAN, write_coco


def examples(root, labels=None, max_weak=None):
    export = (
        Export(Path("export"), "", {key: Answer(each) for key, each in (labels or {}).items()})
        if labels
        else None
    )
    found = training_examples(
        read_dataset(root), lexicon=Lexicon.read(), export=export, max_weak=max_weak
    )
    return {each.image.id: (each.label, each.source) for each in found}


def test_labels_from_captions_carry_their_strength(tiny_coco):
    assert examples(tiny_coco) == {"1": ("male", "sure"), "3": ("female", "weak")}
    assert examples(tiny_coco, max_weak=0) == {"1": ("male", "sure")}


def test_reviewed_labels_override_captions_but_held_out_images_never_train(tiny_coco):
    labels = {("1", 100): Label.INDETERMINATE, ("2", None): Label.FEMALE, ("4", 400): Label.FEMALE}
    assert examples(tiny_coco, labels) == {
        "1": ("indeterminate", "reviewed"),
        "2": ("female", "reviewed"),
        "3": ("female", "weak"),
    }


def test_a_lone_caption_labels_neither_of_two_like_people(tmp_path):
    two = [BOX, [45, 10, 28, 40]]
    images = {1: {"captions": [MAN], "boxes": two}, 2: {"captions": [MAN] * 3, "boxes": two}}
    assert examples(write_coco(tmp_path, images)) == {"2": ("male", "sure")}
