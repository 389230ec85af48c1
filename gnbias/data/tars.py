"""Read a tar file's members, and copy it with some of them changed. Nothing is unpacked to disk.

Not with `tarfile`: that writes every header anew, takes a file that was cut short for a whole one,
reads a header of any size into memory, and takes longer over a shard than copying it does.
"""

import gzip
import io
import re
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from gnbias.base.errors import InputError, first_line
from gnbias.base.files import GZIP_MAGIC

_BLOCK = 512
_SIZE, _CHECKSUM = slice(124, 136), slice(148, 156)
_MAX_HEADER_BYTES = 2**16
_COPY_BYTES = 2**20
_PAX_FIELD = re.compile(rb" (path|size)=([^\n]*)\n")


class Member(NamedTuple):
    name: str
    start: int  # of its content
    size: int
    is_fixed: bool  # its size is in an extended header too


@contextmanager
def open_tar(path: Path) -> Iterator[IO[bytes]]:
    try:
        with io.BufferedReader(path.open("rb", buffering=0), 4 * _BLOCK) as file:
            is_packed = file.peek(2).startswith(GZIP_MAGIC)
            yield gzip.GzipFile(fileobj=file) if is_packed else file  # type: ignore[misc]
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, PermissionError) as error:
        raise InputError(f"{path}: not a readable tar file: {first_line(error)}") from None


def members(file: IO[bytes]) -> Iterator[Member]:
    """Its plain files. The file stands at each one's content as it is given."""
    at, told = 0, dict[bytes, bytes]()  # what an extended header says of the next member
    while (header := file.read(_BLOCK)) != bytes(_BLOCK):
        if len(header) < _BLOCK:
            raise EOFError("it is cut short")
        if header[_CHECKSUM].strip(b"\0 ").lstrip(b"0") != b"%o" % _checksum(header):
            raise ValueError(f"the header at byte {at:,} is damaged")
        kind, size, at = header[156:157], int(told.get(b"size") or _size(header)), at + _BLOCK
        if size < 0 or (kind in b"xL" and size > _MAX_HEADER_BYTES):
            raise ValueError(f"the header at byte {at - _BLOCK:,} states a size of {size:,} bytes")
        if kind == b"x":
            told = dict(_PAX_FIELD.findall(file.read(size)))
        elif kind == b"L":
            told = {b"path": file.read(size).rstrip(b"\0")}
        else:
            if kind in b"0\0":
                name = (told.get(b"path") or _name(header)).decode(errors="replace")
                yield Member(name, at, size, b"size" in told)
            told = {}
        file.seek(at := at + _padded(size))
    while rest := file.read(_COPY_BYTES):
        if rest.strip(b"\0"):
            raise ValueError(f"it goes on after its end, at byte {at:,}")


def write_tar(path: Path, contents: Mapping[Member, bytes], target: Path) -> None:
    """Every other byte stays, but for these members' sizes and checksums."""
    with open_tar(path) as source, ExitStack() as stack:
        out: Any = stack.enter_context(target.open("wb"))
        if isinstance(source, gzip.GzipFile):
            out = stack.enter_context(gzip.GzipFile("", "wb", 6, out, mtime=0))
        for member in sorted(contents, key=lambda each: each.start):
            if member.is_fixed:
                raise InputError(f"{path}: {member.name} states its size twice; pack the tar again")
            while left := member.start - _BLOCK - source.tell():
                out.write(_exactly(source, min(left, _COPY_BYTES)))
            header, content = bytearray(_exactly(source, _BLOCK)), contents[member]
            header[_SIZE] = b"%011o\0" % len(content)
            header[_CHECKSUM] = b"%06o\0 " % _checksum(bytes(header))
            out.write(header + content.ljust(_padded(len(content)), b"\0"))
            source.seek(member.start + _padded(member.size))
        shutil.copyfileobj(source, out, _COPY_BYTES)


def content_of(file: IO[bytes], member: Member) -> bytes:
    file.seek(member.start)
    return _exactly(file, member.size)


def _exactly(file: IO[bytes], size: int) -> bytes:
    if len(content := file.read(size)) < size:
        raise EOFError("it is cut short")
    return content


def _name(header: bytes) -> bytes:
    name = header[:100].partition(b"\0")[0]
    if header[345] and header[257:263] == b"ustar\0":
        return header[345:500].partition(b"\0")[0] + b"/" + name
    return name


def _size(header: bytes) -> int:
    field = header[_SIZE]
    return int.from_bytes(field[1:]) if field[0] & 0x80 else int(field.strip(b"\0 ") or b"0", 8)


def _checksum(header: bytes) -> int:
    """The sum of its bytes, with spaces for this field. Adler-32 sums up to 256 far sooner."""
    first = header[: _CHECKSUM.start] + b"        " + header[_CHECKSUM.stop : 256]
    return (zlib.adler32(first, 0) & 0xFFFF) + (zlib.adler32(header[256:], 0) & 0xFFFF)


def _padded(size: int) -> int:
    return size + -size % _BLOCK
