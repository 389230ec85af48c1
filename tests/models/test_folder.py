import errno
import json
import shutil
from pathlib import Path

import pytest
from huggingface_hub import constants

from gnbias.base.errors import ModelUnavailableError
from gnbias.base.outputs import NotInPlaceError, write_json
from gnbias.base.paths import shipped_models
from gnbias.models.captioner import Captioner
from gnbias.models.classifier import CropClassifier
from gnbias.models.folder import CAPTIONERS, ModelFolder, Part, Trained, write_model_folder
from gnbias.models.hub import hub_folder, pinned
from gnbias.models.settings import EncoderSettings

SIGLIP, DETR = (
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
)


@pytest.fixture
def format_1(tmp_path):
    folder = shutil.copytree(shipped_models(), tmp_path / "old", ignore=lambda *_: ["sha256.json"])
    for path in [folder / "manifest.json", *folder.glob("*/settings.json")]:
        lines = path.read_text().replace('"format": 2', '"format": 1').splitlines()
        path.write_text("".join(line for line in lines if "revision" not in line))
    return ModelFolder(folder)


def write(out, base, trained):
    trained = {part: Trained(model, set(), {}) for part, model in trained.items()}
    contents = {"manifest": base.manifest, "lexicon": base.lexicon(), "rest_from": base}
    return write_model_folder(out, trained, **contents)


def test_format_1_opens_with_the_revisions_that_it_was_trained_with(format_1):
    assert (format_1.manifest.format, format_1.manifest.detector.revision) == (1, DETR)
    assert Captioner.load(format_1.path / Part.NEUTRAL).settings.encoder.revision == SIGLIP
    assert CropClassifier.load(format_1.path / Part.CLASSIFIER).settings.encoder.revision == SIGLIP


def test_trained_copied_and_shipped_captioners_refuse_another_vocabulary(format_1, tmp_path):
    trained = {Part.BASELINE: Captioner.load(format_1.path / Part.BASELINE)}
    new = write(tmp_path / "new", format_1, trained)
    assert new.manifest.format == 2
    assert DETR in (new.path / "manifest.json").read_text()
    assert SIGLIP in (new.path / "baseline/settings.json").read_text()
    shipped = shutil.copytree(shipped_models() / Part.NEUTRAL, tmp_path / "shipped")
    for folder in [*(new.path / part for part in CAPTIONERS), shipped]:
        path = folder / "vocabulary.json"
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
        path.write_text(json.dumps(Captioner.load(folder).vocabulary.tokens[::-1]))
        with pytest.raises(ModelUnavailableError, match="not trained together"):
            Captioner.load(folder)


def test_models_that_do_not_fit_on_their_disk_are_saved_in_the_cache(tmp_path):
    class OnFullDisk:
        def save(self, folder):
            if folder.is_relative_to(tmp_path):
                raise OSError(errno.ENOSPC, "No space left on device")
            write_json(folder / "weights.json", 1)

    with pytest.raises(NotInPlaceError, match="out: cannot write it: no space") as caught:
        write(tmp_path / "out", ModelFolder(), {Part.CLASSIFIER: OnFullDisk()})
    kept = ModelFolder(Path(str(caught.value).rpartition(" is in ")[2]))
    assert (kept.path / "classifier/weights.json").exists()
    assert not any(tmp_path.iterdir())


def test_a_pinned_model_is_loaded_after_its_branch_has_moved(tmp_path, monkeypatch):
    def upload(commit):
        for name in ("config.json", "model.safetensors"):
            write_json(tmp_path / "models--made--up/snapshots" / commit / name, commit)
        (tmp_path / "models--made--up/refs/main").write_text(commit)

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    (tmp_path / "models--made--up/refs").mkdir(parents=True)
    named = EncoderSettings(name="made/up", size=32, grid=1)
    upload("a" * 40)
    first = pinned(named)
    upload("b" * 40)
    with hub_folder(first.name, pinned(first).revision) as folder:
        assert folder.name == "a" * 40
    assert pinned(named).key() != first.key()
