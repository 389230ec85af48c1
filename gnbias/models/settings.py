"""What describes each network. Recipes set these, and model folders store them."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from gnbias.base.digests import file_identity
from gnbias.base.settings import Settings


def _local_weights(name: str) -> list[str]:
    """A network may be named by a folder, and that may be written to again."""
    return [file_identity(path) for path in sorted(Path(name).glob("*.safetensors"))]


class EncoderSettings(Settings):
    name: str
    size: int = Field(ge=16, le=1024)  # side of the square that a picture is squashed to
    grid: int = Field(ge=1, le=32)  # side of the square of cells that patches are pooled to
    tuned: Path | None = None  # the weights that fine-tuning changed, in a file named by content

    def key(self) -> str:
        """Equal wherever the features are."""
        changes = [*_local_weights(self.name), *([self.tuned.name] if self.tuned else [])]
        return " ".join([self.model_dump_json(exclude={"tuned"}), *changes])


class ModelSettings(Settings):
    encoder: EncoderSettings


class DetectorSettings(Settings):
    name: str
    short_side: int = Field(ge=64, le=1333)
    min_score: float = Field(gt=0, lt=1)

    def key(self) -> str:
        """Equal wherever the boxes are."""
        return " ".join([self.model_dump_json(), *_local_weights(self.name)])


class ConvCapSettings(Settings):
    design: Literal["modern", "original"] = "modern"
    width: int = Field(ge=8, multiple_of=4)  # four attention heads share it
    layers: int = Field(ge=1)
    kernel: int = Field(ge=2)
    dropout: float = Field(ge=0, lt=1)
    max_words: int = Field(ge=2)
    beams: int = Field(ge=1)
    length_penalty: float = Field(ge=0)  # beams are ranked by log-probability / length ** this
