"""Captioners as plug-ins: hub models, folders and functions, in `caption` and `evaluate`."""

import json
import shutil

import pytest
from PIL import Image

import gnbias
from gnbias.base.errors import ModelUnavailableError
from gnbias.cli.main import main
from gnbias.data.pictures.images import open_image
from gnbias.models.cache import DiskCache
from gnbias.models.captioners.hub import HubCaptioner
from gnbias.ui.model_registry import ModelRegistry
from tests.captioners import write_blip, write_encoder_decoder
from tests.support import MAN, PERSON, ROOT, WOMAN, skip_without, write_coco

ASTRONAUT, CAT = (ROOT / "assets/examples" / name for name in ("astronaut.png", "cat.png"))
GREY = Image.new("RGB", (40, 30), "grey")


@pytest.fixture(scope="module")
def blip(tmp_path_factory):
    return write_blip(tmp_path_factory.mktemp("blip"))


@pytest.fixture
def _without_java(monkeypatch):
    monkeypatch.setenv("PATH", "")  # METEOR takes long to start


def printed(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    assert not ended.value.code
    return capsys.readouterr().out


def test_a_real_chat_model_answers_its_prompt():
    try:
        captioner = HubCaptioner(
            "HuggingFaceTB/SmolVLM-256M-Instruct", prompt="Which animal is this?", max_tokens=8
        )
    except ModelUnavailableError as error:
        if "Hugging Face hub" not in str(error):
            raise
        skip_without(f"the hub's models: {error}")
    [answer] = captioner([open_image(CAT)])
    assert "cat" in answer.lower()
    assert "Which" not in answer


def test_plain_models_need_no_prompt_and_blip_continues_one(blip, tmp_path):
    assert HubCaptioner(str(blip), max_tokens=2)([GREY]) == ["man man"]
    assert HubCaptioner(str(blip), prompt="a photo of", max_tokens=1)([GREY]) == ["a photo of man"]
    joined = str(write_encoder_decoder(tmp_path))
    assert HubCaptioner(joined, max_tokens=1)([GREY]) == ["man"]
    with pytest.raises(gnbias.InputError, match="takes no prompt"):
        HubCaptioner(joined, prompt="a photo of")


def test_captions_are_cached_by_the_models_content_even_if_empty(tmp_path, monkeypatch):
    folder, cache = str(tmp_path / "model"), tmp_path / "cache"
    for word, caption in (("man", "man"), ("[SEP]", "")):
        write_blip(folder, word)
        assert HubCaptioner(folder, max_tokens=1)([GREY], DiskCache(cache)) == [caption]
    monkeypatch.delattr(HubCaptioner, "network")
    assert HubCaptioner(folder, max_tokens=1)([GREY], DiskCache(cache)) == [""]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}, "code of its own"),
        ({"model_type": "bert"}, "no image-to-text model 'bert'"),
        (None, "no config.json"),
        ({}, "no model.safetensors"),
    ],
)
def test_what_is_no_safe_captioner_is_refused(blip, tmp_path, config, cause):
    folder = shutil.copytree(blip, tmp_path / "model")
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    if config is None:
        (folder / "config.json").unlink()
    elif config:
        (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(ModelUnavailableError, match=cause):
        HubCaptioner(str(folder))


def test_a_known_models_own_code_is_not_run(blip, tmp_path):
    folder, ran = shutil.copytree(blip, tmp_path / "model"), tmp_path / "ran"
    (folder / "custom_generate").mkdir()
    for script in ("own.py", "custom_generate/generate.py"):
        (folder / script).write_text(f"open({str(ran)!r}, 'w')")
    classes = dict.fromkeys(["AutoConfig", "AutoProcessor", "AutoModelForImageTextToText"], "own.A")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({**config, "auto_map": classes}))
    assert HubCaptioner(str(folder), max_tokens=1)([GREY]) == ["man"]
    assert not ran.exists()


@pytest.mark.usefixtures("pipeline")
def test_the_command_prints_a_models_caption_its_correction_and_the_reason(blip, capsys):
    lines = printed(capsys, "caption", CAT, "--captioner", blip, "--max-tokens", 1).splitlines()
    assert [" ".join(line.split()) for line in lines[1:]] == [
        "baseline man",
        "neutral person",
        "final person",
        "referent man: No person was found for these words.",
    ]


@pytest.mark.usefixtures("pipeline")
def test_any_function_is_a_captioner():
    def shrinking(picture):
        picture.thumbnail((8, 8))
        return MAN

    result = gnbias.caption_image(ASTRONAUT, captioner=shrinking, policy="thesis")
    assert (result.baseline, result.neutral, result.final) == (MAN, PERSON, WOMAN)
    assert result.referents[0].box.w > 200
    for options, cause in [
        ({"captioner": lambda picture: None}, "must return text"),
        ({"captioner": 5}, "a hub id, a folder or a function"),
        ({"captioner": "./gone"}, "not a folder"),
        ({"captioner": shrinking, "prompt": "Hello"}, "named by hub id or folder"),
    ]:
        with pytest.raises(gnbias.InputError, match=cause):
            gnbias.caption_image(GREY, **options)


def test_a_visitor_cannot_name_another_captioner(blip):
    with pytest.raises(gnbias.InputError, match="no captioner named"):
        ModelRegistry(None, ["offered"]).captioner(str(blip))


@pytest.mark.usefixtures("pipeline", "_without_java")
def test_evaluate_runs_a_captioner_on_a_few_images(blip, tmp_path, capsys):
    coco = write_coco(tmp_path / "c", {n: {"captions": [MAN] * 3} for n in range(1, 9)})
    (tmp_path / "labels.csv").write_text("image_id,label\n3,male\n6,male\n")
    options = ["--captioner", blip, "--max-tokens", 1, "--max-images", 2, "--json"]
    out = printed(capsys, "evaluate", "--data", coco, "--labels", tmp_path / "labels.csv", *options)
    baseline, neutral, final = map(json.loads, out.splitlines())
    assert [each["images"] for each in (baseline, neutral, final)] == [2] * 3
    assert [each["gender"]["right"] for each in (baseline, neutral, final)] == [1, 0, 0]
    assert str(blip) in baseline["read"][-1]


@pytest.mark.usefixtures("pipeline", "_without_java")
def test_a_swapped_person_has_to_be_found_by_the_detector(tmp_path, monkeypatch):
    person = {"bbox": [10, 10, 30, 40], "segmentation": [[10, 10, 40, 10, 40, 50, 10, 50]]}
    images = {n: {"captions": [(MAN, WOMAN)[n % 2]] * 3, "annotations": [person]} for n in range(6)}
    searched = []
    monkeypatch.setattr(
        "gnbias.models.detector.Detector.__call__", lambda *arguments: searched.append(1) or []
    )
    found = gnbias.evaluate_results(
        references=write_coco(tmp_path / "coco", images), captioner=lambda picture: MAN, swap=1
    )
    assert [each.swap.gendered for each in found.systems] == [1, 0, 0]
    assert len(searched) == 6 + 4
