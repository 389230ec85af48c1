"""See, correct and measure gender bias in image captioning. The API is in docs/python.md."""

from typing import TYPE_CHECKING

from gnbias.base.errors import GnbiasError, InputError
from gnbias.base.labels import Label
from gnbias.base.version import __version__ as __version__

if TYPE_CHECKING:
    from gnbias.api import (
        audit_captions,
        caption_image,
        correct,
        evaluate_results,
        neutralize,
        retrain,
        write_report,
    )

__all__ = [
    "GnbiasError",
    "InputError",
    "Label",
    "audit_captions",
    "caption_image",
    "correct",
    "evaluate_results",
    "neutralize",
    "retrain",
    "write_report",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """The functions are imported on first use, so that the command starts quickly."""
        if name not in __all__:
            raise AttributeError(f"module 'gnbias' has no attribute {name!r}")
        from gnbias import api

        return getattr(api, name)
