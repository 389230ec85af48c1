"""A WebDataset tar: members that share their name up to its first dot are one sample."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from gnbias.base.errors import InputError
from gnbias.base.files import MAX_TEXT_BYTES
from gnbias.data import tars
from gnbias.data.captions.cleaning import with_pictures
from gnbias.data.captions.formats.members import (
    KINDS,
    TextFile,
    captions_of,
    require_small,
    stem_of,
)
from gnbias.data.captions.shards import CaptionFile, Captions, Contents
from gnbias.data.ids import is_picture_name
from gnbias.data.pictures.images import MAX_BYTES


def read(file: CaptionFile) -> Captions | None:
    path = file.path
    if stem_of(path) == path.name or not path.is_file():
        return None
    samples: dict[str, dict[str, TextFile]] = {}
    pictures, texts, total = dict[str, tars.Member](), dict[str, tars.Member](), 0
    with tars.open_tar(path) as tar:
        for member in tars.members(tar):
            folder, slash, name = member.name.rpartition("/")
            stem, _, kind = name.partition(".")
            key, kind = folder + slash + stem, kind.lower()
            if stem and kind.endswith(KINDS):
                if member.name in texts:
                    raise InputError(f"{path}: it has two members named {member.name}")
                require_small(f"{path}: {member.name}", member.size)
                texts[member.name], total = member, total + member.size
                require_small(path, total, min(file.max_bytes, MAX_TEXT_BYTES))
                content = tars.content_of(tar, member)
                samples.setdefault(key, {})[kind] = TextFile(member.name, content)
            elif stem and is_picture_name(name):
                require_small(f"{path}: {member.name}", member.size, MAX_BYTES)
                samples.setdefault(key, {})
                if key not in pictures or "." not in kind:  # 1.jpg, and not 1.depth.png
                    pictures[key] = member
            if len(samples) > file.max_rows:
                raise InputError(f"{path}: more than {file.max_rows:,} samples")

    def write(contents: Mapping[str, bytes]) -> Contents:
        return {path: partial(tars.write_tar, path, {texts[n]: new for n, new in contents.items()})}

    found = captions_of(path, list(samples.items()), file.options, "a WebDataset tar", write)
    if not pictures:
        return found
    return with_pictures(found, partial(_pictures, path, list(map(pictures.get, samples))))


def _pictures(path: Path, members: Sequence[tars.Member | None]) -> Iterator[bytes | None]:
    with tars.open_tar(path) as tar:
        yield from (each and tars.content_of(tar, each) for each in members)
