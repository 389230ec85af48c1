"""Moved to known_answers.py."""

from gnbias.review.known_answers import needs_practice

__all__ = ["needs_practice"]
