"""All that is asked of a captioner. Each kind has a file beside this one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from PIL import Image

from gnbias.base.errors import InputError
from gnbias.models.cache import OutputCache
from gnbias.words.text import require_caption_length


class Captioner(Protocol):
    def __call__(
        self, images: Sequence[Image.Image], cache: OutputCache | None = None
    ) -> list[str]:
        """A caption for each RGB picture. Slow steps may keep their outputs in `cache`."""


@dataclass(frozen=True)
class FunctionCaptioner:
    """Any function from a picture to text. It may change, so its captions are never cached."""

    function: Callable[[Image.Image], str]

    def __str__(self) -> str:
        return f"the function {getattr(self.function, '__name__', type(self.function).__name__)}"

    def __call__(
        self, images: Sequence[Image.Image], cache: OutputCache | None = None
    ) -> list[str]:
        # A copy, since a function that shrinks or draws on the picture would move our boxes.
        captions = [self.function(image.copy()) for image in images]
        for each in captions:
            if not isinstance(each, str):
                raise InputError(f"{self} must return text, not {type(each).__name__}")
            require_caption_length(each, str(self))
        return captions
