"""Image ids as people write them, and which image a name means."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from urllib.parse import unquote

from gnbias.base.errors import InputError

ImageId = str

# These patterns are also run by pyarrow, so they keep to what RE2 knows.
PICTURE_SUFFIX = r"\.(?i:jpe?g|jfif|png|webp|hei[cf]|avif|gif|bmp|tiff?)"
# COCO pads its numbers to twelve digits. Those of a time stamp start with no zeros.
COCO_NAME = rf"^(?:.*[/\\])?(?i:COCO_[a-z]+[0-9]{{4}}_)?(0000[0-9]{{8}})(?:{PICTURE_SUFFIX})?$"
# As a spreadsheet writes 12. Not "12.000" or "12,000", which may have a thousands separator.
SHEET_NUMBER = r"^'?([0-9]{1,18})(?:\.00?|\.0{4,}|,00?)?$"
ROUNDED_NUMBER = r"^[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+$"  # 1.2E+11 has lost its last digits
_PICTURE = re.compile(rf"{PICTURE_SUFFIX}$")
_LABEL_STUDIO_UPLOAD = re.compile(r".*\bupload/\d+/[0-9a-f]{8}-([^/]+)")


def as_json(image_id: ImageId) -> int | str:
    """An id such as "42" is written as a number, as COCO's tools expect."""
    return int(image_id) if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", image_id) else image_id


def in_order(image_id: ImageId) -> tuple[bool, int | str]:
    """A sort key that puts 9 before 10."""
    key = as_json(image_id)
    return isinstance(key, str), key


def whole_number(text: str) -> int | None:
    """Of "12", "012" or "12.0"."""
    match = re.match(SHEET_NUMBER, text)
    return int(match[1]) if match else None


def is_picture_name(name: str) -> bool:
    return bool(_PICTURE.search(name))


def is_url(name: str) -> bool:
    return "://" in name


def path_in(name: str) -> str:
    """The file that a path or a URL names, with forward slashes."""
    if "local-files/?d=" in name:  # Label Studio's link to a file on its own disk
        return unquote(name.partition("?d=")[2])
    if is_url(name) and is_picture_name(bare := name.partition("?")[0]):
        return unquote(bare)
    return name.replace("\\", "/").removeprefix("./")


class _Name:
    """An id, a file name, a path or a URL, in the parts that are compared."""

    __slots__ = ("is_coco", "is_file", "is_remote", "key", "parts")

    def __init__(self, text: str) -> None:
        upload = _LABEL_STUDIO_UPLOAD.fullmatch(text) if "upload/" in text else None
        path = unquote(upload[1]) if upload else path_in(text)
        self.parts = unicodedata.normalize("NFC", path).split("/")
        self.is_remote = is_url(text) and not upload
        stem, self.is_file = _PICTURE.subn("", self.parts[-1])
        self.is_coco = re.match(COCO_NAME, self.parts[-1])
        number = whole_number(self.is_coco[1] if self.is_coco else stem)
        self.key = _loosely(stem) if number is None else str(number)

    def ends_like(self, other: "_Name") -> bool:
        """Whether the folders agree, as far as both give them."""
        ours, theirs = self.parts[-2::-1], other.parts[-2::-1]
        return all(a == b for a, b in zip(ours, theirs, strict=False))


def _loosely(name: str) -> str:
    """What is left of a name after Windows, which ignores case, and an upload to Label Studio."""
    return re.sub(r"[^\w.-]", "", name.replace(" ", "_")).casefold()


def _likeness(name: _Name, known: _Name) -> int:
    """Of two names with one key: 0 if they are different files, and more the surer they are one."""
    in_place = name.ends_like(known)
    # The 1 of "2/1" is no id, and neither is that of a date.
    have_numbers = all(n.is_file or n.is_coco or len(n.parts) == 1 for n in (name, known))
    if name.is_coco or known.is_coco:  # COCO's names are unique without their folder
        return have_numbers + (name.parts[-1] == known.parts[-1]) * (2 + in_place)
    if not (in_place or (name.is_remote != known.is_remote and name.is_file and known.is_file)):
        return 0  # but a server's folders need not be the disk's
    if name.parts[-1] == known.parts[-1]:
        return 3 + in_place + (name.parts == known.parts)
    if name.is_file and known.is_file:
        return 2 * (_loosely(name.parts[-1]) == _loosely(known.parts[-1]))
    stems = [_PICTURE.sub("", each.parts[-1]) for each in (name, known)]
    if stems[0] == stems[1]:
        return 2
    return name.key.isdecimal() and have_numbers


def may_be_one_file(name: str, other: str) -> bool:
    """Whether they agree but for their folders and the kind of picture."""
    return name == other or _Name(name).key == _Name(other).key


class ImageIndex:
    """Finds the image that another file means by an id, a file name, a path or a URL."""

    def __init__(self, ids: Iterable[ImageId], file_names: Mapping[ImageId, str]) -> None:
        self._ids, self._file_names = dict.fromkeys(ids), file_names

    def find(self, name: str) -> ImageId | None:
        """None if it has no such image. Raises if the name could mean several."""
        if name in self._ids:
            return name
        name = name.strip()
        number = whole_number(name)
        for spelling in (name, str(number)) if number is not None else (name,):
            if spelling in self._ids:
                return spelling
        return self._most_like(name, is_number=number is not None)

    def find_file(self, name: str, image_id: ImageId) -> ImageId | None:
        """For an image that has both a file name and an id: ids of two files often disagree."""
        if self._file_names.get(image_id) == name and image_id in self._ids:
            return image_id
        by_id, by_name = self.find(image_id), self._most_like(name, is_number=False)
        if by_name is not None and self._has_file(by_name):
            return by_name
        if by_id is not None and self._has_file(by_id):
            return by_id if may_be_one_file(name, self._file_names.get(by_id, by_id)) else None
        return by_id or by_name

    def _has_file(self, image_id: ImageId) -> bool:
        return image_id in self._file_names or is_picture_name(image_id)

    def _most_like(self, text: str, *, is_number: bool) -> ImageId | None:
        name = _Name(text)
        scores = {
            each: _likeness(name, known) + (text in (each, self._file_names.get(each)))
            for each, known in self._by_key.get(name.key, [])
            # Where images have numbers of their own, a number means those, and not a file's.
            if not (is_number and each in self._file_names and each.isdecimal())
        }
        best = max(scores.values(), default=0)
        found = [each for each, score in scores.items() if score == best > 0]
        if len(found) > 1:
            first, second = (self._file_names.get(each, each) for each in found[:2])
            raise InputError(
                f"{text!r} could mean the image {first!r} or {second!r}; "
                "name it in full, with its folder"
            )
        return found[0] if found else None

    @cached_property
    def _by_key(self) -> dict[str, list[tuple[ImageId, _Name]]]:
        """An image that has a file name is known by that alone: 1.jpg may not be image 1."""
        found = defaultdict(list)
        for each in self._ids:
            name = _Name(self._file_names.get(each, each))
            found[name.key].append((each, name))
        return found
