"""What describes each network. Recipes set these, and model folders store them."""

from pydantic import Field

from gnbias.base.settings import Settings


class EncoderSettings(Settings):
    name: str
    size: int = Field(ge=16, le=1024)  # side of the square that a picture is squashed to
    grid: int = Field(ge=1, le=32)  # side of the square of cells that patches are pooled to


class DetectorSettings(Settings):
    name: str
    short_side: int = Field(ge=64, le=1333)
    min_score: float = Field(gt=0, lt=1)


class ConvCapSettings(Settings):
    width: int = Field(ge=8, multiple_of=4)  # four attention heads share it
    layers: int = Field(ge=1)
    kernel: int = Field(ge=2)
    dropout: float = Field(ge=0, lt=1)
    max_words: int = Field(ge=2)
    beams: int = Field(ge=1)
    length_penalty: float = Field(ge=0)  # beams are ranked by log-probability / length ** this
