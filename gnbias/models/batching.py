"""The one loop that runs models over many pictures: decode ahead, then a batch at a time."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Generic, NamedTuple, TypeVar

from gnbias.base.errors import InputError
from gnbias.base.threads import ahead
from gnbias.data.pictures.picture import Picture
from gnbias.models.cache import Cached, Output
from gnbias.models.devices import batch_size

log = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")
Out = TypeVar("Out", bound=Output)
_GPU_PICTURES = 512
_MOST_PIXELS = 200 * 10**6  # a batch's pictures are all held open
_MOST_ITEMS = 2000


class Loaded(NamedTuple, Generic[T]):
    item: T
    picture: Picture | None  # None if it needs none, or has a problem
    problem: InputError | None = None


def in_batches(
    run: Callable[[list[Loaded[T]]], Iterable[R]],
    items: Iterable[T],
    load: Callable[[T], Picture | None],
) -> Iterator[R]:
    """Whatever `run` gives for each batch, in order. `load` runs ahead of it, on every core."""

    def loaded(item: T) -> Loaded[T]:
        try:
            return Loaded(item, load(item))
        except InputError as error:
            return Loaded(item, None, error)

    return chain.from_iterable(map(run, _batches(ahead(loaded, items))))


def _batches(items: Iterable[Loaded[T]]) -> Iterator[list[Loaded[T]]]:
    batch: list[Loaded[T]] = []
    pictures = pixels = 0
    for each in items:
        batch.append(each)
        if each.picture:
            pictures, pixels = pictures + 1, pixels + each.picture.pixels_held
        is_full = pictures and pictures >= batch_size(_GPU_PICTURES)
        if is_full or pixels >= _MOST_PIXELS or len(batch) >= _MOST_ITEMS:
            yield batch
            batch, pictures, pixels = [], 0, 0
    if batch:
        yield batch


def outputs(
    model: Cached[Picture, Out], items: Iterable[T], picture_of: Callable[[T], Picture]
) -> Iterator[Out | None]:
    """The model's output for each item; None where its picture is unreadable, which is logged."""

    def run(batch: Sequence[Loaded[T]]) -> Iterator[Out | None]:
        found = iter(model([each.picture for each in batch if each.picture]))
        for each in batch:
            if each.problem:
                log.warning("skipped %s", each.problem)
            yield next(found) if each.picture else None

    return in_batches(run, items, lambda item: model.ready(picture_of(item)))
