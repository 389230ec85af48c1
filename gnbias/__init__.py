"""See, correct and measure gender bias in image captioning."""

__version__ = "0.1.0"
