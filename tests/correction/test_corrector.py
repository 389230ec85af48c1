"""The shipped networks, on two bundled photos set side by side."""

import io
import multiprocessing
import pickle
from collections import Counter

import pytest
from PIL import Image

import gnbias
from gnbias.base.labels import Box
from gnbias.base.paths import shipped
from gnbias.data.pictures.images import open_image
from gnbias.data.sample import Sample
from gnbias.models import batching
from gnbias.models.detector import Detector
from gnbias.models.encoder import Encoder
from gnbias.words import referents
from tests.support import MAN, PERSON, WOMAN

ASTRONAUT, PHOTOGRAPHER = (
    shipped("assets/examples") / name for name in ("astronaut.png", "photographer.png")
)


@pytest.fixture(scope="module")
def both(pipeline):
    """A woman in an orange suit on the left, and a man with a camera on the right."""
    both = Image.new("RGB", (1024, 512))
    for place, path in enumerate([ASTRONAUT, PHOTOGRAPHER]):
        both.paste(open_image(path), (512 * place, 0))
    return both


@pytest.fixture
def passes(monkeypatch):
    """The size of each batch, by network."""
    sizes = {Detector: [], Encoder: []}
    for owner, seen in sizes.items():

        def counting(self, batch, real=owner.__call__, seen=seen):
            seen.append(len(batch))
            return real(self, batch)

        monkeypatch.setattr(owner, "__call__", counting)
    return sizes


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("a person on the left", "a woman on the left"),
        ("a person on the right", "a man on the right"),
        ("a man in an orange space suit", "a woman in an orange space suit"),
        ("a woman with a camera on a tripod", "a man with a camera on a tripod"),
    ],
)
def test_place_and_looks_find_the_person_whatever_gender_is_written(both, caption, expected):
    assert gnbias.Corrector("thesis")([both], [caption])[0].caption == expected


def test_the_link_is_the_same_for_either_gender(both):
    twins = ["A man holds his helmet.", "A woman holds her helmet."]
    first, second = (each.evidence.links for each in gnbias.Corrector()([both] * 2, twins))
    assert first == second
    assert len(next(iter(first.values())).chances) == 2


@pytest.mark.usefixtures("pipeline")
def test_a_picture_is_a_path_bytes_a_file_or_an_image_and_is_looked_at_once(passes):
    content = ASTRONAUT.read_bytes()
    files = [ASTRONAUT, str(ASTRONAUT), content, io.BytesIO(content)]
    corrector = gnbias.Corrector(cache={})
    made = corrector([*files, Image.open(ASTRONAUT)], [MAN, WOMAN, MAN, WOMAN, WOMAN])
    assert [each.caption for each in made] == [PERSON, WOMAN, PERSON, WOMAN, WOMAN]
    assert passes == {Detector: [1, 1], Encoder: [1, 1]}  # the file, and the image


def test_a_caption_that_cannot_be_checked_stays_unless_neutral_is_asked_for():
    long = "A man waves. " * 400
    pictures, captions = ["gone.jpg", b"text", None, None, "gone.jpg"], [MAN] * 3 + [long, PERSON]
    kept = gnbias.Corrector()(pictures, captions)
    assert [each.caption for each in kept] == captions
    causes = ["gone.jpg: cannot read", "not a picture", "no picture", "more than 5,000"]
    assert all(cause in each.unchecked for cause, each in zip(causes, kept[:4], strict=True))
    assert kept[4].unchecked is None
    [referent] = kept[0].referents
    assert (referent.label, referent.reason, referent.is_changed) == ("male", "no picture", False)
    neutral = gnbias.Corrector(unchecked="neutral")(pictures, captions)
    assert [each.caption for each in neutral] == [*[PERSON] * 3, "A person waves. " * 400, PERSON]


