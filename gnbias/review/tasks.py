"""Moved to leases.py."""

from gnbias.review.leases import awaited_items, can_be_voted_blind_by, recount

__all__ = ["awaited_items", "can_be_voted_blind_by", "recount"]
