"""Moved to votes.py."""

from gnbias.review.votes import IMPORT, PAGE, UNDONE, update_ballots

__all__ = ["IMPORT", "PAGE", "UNDONE", "update_ballots"]
