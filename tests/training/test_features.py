import errno
import shutil
import tempfile
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

from gnbias.base import digests
from gnbias.base.errors import GnbiasError
from gnbias.base.labels import Box
from gnbias.data.pictures.picture import Picture
from gnbias.models.encoder import Encoder
from gnbias.models.pretrained import hub_folder
from gnbias.training.features import View, cached_features


def test_only_what_is_new_is_encoded_and_a_corrupt_picture_is_named(
    tiny_coco, small_encoder, monkeypatch, caplog
):
    first, second, third = sorted((tiny_coco / "train2017").iterdir())[:3]
    second.write_text("corrupt")
    views = [View(first), View(second), View(third, Box(0, 0, 0.5, 0.5))]
    rows = cached_features(views, small_encoder.settings, "test")
    assert rows[1] is None
    assert f"skipped {second}" in caplog.text
    np.testing.assert_allclose(rows[0], small_encoder([Picture.of(first)])[0], atol=0.02)

    encoded, encode = [], Encoder.__call__
    monkeypatch.setattr(
        Encoder, "__call__", lambda self, images: encoded.extend(images) or encode(self, images)
    )
    Image.new("RGB", (33, 33), "red").save(first)
    again = cached_features(views, small_encoder.settings, "test")
    assert [each.image().size for each in encoded] == [(33, 33)]
    assert np.array_equal(again[2], rows[2])
    assert not np.array_equal(again[0], rows[0])


def test_features_hold_for_other_paths_and_times_and_a_picture_is_hashed_once(
    tiny_coco, small_encoder, tmp_path, monkeypatch
):
    def features(host):
        settings = small_encoder.settings.model_copy(update={"name": str(host / "encoder")})
        views = [View(path) for path in sorted((host / "train2017").iterdir())]
        return cached_features(views, settings, "test")

    other = shutil.copytree(tiny_coco, tmp_path / "other", copy_function=shutil.copyfile)
    with hub_folder(small_encoder.settings.name, small_encoder.settings.revision) as network:
        for host in (tiny_coco, other):
            (host / "encoder").symlink_to(network)
    first = features(tiny_coco)
    monkeypatch.setattr(Encoder, "__call__", None)
    assert np.array_equal(features(other), first)
    monkeypatch.setattr(digests, "file_digest", None)
    assert np.array_equal(features(other), first)


def test_a_full_temporary_folder_is_named(tiny_coco, small_encoder, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", Mock(side_effect=OSError(errno.ENOSPC, "full")))
    with pytest.raises(GnbiasError, match="larger disk in TMPDIR"):
        cached_features([View(tiny_coco / "absent.jpg")], small_encoder.settings, "test")
