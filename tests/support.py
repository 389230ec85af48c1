"""Made-up COCO folders, and ways to run the command."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from gnbias.models.folder import Part

ROOT = Path(__file__).parent.parent
MAN, WOMAN, PERSON = "A man on a bench.", "A woman on a bench.", "A person on a bench."
BOX = [10, 10, 30, 40]
CROWD = [[0, 0, 40, 60], [30, 10, 30, 40], [70, 0, 4, 6]]  # 50%, 25% and 0.5% of the picture
AMBIGUOUS = ["conflict", "few_gendered", "too_small"]
ONE_OF_SEVERAL = re.compile(
    r"(?<![\d.,])1 (?:\w+ed )?(?:(?:image|caption|picture|word|label|referent)s|people|men|women)\b"
)

FIVE_IMAGES = {
    1: {"captions": [MAN] * 5},
    2: {"captions": [MAN, WOMAN, PERSON, PERSON, PERSON]},
    3: {"captions": [WOMAN, PERSON, PERSON, PERSON, "A bench."]},
    4: {"captions": [MAN] * 5, "boxes": [[5, 5, 2, 3]], "part": "val"},
    5: {"captions": ["A bench."] * 5, "boxes": []},
}


def skip_without(what):
    if os.environ.get("GNBIAS_NO_SKIPS"):
        pytest.fail(f"needs {what}")
    pytest.skip(f"needs {what}")


def words_of(report):
    """All of a report's sentences."""
    sections = [f"{each.title} {each.text}" for each in report.sections]
    tables = [f"{each.title} {each.note} {each.written()}" for each in report.tables]
    return "\n".join([*report.findings, *report.facts, *report.warnings, *sections, *tables])


def write_coco(root, images, year="2017"):
    """`images` maps ids to captions, and optionally boxes, whole annotations and a part."""
    (root / "annotations").mkdir(parents=True)
    for part in ("train", "val"):
        folder = root / f"{part}{year}"
        folder.mkdir()
        entries, captions, instances = [], [], []
        for image_id, image in images.items():
            if image.get("part", "train") != part:
                continue
            name = f"{'COCO_' + folder.name + '_' if year == '2014' else ''}{image_id:012d}.jpg"
            Image.new("RGB", (80, 60), (image_id * 47 % 256, 90, 140)).save(folder / name)
            entries.append({"id": image_id, "file_name": name, "width": 80, "height": 60})
            captions += [{"image_id": image_id, "caption": text} for text in image["captions"]]
            people = image.get("annotations") or [{"bbox": b} for b in image.get("boxes", [BOX])]
            instances += [
                {"id": image_id * 100 + n, "image_id": image_id, "category_id": 1, **person}
                for n, person in enumerate(people)
            ]
        categories = [{"id": 1, "name": "person"}, {"id": 2, "name": "bicycle"}]
        for kind, annotations in (("captions", captions), ("instances", instances)):
            content = {"images": entries, "annotations": annotations, "categories": categories}
            (root / "annotations" / f"{kind}_{folder.name}.json").write_text(json.dumps(content))
    return root


def command(*arguments):
    return [sys.executable, "-m", "gnbias", *map(str, arguments)]


def gnbias(*arguments, cwd=None, stdin=b"", status=0, env=None):
    result = subprocess.run(
        command(*arguments),
        cwd=cwd,
        input=stdin,
        capture_output=True,
        env={**os.environ, **(env or {})},
        timeout=600,
        check=False,
    )
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result


def training_images(folder):
    return {image_id for part in Part for image_id in folder.trained_on(part)}


def new_cache(folder):
    """A value for GNBIAS_CACHE: empty but for the 8-bit networks, which are slow to make."""
    shared = Path(os.environ["GNBIAS_TEST_INT8"])
    for each in (shared, folder):
        each.mkdir(parents=True, exist_ok=True)
    (folder / "int8").symlink_to(shared, target_is_directory=True)
    return str(folder)
