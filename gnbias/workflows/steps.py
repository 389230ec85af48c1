"""The steps of `reproduce` that can be left out. Apart from it, as its options need no torch."""

from enum import StrEnum


class Step(StrEnum):
    CAPTIONERS = "captioners"
    WHOLE = "whole"
    MASK = "mask"
    EVALUATION = "evaluation"
    AUDIT = "audit"