@pytest.mark.parametrize(
    ("options", "pictures", "captions", "cause"),
    [
        ({}, [ASTRONAUT], MAN, "a list of pictures and a list of captions"),
        ({}, str(ASTRONAUT), [MAN], "a list of pictures and a list of captions"),
        ({}, [ASTRONAUT], [MAN, MAN], "1 picture, but 2 captions"),
        ({}, [ASTRONAUT], [None], "must be text"),
        ({}, [5], [MAN], "a path, bytes, a binary file or a Pillow image"),
        ({"threshold": 70}, [], [], "threshold must be at most 1"),
        ({"models": "nowhere"}, [], [], "not a model folder"),
    ],
)
def test_bad_arguments_are_named(options, pictures, captions, cause):
    with pytest.raises(gnbias.InputError, match=cause):
        gnbias.Corrector(**options)(pictures, captions)


@pytest.mark.usefixtures("pipeline")
def test_it_pickles_without_its_models_and_works_in_a_pool():
    corrector = gnbias.Corrector("thesis", threshold=0.5)
    [here] = corrector([ASTRONAUT], [MAN])
    assert len(pickle.dumps(corrector)) < 1000
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        [there] = pool.apply(corrector, ([ASTRONAUT], [MAN]))
    assert (there, there.caption) == (here, WOMAN)


def test_a_caption_is_parsed_once(both, monkeypatch):
    parsed, real = Counter(), referents.Caption.__init__
    monkeypatch.setattr(
        referents.Caption, "__init__", lambda self, *a: parsed.update(a[:1]) or real(self, *a)
    )
    caption = "A woman on the right holds her camera."
    assert gnbias.Corrector()([both], [caption])[0].is_changed
    assert parsed[caption] == 1


@pytest.mark.usefixtures("pipeline")
def test_pictures_in_batches_as_on_a_gpu_get_the_same_corrections(coco_sample, passes, monkeypatch):
    paths = [each.path for each in coco_sample.images.values() if len(each.people) == 2][:4]
    paths[1:1] = [shipped("assets/examples/cat.png"), shipped("assets/examples/gone.png")]
    samples = [Sample("", path, (MAN, "A woman on the left.", PERSON)) for path in paths]
    alone = list(gnbias.Corrector(cache={}).stream(samples))
    people = sum(passes[Encoder])
    assert passes[Detector] == [1] * 5
    for each in passes.values():
        each.clear()
    monkeypatch.setattr(batching, "batch_size", lambda on_gpu: 3)
    together = list(gnbias.Corrector(cache={}).stream(samples))
    # A third pass is for someone who is too small to classify, but whom the words may mean.
    assert (passes[Detector], len(passes[Encoder]), sum(passes[Encoder])) == ([3, 2], 3, people)
    assert [each.result for each in together] == [each.result for each in alone]
    described = [
        [one.as_json() for done in each for made in done.captions for one in made.referents]
        for each in (alone, together)
    ]
    assert described[0] == described[1]
    assert "supported" in {each["reason"] for each in described[0]}


@pytest.mark.usefixtures("pipeline")
def test_a_batch_of_large_pictures_ends_early(passes, monkeypatch):
    monkeypatch.setattr(batching, "batch_size", lambda on_gpu: 16)
    monkeypatch.setattr(batching, "_MOST_PIXELS", 100 * 100)
    pictures = [Image.new("RGB", (side, side)) for side in (100, 80, 81)]
    gnbias.Corrector(cache={})(pictures, [MAN] * 3)
    assert passes[Detector] == [1, 2]


@pytest.mark.usefixtures("pipeline")
def test_the_classifier_says_why_it_cannot_tell():
    legs, speck = Box(0, 0.6, 0.45, 0.4), Box(0.3, 0.1, 0.05, 0.05)
    [done] = gnbias.Corrector().stream([Sample("", PHOTOGRAPHER, ("",), (legs, speck))], at_least=2)
    assert [each.reason for each in done.captions[0].evidence.people] == ["no face", "too small"]
