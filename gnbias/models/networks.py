"""The pretrained networks as models for a cache: each is loaded only if it has to run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from gnbias.data.pictures.picture import Picture
from gnbias.models.devices import CPU, device, precision
from gnbias.models.pretrained import pinned
from gnbias.models.settings import DetectorSettings, EncoderSettings, PretrainedSettings

In = TypeVar("In")
Out = TypeVar("Out")
Features = NDArray[np.float16]


@dataclass(frozen=True)
class Lazy(Generic[In, Out]):
    key: str
    load: Callable[[], Callable[[Sequence[In]], Sequence[Out]]]

    def __call__(self, inputs: Sequence[In]) -> Sequence[Out]:
        return self.load()(inputs)


def detector(settings: DetectorSettings) -> Lazy[Picture, NDArray[np.float32]]:
    def load() -> Any:
        from gnbias.models.detector import Detector

        return Detector(settings)

    return Lazy(_key(settings, "people"), load)


def encoder(settings: EncoderSettings) -> Lazy[Picture, Features]:
    def load() -> Any:
        from gnbias.models.encoder import Encoder

        return Encoder(settings)

    return Lazy(_key(settings, "features"), load)


def text_encoder(source: PretrainedSettings) -> Lazy[str, Features]:
    def load() -> Any:
        from gnbias.models.text_encoder import text_encoder

        return text_encoder(source)

    return Lazy(_key(source, "text"), load)


def _key(settings: PretrainedSettings, output: str) -> str:
    place = CPU if device() == CPU else "gpu"
    return f"{output} {pinned(settings).key()} {place} {precision(allows_int8=settings.int8)}"
