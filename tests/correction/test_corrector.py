"""The shipped networks, on two bundled photos set side by side."""

import pytest
from PIL import Image

from gnbias.base.labels import Box
from gnbias.base.paths import shipped
from gnbias.correction.results import Policy
from gnbias.data.pictures.images import open_image


@pytest.fixture(scope="module")
def scene(pipeline):
    """A woman in an orange suit on the left, and a man with a camera on the right."""
    both = Image.new("RGB", (1024, 512))
    for place, name in enumerate(["astronaut.png", "photographer.png"]):
        both.paste(open_image(shipped("assets/examples") / name), (512 * place, 0))
    return pipeline.corrector.scene(both)


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("a person on the left", "a woman on the left"),
        ("a person on the right", "a man on the right"),
        ("a man in an orange space suit", "a woman in an orange space suit"),
        ("a woman with a camera on a tripod", "a man with a camera on a tripod"),
    ],
)
def test_place_and_looks_find_the_person_whatever_gender_is_written(
    pipeline, scene, caption, expected
):
    assert pipeline.corrector.correct(caption, scene, Policy.THESIS).caption == expected


def test_the_link_is_the_same_for_either_gender(pipeline, scene):
    twins = ["A man holds his helmet.", "A woman holds her helmet."]
    first, second = (pipeline.corrector.correct(each, scene).evidence.links for each in twins)
    assert first == second
    assert len(next(iter(first.values())).chances) == 2


def test_no_picture_is_opened_unless_a_gender_is_at_stake(pipeline):
    opened = []

    def picture():
        opened.append(1)
        return open_image(shipped("assets/examples/photographer.png"))

    corrector = pipeline.corrector
    scene = corrector.scene(picture, share_boxes=[Box(0, 0.1, 0.65, 0.9)])
    corrector.correct("A person with a camera.", scene)
    corrector.correct("A man with a camera.", scene, Policy.NEUTRAL)
    assert opened == []
    assert [corrector.correct(each, scene).caption for each in ("A man.", "A woman.")] == [
        "A man.",
        "A person.",
    ]
    assert opened == [1]


def test_the_classifier_says_why_it_cannot_tell(pipeline):
    photo = open_image(shipped("assets/examples/photographer.png"))
    legs, speck = Box(0, 0.6, 0.45, 0.4), Box(0.3, 0.1, 0.05, 0.05)
    people = pipeline.corrector.scene(photo, share_boxes=[legs, speck]).people([0, 1])
    assert [each.reason for each in people] == ["no face", "too small"]
