from gnbias.review.backup import merge

__all__ = ["merge"]
