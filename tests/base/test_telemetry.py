import os
import subprocess
import sys

import pytest

from tests.support import ROOT

SHOWN = """
import os, huggingface_hub.constants as hub
print(hub.HF_HUB_DISABLE_TELEMETRY, os.environ["ORT_DISABLE_TELEMETRY"])
print(os.environ["GRADIO_ANALYTICS_ENABLED"])
"""


@pytest.mark.parametrize("first", ["import gnbias", "import huggingface_hub.constants, gnbias"])
def test_importing_gnbias_switches_telemetry_off_even_after_the_hub(first):
    env = {k: v for k, v in os.environ.items() if not any(w in k for w in ("TELEM", "ANALYTICS"))}
    said = subprocess.check_output([sys.executable, "-c", first + SHOWN], env=env, cwd=ROOT)
    assert said.split() == [b"True", b"1", b"False"]
