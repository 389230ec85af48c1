"""Where the COCO pictures of the examples and scenes are. gnbias ships only their ids."""

import logging
import threading
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from gnbias.base.errors import InputError
from gnbias.base.paths import cache_folder
from gnbias.data.pictures.fetching import DownloadError, UnreachableError, fetch_picture
from gnbias.data.pictures.images import open_image
from gnbias.ui.compare.saved import Case, SavedExample, saved
from gnbias.ui.pictures import ShownPicture
from gnbias.ui.state import AppState
from gnbias.ui.viewer import Viewer

log = logging.getLogger(__name__)

SCENES = {"In a kitchen": 397133, "On a slope": 118921, "At a ball game": 434548}
_SHOWN = {Case.CORRECTED: 4, Case.ABSTAINS: 2, Case.WRONG: 2}
_CREDIT = "COCO val2017"


class Gallery:
    def __init__(self, state: AppState) -> None:
        self._state = state
        self._fetching: threading.Thread | None = None
        self._starting = threading.Lock()
        self._is_unreachable = False

    def picture(self, coco_id: int, viewer: Viewer) -> ShownPicture | None:
        """From the viewer's data set, or else as fetched from COCO's server."""
        names, dataset, paths = file_names(coco_id), viewer.dataset, [self._fetched(coco_id)]
        if dataset:
            with suppress(InputError):  # a name that could be several
                image = dataset.images.get(dataset.index.find(str(coco_id)) or "")
                # Any data set may have an image 4490, so the file must have COCO's name too.
                if image and image.path.name in names.values():
                    path = image.path if image.path.is_file() else paths[0]
                    return replace(_picture(coco_id, path), image=image) if path.is_file() else None
        elif viewer.is_owner and (source := self._state.source):
            # Reading it takes longer than the first page may.
            roots = [each for each in (source.images, source.path) if each]
            paths += [root / part / name for root in roots for part, name in names.items()]
        return next((_picture(coco_id, path) for path in paths if path.is_file()), None)

    def shown(self, viewer: Viewer) -> list[tuple[SavedExample, ShownPicture]]:
        """The first few of each case whose picture is at hand, and awaits no vote of theirs."""
        hidden = viewer.awaited()
        found = {each.coco_id: self.picture(each.coco_id, viewer) for each in saved().gallery}
        usable = {n: p for n, p in found.items() if p and not (p.image and p.image.id in hidden)}
        return [(each, usable[each.coco_id]) for each in _first_few(usable)]

    @property
    def is_fetching(self) -> bool:
        return bool(self._fetching and self._fetching.is_alive()) and not self._is_unreachable

    def fetch(self, *, wait_seconds: float = 0) -> None:
        """Get what is missing from COCO's server, in the background."""
        with self._starting:
            if not (self._fetching and self._fetching.is_alive()):
                self._fetching = threading.Thread(target=self._fetch_missing, daemon=True)
                self._fetching.start()
            fetching = self._fetching
        if not self._is_unreachable:  # then it is still tried again, but nobody waits
            fetching.join(wait_seconds)

    def _fetch_missing(self) -> None:
        """Whatever the data set has, since not every visitor may see that."""
        for coco_id in [*(each.coco_id for each in _first_few()), *SCENES.values()]:
            try:
                fetch_picture(self._fetched(coco_id), retries=False)
                self._is_unreachable = False
            except (DownloadError, OSError) as error:
                log.debug("No example picture: %s", error)
                self._is_unreachable = True
                if isinstance(error, UnreachableError):
                    return

    @staticmethod
    def _fetched(coco_id: int) -> Path:
        return cache_folder("examples") / "val2017" / file_names(coco_id)["val2017"]


def _first_few(among: Container[int] | None = None) -> list[SavedExample]:
    """Of each case."""
    found = [each for each in saved().gallery if among is None or each.coco_id in among]
    by_case = ([n for n in found if n.case is case][:count] for case, count in _SHOWN.items())
    return list(chain(*by_case))


def file_names(coco_id: int) -> dict[str, str]:
    """By folder. The pictures of val2017 are all in val2014 too."""
    return {"val2017": f"{coco_id:012}.jpg", "val2014": f"COCO_val2014_{coco_id:012}.jpg"}


def _picture(coco_id: int, path: Path) -> ShownPicture:
    name = f"Image {coco_id}"
    files = tuple(file_names(coco_id).values())
    return ShownPicture(name, partial(open_image, path, name=name), _CREDIT, path=path, files=files)
