"""See, correct and measure gender bias in image captioning. The API is in docs/python.md."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from gnbias.base.errors import GnbiasError, InputError
from gnbias.base.labels import Label
from gnbias.base.telemetry import switch_off_telemetry as _switch_off_telemetry
from gnbias.base.version import __version__ as __version__

if TYPE_CHECKING:
    from gnbias.api import caption_image, correct, correct_dataset, neutralize, retrain
    from gnbias.audit.findings import audit_captions
    from gnbias.correction.corrector import Corrector
    from gnbias.evaluation.files import evaluate_results
    from gnbias.evaluation.writing import write_report

__all__ = [
    "Corrector",
    "GnbiasError",
    "InputError",
    "Label",
    "audit_captions",
    "caption_image",
    "correct",
    "correct_dataset",
    "evaluate_results",
    "neutralize",
    "retrain",
    "write_report",
]
_OUTSIDE_API = {
    "Corrector": "correction.corrector",
    "audit_captions": "audit.findings",
    "evaluate_results": "evaluation.files",
    "write_report": "evaluation.writing",
}

_switch_off_telemetry()

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """The functions are imported on first use, so that the command starts quickly."""
        if name not in __all__:
            raise AttributeError(f"module 'gnbias' has no attribute {name!r}")
        return getattr(_import_module(f"gnbias.{_OUTSIDE_API.get(name, 'api')}"), name)
