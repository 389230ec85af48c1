"""gnbias reports to nobody, and nor do the libraries that it runs."""

import os
import sys

_SWITCHES = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "GRADIO_ANALYTICS_ENABLED": "False",
}


def switch_off_telemetry() -> None:
    """The libraries read these when they are imported, which the hub's may already have been."""
    hub = sys.modules.get("huggingface_hub.constants")
    if hub and "HF_HUB_DISABLE_TELEMETRY" not in os.environ:
        vars(hub)["HF_HUB_DISABLE_TELEMETRY"] = True
    for name, value in _SWITCHES.items():
        os.environ.setdefault(name, value)
