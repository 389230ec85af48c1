import pytest
import torch
from PIL import ImageOps
from torchvision.ops import box_convert, box_iou

from gnbias.base.errors import ModelUnavailableError
from gnbias.base.paths import shipped
from gnbias.data.pictures.images import open_image
from gnbias.models.encoder import Encoder
from gnbias.models.int8 import FLOAT32, Int8Network


def test_the_8_bit_copies_agree_with_float32_and_are_cached_apart(pipeline, monkeypatch):
    photo, corrector = open_image(shipped("assets/examples/astronaut.png")), pipeline.corrector
    cache, outputs = {}, []
    for is_float32 in ("0", "1"):
        monkeypatch.setenv(FLOAT32, is_float32)
        features = Encoder(corrector.linker.settings.encoder)([photo], cache)[0]
        text = corrector.linker.text_encoder(["a person in orange"], cache)
        boxes = box_convert(torch.tensor(corrector.detector(photo, cache)), "xywh", "xyxy")
        outputs.append((torch.cat([features, text]).float(), boxes))
    (vectors, boxes), (exact_vectors, exact_boxes) = outputs
    assert len(cache) == 6
    assert not torch.equal(vectors, exact_vectors)
    assert torch.cosine_similarity(vectors, exact_vectors).min() > 0.99
    assert box_iou(boxes, exact_boxes).tolist() == [[pytest.approx(1, abs=0.1)]]


def test_in_float32_a_batch_of_mixed_shapes_gives_each_picture_its_own_boxes(pipeline, monkeypatch):
    monkeypatch.setenv(FLOAT32, "1")
    photo, detector = (
        open_image(shipped("assets/examples/astronaut.png")),
        pipeline.corrector.detector,
    )
    photos = [photo, photo.crop((0, 0, 400, 512)), ImageOps.mirror(photo)]
    for each, boxes in zip(photos, detector.share_boxes(photos, None), strict=True):
        assert len(boxes) == 1
        torch.testing.assert_close(boxes, detector.share_boxes([each], None)[0], atol=1e-3, rtol=0)


def test_a_copy_that_cannot_be_made_names_the_way_out():
    with pytest.raises(ModelUnavailableError, match=f"broken: cannot make .* set {FLOAT32}=1"):
        Int8Network("broken", "broken", tuple)(torch.zeros(1))
