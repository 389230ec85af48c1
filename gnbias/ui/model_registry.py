"""The model folders and captioners that the app offers, each loaded when it is first needed."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gnbias.base.errors import GnbiasError, InputError
from gnbias.base.labels import Box
from gnbias.base.paths import OWN_MODELS, shipped_models
from gnbias.base.worker import lower_thread_priority
from gnbias.correction.comparison import Comparison
from gnbias.hosting.space import on_zero_gpu, with_gpu
from gnbias.models.folder import MANIFEST_FILE, ModelFolder

if TYPE_CHECKING:
    from gnbias.correction.pipeline import Pipeline
    from gnbias.models.captioners.hub import HubCaptioner
    from gnbias.models.segmenter import Segmenter

log = logging.getLogger(__name__)

T = TypeVar("T")
_SHIPPED = "shipped"
_LONGEST_LINE = 6  # each waiter takes one of the threads that votes need too


class ModelRegistry:
    def __init__(
        self,
        chosen: Path | None,
        captioners: Sequence[str] = (),
        *,
        prompt: str | None = None,
        max_tokens: int | None = None,
    ) -> None:
        """Offer `chosen` first, then the shipped folder and every one under ./models.

        `captioners` are hub ids or folders. No other is ever loaded, whatever a visitor asks for.
        """
        self._chosen = ModelFolder(chosen).path
        self.captioners: dict[str, str] = {}  # by the short name that visitors see
        for each in dict.fromkeys(captioners):
            name = Path(each.partition("@")[0]).resolve().name
            self.captioners[each if name in self.captioners else name] = each
        self._prompt, self._max_tokens = prompt, max_tokens
        self._plugged: dict[str, HubCaptioner] = {}
        self._pipelines: dict[str, Pipeline] = {}
        self._loading, self._computing = threading.Lock(), threading.Lock()
        self._is_warming = False
        self._thread = ThreadPoolExecutor(1, "models", initializer=lower_thread_priority)
        self._in_line = threading.BoundedSemaphore(_LONGEST_LINE)

        # ZeroGPU runs this in a forked process, so its arguments are plain data.
        def run_on_gpu(name: str, image: Image.Image, options: dict[str, Any]) -> Comparison:
            self._pipeline(name).to("cuda")
            if options["captioner"]:
                self._plugged[options["captioner"]].network.to("cuda")
            return run(name, image, options)

        def run(name: str, image: Image.Image, options: dict[str, Any]) -> Comparison:
            from gnbias.models.captioners.protocol import FunctionCaptioner

            rest = dict(options)
            plugged, text = self._plugged.get(rest.pop("captioner")), rest.pop("text")
            captioner = FunctionCaptioner(lambda _: text) if text else plugged
            return self._pipeline(name)(image, captioner=captioner, **rest)

        def outline_on_gpu(image: Image.Image, box: Box) -> NDArray[np.bool_]:
            self._segmenter.network.to("cuda")
            return self._segmenter(image, box)

        self._run = with_gpu(run_on_gpu, otherwise=run)
        self._outline = with_gpu(outline_on_gpu, lambda image, box: self._segmenter(image, box))

    def folders(self) -> dict[str, Path]:
        """By name. Looked up anew, so a model that was trained meanwhile needs no restart."""
        own = sorted(manifest.parent for manifest in OWN_MODELS.glob(f"[!.]*/{MANIFEST_FILE}"))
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
    def shipped(self) -> str:
        """The name of the shipped folder."""
        path = shipped_models().resolve()
        return next(name for name, each in self.folders().items() if each == path)

    @property
    def is_working(self) -> bool:
        return self._is_warming or self._loading.locked() or self._computing.locked()

    def is_cold(self, captioner: str | None = None) -> bool:
        return (
            self._is_warming
            or not self._pipelines
            or bool(captioner and captioner not in self._plugged)
        )

    def caption(
        self,
        name: str,
        image: Image.Image,
        *,
        captioner: str | None = None,
        text: str = "",
        **options: Any,
    ) -> Comparison:
        """With the options of a `Pipeline` call. The models do one job at a time.

        One of `captioners`, or a `text` that is already written, takes the baseline's place.
        """
        with self._turn():
            self.pipeline(name)
            if captioner:
                self.captioner(captioner)
            options = {**options, "captioner": captioner, "text": text}
            return self._at_low_priority(partial(self._run, name, image, options))

    def outline(self, image: Image.Image, box: Box) -> NDArray[np.bool_]:
        """The pixels of the person in the box."""
        with self._turn():
            with self._loading:
                self._segmenter.network.eval()  # loads it before any process is lent a GPU
            return self._at_low_priority(partial(self._outline, image, box))

    def _at_low_priority(self, work: Callable[[], T]) -> T:
        """So that votes come first. ZeroGPU works elsewhere, and needs the request's own thread."""
        return work() if on_zero_gpu() else self._thread.submit(work).result()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if not self._in_line.acquire(blocking=False):
            raise GnbiasError("the models are busy; try again in a moment")
        try:
            with self._computing:
                yield
        finally:
            self._in_line.release()

    @cached_property
    def _segmenter(self) -> "Segmenter":
        from gnbias.models.segmenter import Segmenter

        return Segmenter()

    def pipeline(self, name: str) -> "Pipeline":
        with self._loading:
            return self._pipeline(name)

    def _pipeline(self, name: str) -> "Pipeline":
        folder = self.folder(name)
        key = folder.identity
        if key not in self._pipelines:
            from gnbias.correction.pipeline import Pipeline

            self._pipelines[key] = Pipeline(folder)
        return self._pipelines[key]

    def captioner(self, name: str) -> "HubCaptioner":
        if name not in self.captioners:
            raise InputError(f"there is no captioner named {name[:80]!r}; reload the page")
        with self._loading:
            if name not in self._plugged:
                from gnbias.models.captioners.hub import HubCaptioner

                source = self.captioners[name]
                found = HubCaptioner(source, prompt=self._prompt, max_tokens=self._max_tokens)
                found.network.eval()  # loads it, which a process that is lent a GPU would forget
                self._plugged[name] = found
            return self._plugged[name]

    def warm_up(self) -> None:
        """Load the default model and the first captioner. A failure is tried again on first use."""
        self._is_warming = True
        try:
            pipeline = self.pipeline(self.default)
            if not on_zero_gpu():  # which runs torch on the GPU
                self._at_low_priority(pipeline.corrector.warm_up)
            for name in list(self.captioners)[:1]:
                self.captioner(name)
            log.info("The models are ready.")
        except GnbiasError as error:
            log.error("No captions for now: %s", error)
        finally:
            self._is_warming = False
