"""The label that a person in a picture gets, and the box that says which person."""

from enum import StrEnum
from typing import NamedTuple


class Label(StrEnum):
    """Perceived presentation in one picture, never identity."""

    MALE = "male"
    FEMALE = "female"
    INDETERMINATE = "indeterminate"


GENDERS = (Label.MALE, Label.FEMALE)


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
