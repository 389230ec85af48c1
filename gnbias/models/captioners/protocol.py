"""All that is asked of a captioner. Each kind has a file beside this one."""

from collections.abc import Sequence
from typing import Protocol

from PIL import Image

from gnbias.models.cache import OutputCache


class Captioner(Protocol):
    def __call__(
        self, images: Sequence[Image.Image], cache: OutputCache | None = None
    ) -> list[str]:
        """A caption for each RGB picture. Slow steps may keep their outputs in `cache`."""
