"""What is scored: a system's captions, matched to the references' images."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from gnbias.base.errors import InputError
from gnbias.base.image_ids import ImageId
from gnbias.base.labels import Label
from gnbias.coco.caption_set import CaptionSet, read_caption_set

_IDS_NAMED = 5


@dataclass(frozen=True)
class SwapResult:
    """One person pasted into scenes that held a man and scenes that held a woman."""

    image_id: int
    label: Label
    in_male_scenes: list[Label]
    in_female_scenes: list[Label]


@dataclass(frozen=True)
class System:
    name: str
    captions: Mapping[ImageId, str]
    file: str | None = None
    repeated: list[ImageId] = field(default_factory=list)
    trained_on: frozenset[ImageId] = frozenset()
    swaps: list[SwapResult] = field(default_factory=list)


@dataclass(frozen=True)
class Coverage:
    """Every image id that did not simply match."""

    unknown: list[ImageId]  # not in the references, and not scored
    missing: list[ImageId]  # in the references, with no result, and not scored
    repeated: list[ImageId]  # the first caption is scored
    empty: list[ImageId]  # scored as they are
    trained_on: list[ImageId]

    def warnings(self, name: str) -> list[str]:
        meanings = {
            "not in the references, and not scored": self.unknown,
            "of the references with no result, and not scored": self.missing,
            "with several results, of which the first is scored": self.repeated,
            "with an empty caption": self.empty,
            "that it was trained on, which flatter its scores": self.trained_on,
        }
        return [f"{name}: images {why}: {named(ids)}." for why, ids in meanings.items() if ids]


def named(image_ids: list[ImageId]) -> str:
    shown = ", ".join(str(each)[:40] for each in image_ids[:_IDS_NAMED])
    return f"{len(image_ids):,} ({shown}{', …' if len(image_ids) > _IDS_NAMED else ''})"


def read_system(path: Path, *, limit: int | None = None) -> System:
    if path.is_dir():
        raise InputError(f"{path}: a folder, where a results file was expected")
    results = read_caption_set(path, are_results=True, limit=limit).captions
    return System(
        path.name.removesuffix(".gz").rsplit(".", 1)[0],
        {image_id: captions[0] for image_id, captions in results.items()},
        str(path),
        [image_id for image_id, captions in results.items() if len(captions) > 1],
    )


def coverage(system: System, references: CaptionSet) -> Coverage:
    known = [each for each in system.captions if each in references.captions]
    if not known:
        theirs, ours = next(iter(system.captions)), next(iter(references.captions))
        raise InputError(
            f"{system.file or system.name}: none of its images, such as {theirs!r}, is in "
            f"{references.name}, which has ids such as {ours!r}"
        )
    return Coverage(
        unknown=[each for each in system.captions if each not in references.captions],
        missing=[each for each in references.captions if each not in system.captions],
        repeated=system.repeated,
        empty=[each for each in known if not system.captions[each].strip()],
        trained_on=[each for each in known if each in system.trained_on],
    )
