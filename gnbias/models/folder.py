"""A model folder: both captioners and a classifier, complete and servable. Needs no torch."""

import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from gnbias.base.digests import digest, file_digest, file_identity
from gnbias.base.errors import InputError, NewerFormatError, first_line
from gnbias.base.files import read_json
from gnbias.base.outputs import NotInPlaceError, replacing, write_json
from gnbias.base.paths import cache_folder, shipped_models
from gnbias.base.settings import Settings
from gnbias.models.settings import DetectorSettings
from gnbias.models.vocabulary_binding import bind_vocabulary
from gnbias.words.lexicon import Lexicon, Style

FORMAT = 2
NO_THRESHOLD = 0.33  # the likeliest of three labels is never less probable
MANIFEST_FILE = "manifest.json"
_LEXICON_FILE = "lexicon.json"
_RUN_FILE = "run.json"
_IDS_FILE = "trained_on.json"


class Part(StrEnum):
    BASELINE = "baseline"
    NEUTRAL = "neutral"
    CLASSIFIER = "classifier"


# They are trained together, since comparing them is fair only if they were trained alike.
CAPTIONERS = (Part.BASELINE, Part.NEUTRAL)


class Manifest(Settings):
    format: int = FORMAT
    detector: DetectorSettings
    style: Style  # in which the neutral captioner's captions were written


class _Saveable(Protocol):
    def save(self, folder: Path) -> None: ...


M = TypeVar("M", bound=_Saveable)


@dataclass(frozen=True)
class Trained(Generic[M]):
    """A model fresh from training, with the record of how it came about."""

    model: M
    image_ids: set[int]
    run: dict[str, Any]


class ModelFolder:
    def __init__(self, path: Path | None = None) -> None:
        self.path = path or shipped_models()
        manifest = self.path / MANIFEST_FILE
        if not manifest.is_file():
            raise InputError(f"{self.path}: not a model folder: it has no {MANIFEST_FILE}")
        values = read_json(manifest)
        NewerFormatError.check(values, FORMAT, manifest)
        self.manifest = Manifest.checked(values, manifest)
        for part in Part:
            if not (self.path / part).is_dir():
                raise InputError(f"{self.path}: the model folder has no {part} folder")

    def lexicon(self) -> Lexicon:
        return self._lexicon

    @cached_property
    def _lexicon(self) -> Lexicon:
        path = self.path / _LEXICON_FILE
        return Lexicon.from_values(read_json(path), path)

    def run(self, part: Part) -> dict[str, Any]:
        return dict(read_json(self.path / part / _RUN_FILE))

    def summary(self, part: Part) -> str:
        """What this part learned from, as a sentence."""
        return str(self.run(part).get("summary", ""))

    def threshold(self) -> float:
        """The probability under which the classifier gives no gender."""
        return float(self.run(Part.CLASSIFIER)["threshold"])

    def trained_on(self, part: Part) -> set[int]:
        return set(read_json(self.path / part / _IDS_FILE))

    @property
    def identity(self) -> str:
        """Changes if the folder is deleted and trained again."""
        return file_identity(self.path / MANIFEST_FILE)

    @cached_property
    def content_digest(self) -> str:
        files = sorted(
            path for path in self.path.rglob("*") if path.is_file() and path.stem != "report"
        )
        return digest(*map(file_digest, files))

    @cached_property
    def training_images(self) -> set[int]:
        return {image_id for part in Part for image_id in self.trained_on(part)}


def write_model_folder(
    out: Path,
    trained: Mapping[Part, Trained[Any]],
    *,
    manifest: Manifest,
    lexicon: Lexicon,
    rest_from: ModelFolder,
) -> ModelFolder:
    """Write the trained parts, and copy the others. The folder appears whole or not at all."""

    def write(folder: Path) -> None:
        write_json(
            folder / MANIFEST_FILE,
            {**manifest.model_dump(mode="json", exclude_none=True), "format": FORMAT},
        )
        write_json(folder / _LEXICON_FILE, lexicon.file.model_dump(mode="json"), indent=None)
        for part in Part:
            if part in trained:
                trained[part].model.save(folder / part)
                write_json(folder / part / _RUN_FILE, trained[part].run)
                write_json(folder / part / _IDS_FILE, sorted(trained[part].image_ids), indent=None)
            else:
                shutil.copytree(rest_from.path / part, folder / part)
            if part in CAPTIONERS:
                bind_vocabulary(folder / part)
        ModelFolder(folder)

    try:
        with replacing(out) as scratch:
            write(scratch)
    except NotInPlaceError:
        raise
    except OSError as error:  # the disk filled up or went away during hours of training
        try:
            with replacing(
                rescued := Path(tempfile.mkdtemp(dir=cache_folder("models")))
            ) as scratch:
                write(scratch)
        except OSError:
            raise error from None
        raise NotInPlaceError(
            f"{out}: cannot write it: {first_line(error)}. The finished result is in {rescued}"
        ) from error
    return ModelFolder(out)
