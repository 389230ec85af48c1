"""Unpack a zip that someone else made: only plain files, only inside one folder, within limits."""

import re
import shutil
import stat
import unicodedata
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from gnbias.base.errors import InputError, first_line
from gnbias.base.progress import track

MAX_ZIP_BYTES = 4 * 2**30
_MAX_FOLDERS_DEEP = 50
_SPARE_BYTES = 2**29  # the votes need room too
_IS_ENCRYPTED, _IS_UTF8 = 0x1, 0x800
# Python unpacks the other methods without a bound on memory.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


class ZipLimits(NamedTuple):
    entries: int
    unpacked_megabytes: int
    advice: str = ""  # for a zip beyond them


DATASET_LIMITS = ZipLimits(entries=200_000, unpacked_megabytes=8 * 2**10)


def unpack(path: Path, folder: Path, limits: ZipLimits = DATASET_LIMITS) -> None:
    """All is checked before anything is written. Hidden files, such as a Mac's, are left out."""
    try:
        with zipfile.ZipFile(path) as archive:
            _require_within(limits, path, archive.infolist())
            members = _members(path, archive.infolist())
            require_room(folder, sum(each.file_size for each in members.values()))
            for name, member in track(members.items(), "Unpacking"):
                _write(archive, member, folder, name)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
        raise InputError(f"{path}: not a readable zip file: {first_line(error)}") from None


def require_room(folder: Path, size: int) -> None:
    free = shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free
    if size + _SPARE_BYTES > free:
        raise InputError(
            f"the server’s disk has {free // 2**20:,} MB free, and this needs "
            f"{(size + _SPARE_BYTES) // 2**20:,} MB"
        )


def _require_within(limits: ZipLimits, path: Path, entries: list[zipfile.ZipInfo]) -> None:
    if len(entries) > limits.entries:
        cause = f"it has {len(entries):,} files, and the limit is {limits.entries:,}"
    # zipfile reads no more of an entry than its stated size.
    elif sum(each.file_size for each in entries) > limits.unpacked_megabytes * 2**20:
        cause = f"unpacked, it is larger than {limits.unpacked_megabytes:,} MB"
    else:
        return
    raise InputError(". ".join(filter(None, [f"{path}: {cause}", limits.advice])))


def _members(path: Path, entries: list[zipfile.ZipInfo]) -> dict[PurePosixPath, zipfile.ZipInfo]:
    members: dict[PurePosixPath, zipfile.ZipInfo] = {}
    for entry in entries:
        written = _name(entry)
        name = PurePosixPath(written)
        if name.is_absolute() or ".." in name.parts or any(map(_is_drive, name.parts)):
            raise InputError(f"{path}: {written!r} would be unpacked outside its folder")
        if written.endswith("/") or any(n.startswith((".", "__MACOSX")) for n in name.parts):
            continue
        if len(name.parents) > _MAX_FOLDERS_DEEP + 1:
            raise InputError(f"{path}: its folders are nested more than {_MAX_FOLDERS_DEEP} deep")
        if stat.S_ISLNK(entry.external_attr >> 16):
            raise InputError(f"{path}: {written!r} is a link; put the file itself in the zip")
        if entry.flag_bits & _IS_ENCRYPTED:
            raise InputError(f"{path}: it has a password; make a zip without one")
        if entry.compress_type not in _METHODS:
            raise InputError(f"{path}: it is compressed in an unusual way; zip it with Deflate")
        if members.setdefault(name, entry) is not entry:
            raise InputError(f"{path}: it holds {written!r} twice")
    if not members:
        raise InputError(f"{path}: it holds no files")
    return members


def _is_drive(part: str) -> bool:
    return bool(re.match("[A-Za-z]:", part))


def _name(entry: zipfile.ZipInfo) -> str:
    name = entry.filename
    if not entry.flag_bits & _IS_UTF8:  # a Mac writes UTF-8, but does not say so
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return unicodedata.normalize("NFC", name).replace("\\", "/")


def _write(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, folder: Path, name: PurePosixPath
) -> None:
    try:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        # "x", since on some disks A.jpg would silently replace a.jpg.
        with archive.open(member) as packed, (folder / name).open("xb") as file:
            shutil.copyfileobj(packed, file)
    except UnicodeEncodeError:
        raise InputError(
            f"{archive.filename}: cannot unpack {str(name)[:200]!r}: this server’s file names are "
            "not UTF-8. Start the app with PYTHONUTF8=1"
        ) from None
    except OSError as error:
        raise InputError(
            f"{archive.filename}: cannot unpack {str(name)[:200]!r}: {first_line(error)}"
        ) from None
