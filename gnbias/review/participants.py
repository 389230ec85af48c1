"""Moved to crowd.py."""

from gnbias.review.crowd import finish, id_remover, join, participant_name, participation

__all__ = ["finish", "id_remover", "join", "participant_name", "participation"]
