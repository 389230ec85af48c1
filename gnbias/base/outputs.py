"""Write files and folders whole or not at all, and never over a file of another kind."""

import errno
import gzip
import json
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from enum import Enum
from functools import cache
from pathlib import Path
from uuid import uuid4

from gnbias.base.errors import GnbiasError, InputError, first_line
from gnbias.base.files import is_glob
from gnbias.base.paths import cache_folder

_SCRATCH_PREFIX = ".gnbias-"
# A folder that holds only these counts as empty. A new ext4 disk has the first.
NOT_CONTENT = ("lost+found", ".DS_Store", f"{_SCRATCH_PREFIX}*")


class FileKind(Enum):
    """Each value ends the sentence "It is …"."""

    DATABASE = "a database, such as a study"
    WORKBOOK = "a workbook or a zip"
    PARQUET = "a Parquet file"
    HTML = "a web page"
    FINDINGS = "a file of saved findings"
    JSON = "a JSON file"
    TEXT = "a text file"
    BINARY = "a picture or another binary file"


_STARTS = {
    FileKind.DATABASE: rb"SQLite format 3",
    FileKind.WORKBOOK: rb"PK\x03\x04",
    FileKind.PARQUET: rb"PAR1",
    FileKind.BINARY: rb"(?s)%PDF|.*[\x01-\x08\x0e-\x19]",
    FileKind.HTML: rb"(?i)\s*<(!doctype )?html",
    FileKind.JSON: rb"""\s*(\{|\[\s*([\[\]{"\d]|$))""",
}
_START_BYTES = 512
# A text file with another name may be anything, such as notes or a program.
_TABLE_SUFFIXES = {".csv", ".tsv", ".tex"}


class NotInPlaceError(GnbiasError, OSError):
    """An output is complete, but not at its destination. The message says where it is."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path to write a file or folder to; on success it takes `path`'s place.

    An existing folder is filled and not replaced, as it may be a mount point or the current folder.
    """
    if _is_stream(path):
        with _naming(path, path):
            yield path
        return
    target = path.resolve()
    beside = target if target.is_dir() else target.parent
    beside.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        with _naming(path, beside, with_contents=False):
            holder = stack.enter_context(scratch_folder(beside))
        scratch = holder / target.name
        with _naming(path, scratch):
            yield scratch
            if target.is_dir() and not scratch.is_dir():
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        if scratch.is_file() and target.is_file() and not _is_cached(target):
            _require_same_kind(path, scratch)
        try:
            _move(scratch, target)
        except OSError as error:
            kept = holder.rename(holder.with_suffix(".finished")) / target.name
            raise NotInPlaceError(
                f"{path}: cannot write it: {first_line(error)}. The finished result is in {kept}"
            ) from error


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder for unfinished work. If the process is killed, the next one deletes it."""
    _delete_abandoned(parent)
    folder = parent / f"{_SCRATCH_PREFIX}{uuid4().hex[:12]}.unfinished"
    with _owning(folder):
        folder.mkdir(0o700)
        yield folder


@contextmanager
def _owning(folder: Path) -> Iterator[None]:
    """Deletes it afterwards. Raises TimeoutError if a living process has it."""
    from filelock import FileLock  # slow to import

    lock = folder.with_suffix(".lock")
    with ExitStack() as stack:
        stack.enter_context(FileLock(lock, timeout=0, thread_local=False))
        try:
            yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            stack.close()
            lock.unlink(missing_ok=True)


@cache  # once, since a folder may hold millions of files
def _delete_abandoned(parent: Path) -> None:
    for folder in parent.glob(f"{_SCRATCH_PREFIX}*.unfinished"):
        with suppress(OSError), _owning(folder):
            pass


def write_json(path: Path, value: object, *, indent: int | None = 2) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(value, indent=indent) + "\n", encoding="utf-8", newline="\n")


def require_unused(folder: Path) -> None:
    """Refuse an output folder that holds anything: exports and models are never overwritten."""
    if folder.exists() and (
        not folder.is_dir()
        or any(not any(map(each.match, NOT_CONTENT)) for each in folder.iterdir())
    ):
        raise InputError(f"{folder}: already exists; name a new or empty folder")
    require_writable_folder(folder)


def require_place_for_copy(original: Path, out: Path) -> None:
    """For a changed copy of a captions file, or of a folder."""
    if out.resolve() == original.resolve():
        raise InputError(f"{out}: this would overwrite the original captions; name another place")
    if original.is_dir() or is_glob(original):
        require_unused(out)
    else:
        require_writable_file(out)
        if original.is_file():
            _require_same_kind(out, original)


def require_writable_folder(folder: Path) -> None:
    _try_writing_in(folder.resolve(), folder)


def require_writable_file(path: Path, kind: FileKind | None = None) -> None:
    """Before long work. With the `kind` to be written, it refuses now what `replacing` would."""
    if path.is_dir():
        raise InputError(f"{path}: this is a folder; name a file")
    if not _is_stream(path):
        _try_writing_in(path.resolve().parent, path)
    if kind and (found := _kind_of(path)) and found is not kind:
        raise _other_kind(path, found)


def _is_cached(path: Path) -> bool:
    """Such a file is ours, and may be damaged."""
    with suppress(OSError):
        return path.is_relative_to(cache_folder("").resolve())
    return False


def _require_same_kind(path: Path, new: Path) -> None:
    if (found := _kind_of(path)) is None:
        return
    is_same = found is _kind_of(new)
    if is_same and found is FileKind.TEXT and _TABLE_SUFFIXES.isdisjoint(path.suffixes):
        is_same = bool(_first_row(path) & _first_row(new))
    if not is_same:
        raise _other_kind(path, found)


def _other_kind(path: Path, found: FileKind) -> InputError:
    return InputError(
        f"{path}: it is {found.value}, which this would overwrite with something else; "
        "name another file, or delete it first"
    )


def _kind_of(path: Path) -> FileKind | None:
    """By its content. None if there is nothing to lose."""
    if not (path.is_file() and path.stat().st_size):
        return None
    start = _start(path)
    kind = next((n for n, pattern in _STARTS.items() if re.match(pattern, start)), FileKind.TEXT)
    if kind is FileKind.JSON:
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - 100, 0))
            if re.search(rb'"gnbias_version": "[^"]*"\}\s*$', file.read()):
                return FileKind.FINDINGS
    return kind


def _start(path: Path) -> bytes:
    """Unpacked, and without byte-order marks or the zeros of UTF-16. No text has four in a row."""
    try:
        with gzip.open(path) as packed:
            start = packed.read(_START_BYTES)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        with path.open("rb") as file:
            start = file.read(_START_BYTES)
    return start.replace(b"\0\0\0\0", b"\1").translate(None, b"\0\xef\xbb\xbf\xfe\xff")


def _first_row(path: Path) -> set[bytes]:
    """An earlier copy of a sheet shares a header or an image's name with the new one."""
    return set(re.split(rb"[,;|\t]", re.split(rb"[\r\n]", _start(path).lstrip())[0]))


