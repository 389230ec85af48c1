"""Write files and folders so that a failure leaves nothing half written."""

import errno
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gnbias.base.errors import GnbiasError, InputError, first_line

_SCRATCH_PREFIX = ".gnbias-"
# A folder that holds only these counts as empty. A new ext4 disk has the first.
NOT_CONTENT = ("lost+found", ".DS_Store", f"{_SCRATCH_PREFIX}*")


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
    with _naming(path, beside, with_contents=False):
        holder = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=beside))
    scratch = holder / target.name
    try:
        with _naming(path, scratch):
            yield scratch
            if target.is_dir() and not scratch.is_dir():
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
    except BaseException:
        shutil.rmtree(holder, ignore_errors=True)
        raise
    try:
        _move(scratch, target)
    except OSError as error:
        raise NotInPlaceError(
            f"{path}: cannot write it: {first_line(error)}. The finished result is in {scratch}"
        ) from error
    shutil.rmtree(holder, ignore_errors=True)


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
    (require_unused if original.is_dir() else require_writable_file)(out)


def require_writable_folder(folder: Path) -> None:
    _try_writing_in(folder.resolve(), folder)


def require_writable_file(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path}: this is a folder; name a file")
    if not _is_stream(path):
        _try_writing_in(path.resolve().parent, path)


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
