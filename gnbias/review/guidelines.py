"""Moved to plan.py."""

from gnbias.review.plan import all_guidelines, current_guidelines, set_guidelines

__all__ = ["all_guidelines", "current_guidelines", "set_guidelines"]
