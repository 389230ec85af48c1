"""Image ids as people write them."""

import re

ImageId = int | str  # COCO's are numbers; the audit and the evaluation take any name

_MAX_DIGITS = 4300  # Python's limit for a number in JSON, so that all formats agree
_FILE_NAME = re.compile(
    r"(?:.*[/\\])?(?:COCO_[a-z]+\d{4}_)?(\d{1,18})(?:\.0+|,0|\.(?:jpe?g|png))?", re.IGNORECASE
)


def parse_image_id(text: str) -> int | None:
    """The id in "123", "123.0", "000000000123.jpg" or "COCO_val2014_000000000123.jpg"."""
    text = text.strip().lstrip("'")
    # "123.000" and "123,000" may be a number with a thousands separator.
    if re.fullmatch(r"\d{1,3}[.,]000", text):
        return None
    match = _FILE_NAME.fullmatch(text)
    is_date = re.fullmatch(r"\d+/\d+(/\d+)?", text)
    return int(match[1]) if match and not is_date else None


def parse_any_id(text: str) -> ImageId | None:
    """Only COCO's names are unique without their folder: "a/1.jpg" and "b/1.jpg" are two images.

    None for a number that is too long to be an id.
    """
    if len(text) > _MAX_DIGITS and text.strip().isdecimal():
        return None
    has_own_folder = re.search(r"[/\\]", text) and not re.search(r"\d{12}", text)
    number = None if has_own_folder else parse_image_id(text)
    return text.strip() if number is None else number
