"""Moved to votes.py."""

from gnbias.review.votes import ExclusionReason, set_exclusion, store_exclusion

__all__ = ["ExclusionReason", "set_exclusion", "store_exclusion"]
