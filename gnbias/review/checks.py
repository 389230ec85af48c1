"""Moved to known_answers.py."""

from gnbias.review.known_answers import has_checks

__all__ = ["has_checks"]
