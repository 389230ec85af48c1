"""The label that a person in a picture gets, and the box that says which person."""

import math
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

_SAME_PERSON = 0.5  # the overlap at which detection benchmarks call two boxes a match


class Label(StrEnum):
    """Perceived presentation in one picture, never identity."""

    MALE = "male"
    FEMALE = "female"
    INDETERMINATE = "indeterminate"


GENDERS = (Label.MALE, Label.FEMALE)


class Reason(StrEnum):
    """Why a person got no gender, or why a referent's words were changed or kept."""

    SUPPORTED = "supported"
    PLAUSIBLE = "plausible"
    NAMED = "named person"
    CLASSIFIED = "classified"
    CONTRADICTED = "contradicted"
    NO_FACE = "no face"
    TOO_SMALL = "too small"
    UNCLEAR = "unclear"
    UNSURE_LINK = "unsure link"
    NOBODY = "no person found"
    TOO_FEW = "too few people"
    TOO_MANY = "too many people"
    MIXED = "mixed group"
    NO_PICTURE = "no picture"
    POLICY = "neutral policy"
    NEUTRAL = "already neutral"
    CANNOT_REWRITE = "cannot rewrite"

    @property
    def sentence(self) -> str:
        return _SENTENCES[self]


_SENTENCES = {
    Reason.SUPPORTED: "The person’s own crop supports this gender.",
    Reason.PLAUSIBLE: "The crop alone does not show this gender, but it leaves the word likely.",
    Reason.NAMED: "The caption names this person, so their gender is no guess from the scene.",
    Reason.CLASSIFIED: "The gender comes from the person’s own crop.",
    Reason.CONTRADICTED: "The person’s own crop suggests another gender.",
    Reason.NO_FACE: "The person’s face does not show.",
    Reason.TOO_SMALL: "The person is too small to tell.",
    Reason.UNCLEAR: "The person’s own crop does not show a gender clearly.",
    Reason.UNSURE_LINK: "The words could mean several people, whose labels differ.",
    Reason.NOBODY: "No person was found for these words.",
    Reason.TOO_FEW: "Fewer people were found than the words name.",
    Reason.TOO_MANY: "There are too many people to check them all.",
    Reason.MIXED: "The people in this group do not all have one label.",
    Reason.NO_PICTURE: "The picture is missing or unreadable, so nothing could be checked.",
    Reason.POLICY: "The neutral policy takes every gender out.",
    Reason.NEUTRAL: "The words give no gender, and none is added.",
    Reason.CANNOT_REWRITE: "The sentence could not be rewritten safely, so it was left.",
}


class Answer(StrEnum):
    """What a reviewer can say: a label, or why they give none."""

    MALE = "male"
    FEMALE = "female"
    INDETERMINATE = "indeterminate"
    WRONG_BOX = "wrong_box"  # or no person
    SKIP = "skip"

    @property
    def label(self) -> Label | None:
        return None if self in (Answer.WRONG_BOX, Answer.SKIP) else Label(self.value)


class Box(NamedTuple):
    """Pixels, from the top left corner of the upright picture."""

    x: float
    y: float
    w: float
    h: float

    @property
    def area(self) -> float:
        return self.w * self.h

    def scaled(self, across: float, down: float) -> "Box":
        return Box(self.x * across, self.y * down, self.w * across, self.h * down)

    def clipped(self, width: float, height: float) -> "Box":
        left, top = max(self.x, 0.0), max(self.y, 0.0)
        right, bottom = min(self.x + self.w, width), min(self.y + self.h, height)
        return Box(left, top, max(right - left, 0.0), max(bottom - top, 0.0))

    def pixels_in(self, width: int, height: int) -> "Box":
        """The whole pixels that it touches in a picture of this size, and at least one."""
        left = min(max(math.floor(self.x), 0), width - 1)
        top = min(max(math.floor(self.y), 0), height - 1)
        right = min(max(math.ceil(self.x + self.w), left + 1), width)
        bottom = min(max(math.ceil(self.y + self.h), top + 1), height)
        return Box(left, top, right - left, bottom - top)

    def overlap(self, other: "Box") -> float:
        """Intersection over union, from 0 to 1."""
        shared = Box(self.x - other.x, self.y - other.y, self.w, self.h).clipped(other.w, other.h)
        return shared.area and shared.area / (self.area + other.area - shared.area)

    def best_match(self, boxes: Sequence["Box"]) -> int | None:
        """The place of the box that shows the same person, if any does."""
        best = max(range(len(boxes)), key=lambda place: self.overlap(boxes[place]), default=None)
        return best if best is not None and self.overlap(boxes[best]) >= _SAME_PERSON else None
