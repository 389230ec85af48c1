"""Copies of pretrained networks that compute in 8 bits, under ONNX Runtime, for the CPU.

A copy is derived from the hub's weights on first use, and kept in the cache.
"""

import logging
import os
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import psutil
from filelock import FileLock
from numpy.typing import NDArray

from gnbias.base.digests import digest
from gnbias.base.errors import GnbiasError, ModelUnavailableError, first_line
from gnbias.base.paths import cache_root
from gnbias.base.worker import Worker
from gnbias.models.cache import read_checked, write_checked
from gnbias.models.devices import FLOAT32

if TYPE_CHECKING:
    from gnbias.models.quantise import Graph

log = logging.getLogger(__name__)

_VERSION = 1  # raise it when the same network gives another copy


class Int8Network:
    def __init__(self, name: str, key: str, graph: Callable[[], "Graph"]) -> None:
        """`key` is equal wherever the weights are. `graph` is pickled for another process."""
        self._name, self._key, self._graph = name, key, graph

    def __call__(self, values: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        return list(self._session.run(None, {"input": np.ascontiguousarray(values)}))

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        threads = os.environ.get("OMP_NUM_THREADS") or psutil.cpu_count(logical=False) or 1
        options.intra_op_num_threads = int(threads)
        # Threads that spin on after a run would take the cores from torch and from the server.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        return onnxruntime.InferenceSession(self._copy(), options, ["CPUExecutionProvider"])

    def _copy(self) -> bytes:
        path = cache_root() / "int8" / f"{digest(_VERSION, self._key)}.int8"
        with ExitStack() as held:
            with suppress(OSError):  # a full disk only costs the time to make it again
                held.enter_context(FileLock(path.with_suffix(".lock")))
            if (copy := read_checked(path)) is None:
                copy = self._make()
                try:
                    write_checked(path, copy)
                except OSError as error:
                    log.warning("%s: %s. The copy is not kept.", path.parent, first_line(error))
        return copy

    def _make(self) -> bytes:
        """In another process, as it takes 2 GB that Python would not give back."""
        from gnbias.models.quantise import quantised

        log.info("Making a quicker copy of %s. This takes up to a minute, once.", self._name)
        try:
            with closing(Worker()) as worker:
                return worker.call(quantised, self._graph)
        except GnbiasError as error:
            raise ModelUnavailableError(
                f"{self._name}: cannot make its 8-bit copy ({error}); set {FLOAT32}=1 to do without"
            ) from None
