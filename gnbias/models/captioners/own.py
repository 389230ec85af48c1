"""A model folder's two ConvCaps, as captioners. They are loaded only if they have to run."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from gnbias.data.pictures.picture import Picture
from gnbias.models import networks
from gnbias.models.cache import Cache, Cached
from gnbias.models.devices import device, precision
from gnbias.models.folder import ModelFolder, Part

if TYPE_CHECKING:
    from gnbias.models.captioners.convcap import ConvCapCaptioner

_VERSION = 1  # raise it when the same weights and picture give another caption


@dataclass(frozen=True)
class OwnCaptioner:
    folder: ModelFolder
    part: Part
    features: Cache  # through which the two share one pass of their encoder

    @property
    def key(self) -> str:
        return f"{_VERSION} {self.folder.content_digest} {self.part} {precision(allows_int8=True)}"

    @property
    def convcap(self) -> "ConvCapCaptioner":
        return _convcap(self.folder.path / self.part, self.folder.identity, device())

    def __call__(self, pictures: Sequence[Picture]) -> list[str]:
        encoder = Cached(networks.encoder(self.convcap.settings.encoder), self.features)
        return self.convcap.decode(encoder(pictures))


@lru_cache(maxsize=16)
def _convcap(path: Path, _identity: str, _device: str) -> "ConvCapCaptioner":
    from gnbias.models.captioners.convcap import ConvCapCaptioner

    return ConvCapCaptioner.load(path)
