"""Captioners as plug-ins: hub models, folders and functions, in `caption` and `evaluate`."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import gnbias
from gnbias.base.errors import ModelUnavailableError
from gnbias.cli.main import main
from gnbias.data.pictures.picture import Picture
from gnbias.models import devices
from gnbias.models.cache import Cached, DiskCache
from gnbias.models.captioners.hub import HubCaptioner
from gnbias.ui.model_registry import ModelRegistry
from tests import captioners
from tests.captioners import write_blip, write_encoder_decoder
from tests.support import MAN, PERSON, ROOT, WOMAN, new_cache, skip_without, write_coco

ASTRONAUT, CAT = (ROOT / "assets/examples" / name for name in ("astronaut.png", "cat.png"))
GREY = Picture.of(Image.new("RGB", (40, 30), "grey"))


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
    [answer] = captioner([Picture.of(CAT)])
    assert "cat" in answer.lower()
    assert "Which" not in answer


def test_plain_models_need_no_prompt_and_blip_continues_one(blip, tmp_path):
    assert HubCaptioner(str(blip), max_tokens=2)([GREY]) == ["man man"]
    assert HubCaptioner(str(blip), prompt="a photo of", max_tokens=1)([GREY]) == ["a photo of man"]
    joined = str(write_encoder_decoder(tmp_path))
    assert HubCaptioner(joined, max_tokens=1)([GREY]) == ["man"]
    with pytest.raises(gnbias.InputError, match="takes no prompt"):
        HubCaptioner(joined, prompt="a photo of")


@pytest.mark.parametrize(
    ("write", "given", "prompt", "caption"),
    [
        (captioners.write_git, "a photo of", "a photo of", "a photo of man"),
        (captioners.write_git, None, None, "man"),
        (captioners.write_blip_2, "a photo of", "a photo of", "a photo of man"),
        (captioners.write_blip_2, None, None, "man"),
        (captioners.write_paligemma, None, "caption en", "man"),
        (captioners.write_florence_2, None, "<CAPTION>", "man"),
        (captioners.write_qwen, "a photo", "a photo", "man"),
    ],
)
def test_each_family_is_asked_in_its_own_way_and_takes_a_batch(
    tmp_path, monkeypatch, write, given, prompt, caption
):
    monkeypatch.setattr(devices, "batch_size", lambda on_gpu: on_gpu)
    captioner = HubCaptioner(str(write(tmp_path)), prompt=given, max_tokens=1)
    assert captioner.prompt == prompt
    assert captioner([GREY, Picture.of(CAT)]) == [caption] * 2


def shown_to(captioner, picture, monkeypatch):
    network, seen = captioner.load(), {}
    generate = network.generate
    monkeypatch.setattr(
        network, "generate", lambda **given: seen.update(given) or generate(**given)
    )
    captioner([picture])
    return seen["input_ids"][0].tolist()


def test_git_goes_on_with_an_open_sentence(tmp_path, monkeypatch):
    captioner = HubCaptioner(str(captioners.write_git(tmp_path)), prompt="a photo", max_tokens=1)
    assert shown_to(captioner, GREY, monkeypatch) == [2, 5, 6]


def test_a_large_photo_takes_no_more_tokens_than_a_small_one(tmp_path, monkeypatch):
    captioner = HubCaptioner(str(captioners.write_qwen(tmp_path)), max_tokens=1)
    tokens = shown_to(captioner, Picture.of(Image.new("RGB", (4000, 3000))), monkeypatch)
    assert tokens.count(9) == 26 * 20


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation"])
def test_a_config_cannot_name_a_kernel(tmp_path, monkeypatch, key):
    folder, kernel = captioners.write_qwen(tmp_path), {key: "someone/kernel"}
    config = json.loads((folder / "config.json").read_text())
    parts = {name: config[name] | kernel for name in ("text_config", "vision_config")}
    (folder / "config.json").write_text(json.dumps(config | kernel | parts))
    fetched = []
    monkeypatch.setattr(
        "transformers.modeling_utils.lazy_import_flash_attention", lambda *a, **_: fetched.append(a)
    )
    assert HubCaptioner(str(folder), max_tokens=1)([GREY]) == ["man"]
    assert fetched == []


def test_a_cached_captioner_does_not_go_back_to_the_hub(blip, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "huggingface_hub.snapshot_download", lambda name, **options: asked.append(options) or blip
    )
    HubCaptioner("someone/blip")
    assert [each.get("local_files_only") for each in asked] == [True]


def test_captions_are_cached_by_the_models_content_even_if_empty(tmp_path, monkeypatch):
    folder, cache = str(tmp_path / "model"), tmp_path / "cache"
    for word, caption in (("man", "man"), ("[SEP]", "")):
        write_blip(folder, word)
        assert Cached(HubCaptioner(folder, max_tokens=1), DiskCache(cache))([GREY]) == [caption]
    monkeypatch.delattr(HubCaptioner, "load")
    assert Cached(HubCaptioner(folder, max_tokens=1), DiskCache(cache))([GREY]) == [""]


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
            gnbias.caption_image(CAT, **options)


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

    def nobody(_, pictures):
        searched.extend(pictures)
        return [np.array([[0, 0, *each.image().size]], np.float32) for each in pictures]

    monkeypatch.setenv("GNBIAS_CACHE", new_cache(tmp_path / "cache"))
    monkeypatch.setattr("gnbias.models.detector.Detector.__call__", nobody)
    found = gnbias.evaluate_results(
        references=write_coco(tmp_path / "coco", images), captioner=lambda picture: MAN, swap=1
    )
    assert [each.swap.gendered for each in found.systems] == [1, 0, 0]
    assert len(searched) == 6 + 4
