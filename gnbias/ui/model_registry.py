"""The model folders that the app offers, each loaded when it is first needed."""

import logging
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from gnbias.base.errors import GnbiasError, InputError
from gnbias.base.paths import shipped_models
from gnbias.hosting.space import with_gpu
from gnbias.models.folder import MANIFEST_FILE, ModelFolder

if TYPE_CHECKING:
    from gnbias.models.pipeline import Comparison, Pipeline

log = logging.getLogger(__name__)

_SHIPPED = "shipped"
_LONGEST_LINE = 6  # each waiter takes one of the threads that votes need too
_OWN_MODELS = Path("models")


class ModelRegistry:
    def __init__(self, chosen: Path | None) -> None:
        """Offer `chosen` first, then the shipped folder and every one under ./models."""
        self._chosen = ModelFolder(chosen).path
        self._pipelines: dict[str, Pipeline] = {}
        self._loading, self._computing = threading.Lock(), threading.Lock()
        self._in_line = threading.BoundedSemaphore(_LONGEST_LINE)

        # ZeroGPU runs this in a forked process, so its arguments are plain data.
        def run_on_gpu(name: str, image: Image.Image, options: dict[str, Any]) -> "Comparison":
            return self._pipeline(name).to("cuda")(image, **options)

        def run(name: str, image: Image.Image, options: dict[str, Any]) -> "Comparison":
            return self._pipeline(name)(image, **options)

        self._run = with_gpu(run_on_gpu, otherwise=run)

    def folders(self) -> dict[str, Path]:
        """By name. Looked up anew, so a model that was trained meanwhile needs no restart."""
        own = sorted(manifest.parent for manifest in _OWN_MODELS.glob(f"[!.]*/{MANIFEST_FILE}"))
        folders: dict[str, Path] = {}
        for path in dict.fromkeys(
            each.resolve() for each in [self._chosen, shipped_models(), *own]
        ):
            name = _SHIPPED if path == shipped_models().resolve() else path.name
            folders[f"{path.parent.name}/{name}" if name in folders else name] = path
        return folders

    def folder(self, name: str) -> ModelFolder:
        path = self.folders().get(name)
        if path is None:
            raise InputError(f"there is no model named {name!r}; reload the page")
        return ModelFolder(path)

    @property
    def default(self) -> str:
        return next(iter(self.folders()))

    @property
    def is_cold(self) -> bool:
        return not self._pipelines

    def caption(self, name: str, image: Image.Image, **options: Any) -> "Comparison":
        """With the options of a `Pipeline` call. The models do one job at a time."""
        if not self._in_line.acquire(blocking=False):
            raise GnbiasError("the models are busy; try again in a moment")
        try:
            with self._computing:
                self.pipeline(name)
                return self._run(name, image, options)
        finally:
            self._in_line.release()

    def pipeline(self, name: str) -> "Pipeline":
        with self._loading:
            return self._pipeline(name)

    def _pipeline(self, name: str) -> "Pipeline":
        folder = self.folder(name)
        key = folder.identity
        if key not in self._pipelines:
            from gnbias.models.pipeline import Pipeline

            self._pipelines[key] = Pipeline(folder)
        return self._pipelines[key]

    def warm_up(self) -> None:
        """Load the default model. A failure is tried again on first use."""
        try:
            self.pipeline(self.default)
            log.info("The models are ready.")
        except GnbiasError as error:
            log.error("No captions for now: %s", error)
