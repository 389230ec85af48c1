"""Moved to crowd.py."""

from gnbias.review.crowd import LinkState, NewLink, all_links, create_link, end_link

__all__ = ["LinkState", "NewLink", "all_links", "create_link", "end_link"]
