"""It is here, and not in the top package, so that every layer may import it."""

__version__ = "0.1.0"
