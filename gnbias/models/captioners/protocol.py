"""All that is asked of a captioner. Each kind has a file beside this one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Protocol

from PIL import Image

from gnbias.base.errors import InputError, option
from gnbias.base.paths import File
from gnbias.data.pictures.picture import Picture
from gnbias.words.text import require_caption_length


class Captioner(Protocol):
    @property
    def key(self) -> str:
        """All that decides its captions, for the cache. Empty if they may change at any time."""

    def __call__(self, pictures: Sequence[Picture], /) -> Sequence[str]: ...


@dataclass(frozen=True)
class FunctionCaptioner:
    """Any function from a picture to text."""

    function: Callable[[Image.Image], str]
    key = ""

    def __str__(self) -> str:
        return f"the function {getattr(self.function, '__name__', type(self.function).__name__)}"

    def __call__(self, pictures: Sequence[Picture]) -> list[str]:
        # A copy, since a function that shrinks or draws on the picture would move our boxes.
        captions = [self.function(each.image().copy()) for each in pictures]
        for each in captions:
            if not isinstance(each, str):
                raise InputError(f"{self} must return text, not {type(each).__name__}")
            require_caption_length(each, str(self))
        return captions


def captioner_of(
    given: File | Callable[[Image.Image], str] | None, prompt: str | None, max_tokens: int | None
) -> Captioner | None:
    """From a hub id, a model's folder or a function."""
    if isinstance(given, str | PathLike):
        # A hub model is looked up once. A folder may have been trained again meanwhile.
        make = _hub_captioner.__wrapped__ if Path(given).exists() else _hub_captioner
        return make(str(given), prompt, max_tokens)
    if prompt is not None or max_tokens is not None:
        both = option("prompt") + " and " + option("max_tokens")
        raise InputError(
            both + " are for a model named by hub id or folder, with " + option("captioner")
        )
    if given is None:
        return None
    if not callable(given):
        raise InputError(
            f"the captioner must be a hub id, a folder or a function, not {type(given).__name__}"
        )
    return FunctionCaptioner(given)


@lru_cache(maxsize=8)
def _hub_captioner(name: str, prompt: str | None, max_tokens: int | None) -> Captioner:
    from gnbias.models.captioners.hub import HubCaptioner

    return HubCaptioner(name, prompt=prompt, max_tokens=max_tokens)