def _try_writing_in(folder: Path, destination: Path) -> None:
    """By trying, since permissions say little about a network disk or a full one."""
    existing = next(each for each in (folder, *folder.parents) if each.exists())
    try:
        with tempfile.TemporaryFile(prefix=_SCRATCH_PREFIX, dir=existing, buffering=0) as file:
            file.write(b"\n")
    except OSError as error:
        raise InputError(
            f"{destination}: cannot be created, as {existing} is not a writable folder "
            f"({first_line(error)})"
        ) from None


def _is_stream(path: Path) -> bool:
    """Such as /dev/stdout, which is written to and must not be replaced."""
    return path.exists() and not (path.is_file() or path.is_dir())


@contextmanager
def _naming(path: Path, scratch: Path, *, with_contents: bool = True) -> Iterator[None]:
    """A failed write names no file, or the scratch one. Make it name the user's."""
    try:
        yield
    except NotInPlaceError:
        raise
    except shutil.Error as error:  # copytree lists each failure as "[Errno 28] Cause: 'a' -> 'b'"
        source, _, text = error.args[0][0]
        cause = re.sub(r"^\[.*?\] |: '.*", "", text)
        raise OSError(None, f"{cause}, while copying {Path(source).name}", str(path)) from error
    except OSError as error:
        failed = Path(error.filename2 or error.filename or scratch)
        if not failed.is_relative_to(scratch):
            raise
        name = path / failed.relative_to(scratch) if with_contents else path
        raise OSError(error.errno, error.strerror or str(error), str(name)) from error


def _move(scratch: Path, target: Path) -> None:
    if not target.is_dir():
        with suppress(OSError):  # there may be no older file, or a disk without permissions
            shutil.copymode(target, scratch)
        scratch.replace(target)
        return
    # The manifest goes last, since it is what makes a folder an export or a model folder.
    entries = sorted(scratch.iterdir(), key=lambda each: each.stem == "manifest")
    with ExitStack() as undo:
        for entry in entries:
            if os.path.lexists(target / entry.name):
                raise FileExistsError(f"it now holds another {entry.name}")
            undo.callback(entry.rename(target / entry.name).rename, entry)
        undo.pop_all()
