"""What `gnbias serve` was asked for."""

from pathlib import Path
from typing import Self

from pydantic import model_validator

from gnbias.base.errors import option
from gnbias.base.paths import DEFAULT_DATABASE
from gnbias.base.settings import Settings
from gnbias.data.source import Source

_DOWNLOAD = Path("download")


class ServeSettings(Settings):
    data: Path | None = None  # by default, the study's own
    images: Path | None = None
    instances: Path | None = None
    image_column: str | None = None
    caption_column: str | None = None
    db: Path = DEFAULT_DATABASE
    models: Path | None = None
    captioners: tuple[str, ...] | None = None
    prompt: str | None = None
    max_tokens: int | None = None
    host: str | None = None
    port: int | None = None
    invite_only: bool = False
    keep_in: str | None = None
    open_browser: bool = False

    @model_validator(mode="after")
    def _has_a_captioner_to_prompt(self) -> Self:
        if not self.captioners and (self.prompt is not None or self.max_tokens is not None):
            given = option("prompt") + " and " + option("max_tokens")
            raise ValueError(given + " are for a model named with " + option("captioner"))
        return self

    @property
    def wants_coco(self) -> bool:
        return self.data == _DOWNLOAD and not _DOWNLOAD.is_dir()

    def applied_to(self, source: Source) -> Source:
        """With the options for reading it. Paths are whole, so that errors can be rid of them."""
        names = Source.model_fields.keys() - {"path"}
        values = dict(source) | self.model_dump(include=names, exclude_none=True)
        paths = {name: each.absolute() for name, each in values.items() if isinstance(each, Path)}
        return source.model_copy(update=values | paths)
