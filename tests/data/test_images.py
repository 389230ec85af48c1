import io

import numpy as np
import pytest
from PIL import Image

from gnbias.base.errors import InputError
from gnbias.base.labels import Box
from gnbias.data.pictures.images import as_jpeg, crop, exif_orientation, open_image

GREY = np.tile(np.linspace(0, 255, 64).astype(np.uint8), (32, 1))
CLEAN = Image.fromarray(GREY).convert("RGB")


def rotated(path):
    exif = Image.Exif()
    exif[274] = 6
    CLEAN.rotate(90, expand=True).save(path, "JPEG", exif=exif, quality=95)


@pytest.mark.parametrize(
    "save",
    [
        rotated,
        lambda path: CLEAN.save(path, "PNG"),
        lambda path: CLEAN.convert("L").save(path, "JPEG"),
        lambda path: CLEAN.convert("CMYK").save(path, "JPEG"),
        lambda path: CLEAN.quantize().save(path, "GIF"),
        lambda path: CLEAN.convert("RGBA").save(path, "WEBP", lossless=True),
        lambda path: CLEAN.save(path, "HEIF", quality=95),
        lambda path: Image.fromarray(GREY.astype(np.uint16) * 257).save(path, "PNG"),
    ],
)
def test_every_form_reads_like_the_clean_picture(tmp_path, save):
    save(tmp_path / "été 1.jpg")
    image = open_image(tmp_path / "été 1.jpg")
    assert (image.mode, image.size) == ("RGB", CLEAN.size)
    assert np.abs(np.asarray(image, dtype=int) - np.asarray(CLEAN)).mean() < 2


def test_transparency_is_white(tmp_path):
    Image.new("RGBA", (4, 4), (0, 0, 0, 0)).save(tmp_path / "a.png")
    assert open_image(tmp_path / "a.png").getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_unreadable_pictures_name_the_cause(tmp_path):
    Image.effect_noise((200, 200), 50).save(tmp_path / "whole.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:3000])
    (tmp_path / "text.jpg").write_text("hello")
    Image.new("1", (12000, 11000)).save(tmp_path / "huge.png")
    causes = {
        "cut.jpg": "truncated",
        "text.jpg": "not a picture",
        "absent.jpg": "no such file",
        "huge.png": "more than 120 megapixels",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            open_image(tmp_path / name)


@pytest.mark.parametrize(
    ("box", "size"),
    [(Box(2, 3, 10, 5), (10, 5)), (Box(60, 30, 50, 50), (4, 2)), (Box(99, 5, 0, 0), (1, 1))],
)
def test_a_crop_stays_inside_the_picture(box, size):
    assert crop(CLEAN, box).size == size


def test_a_picture_is_a_path_bytes_or_a_file(tmp_path):
    Image.new("RGB", (3, 2), "red").save(path := tmp_path / "a.png")
    with path.open("rb") as file:
        assert open_image(path) == open_image(path.read_bytes()) == open_image(file)
        assert not file.closed
    with pytest.raises(InputError, match="the picture: not a picture"):
        open_image(b"words")


def test_a_browser_gets_the_pixels_alone(tmp_path):
    exif = Image.Exif()
    exif[0x010E] = "secret"
    notes = dict.fromkeys(["comment", "xmp", "icc_profile"], b"secret")
    Image.new("RGB", (30, 20)).save(tmp_path / "a.jpg", exif=exif, **notes)
    sent = as_jpeg(open_image(tmp_path / "a.jpg"), 15)
    assert b"secret" not in sent
    assert open_image(sent).size == (15, 10)


@pytest.mark.parametrize("before", [0, 5000, 60_000])
def test_a_rotation_is_found_wherever_its_tag_stands(before):
    exif, jpeg = Image.Exif(), io.BytesIO()
    exif[274] = 6
    Image.new("RGB", (3, 2)).save(jpeg, "JPEG", exif=exif)
    comment = b"\xff\xfe" + (before + 4).to_bytes(2) + b"\xff\xda" + bytes(before)
    content = jpeg.getvalue()[:2] + comment + jpeg.getvalue()[2:]
    assert (exif_orientation(content), open_image(content).size) == (6, (2, 3))
