"""What the app holds. The study opens behind the pages, which are up at once."""

import logging
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from gnbias.base.errors import GnbiasError, InputError, first_line
from gnbias.coco.dataset import Dataset, find_parts
from gnbias.coco.download import default_folder, download, forget_annotations
from gnbias.hosting.keeper import Keeper
from gnbias.hosting.sign_in import Door, Gate
from gnbias.hosting.space import on_space
from gnbias.review.database import Database
from gnbias.ui.shelf import ModelShelf
from gnbias.ui.study import Study
from gnbias.workflows.loading import load_for_review

log = logging.getLogger(__name__)

_RESTORE_RETRY_SECONDS = 5
_WAIT_SECONDS = 20


class _CancelledError(Exception):
    pass


@dataclass(frozen=True)
class Notice:
    text: str
    is_problem: bool = True


class Site:
    def __init__(
        self, shelf: ModelShelf, door: Door, *, coco: Path | None, db: Path, keeper: Keeper | None
    ) -> None:
        """Whatever can be refused at once is refused here."""
        self.shelf, self.door, self.db = shelf, door, db
        self._coco, self._keeper = coco, keeper
        self.study: Study | None = None
        self._database: Database | None = None
        self._step: Notice | None = None
        self._opening: threading.Thread | None = None
        self._starting, self._cancelling = threading.Lock(), threading.Event()
        self.is_downloading = False
        if coco:
            find_parts(coco)
            if not keeper:
                self._open_database()

    @property
    def is_opening(self) -> bool:
        return bool(self._opening and self._opening.is_alive()) and self.study is None

    def start(self, *, downloading: bool = False, after_seconds: float = 0) -> None:
        """Open the study in the background; with `downloading`, get COCO first."""
        with self._starting:
            if (self._coco or downloading) and not (self.study or self.is_opening):
                self._say("Opening the study…")
                self._cancelling.clear()
                self._opening = threading.Timer(after_seconds, self._open)
                self._opening.daemon = True
                self._opening.start()

    def cancel_download(self) -> None:
        """What has arrived is kept, and the next download goes on from there."""
        if self.is_downloading:
            self._say("Cancelling the download…")
            self._cancelling.set()

    def wait_for_study(self) -> Study | None:
        if self._opening:
            self._opening.join(_WAIT_SECONDS)
        return self.study

    def notices(self) -> list[Notice]:
        """For the banner, which everybody sees."""
        if self.study is None:
            return [self._step] if self._step else []
        texts = [
            f"Part of the COCO folder could not be read, and the rest works: {problem}"
            for problem in self.study.dataset.problems
        ]
        if self._keeper and self._keeper.is_failing:
            texts.append(
                "Lasting storage fails, so a restart may lose the latest votes. "
                "It is being retried; the log says why."
            )
        if on_space() and not self._keeper:
            texts.append("Storage is temporary: a restart of this Space wipes all votes.")
        return [Notice(text) for text in texts]

    def close(self) -> None:
        if self._keeper:
            self._keeper.stop()
        if self._database:
            self._database.close()

    def _say(self, text: str, *, is_problem: bool = False) -> None:
        self._step = Notice(text, is_problem)

    def _open(self) -> None:
        try:
            if self._keeper:
                self._restore(self._keeper)
            if self._coco is None:
                self._download()
            dataset = self._read_dataset(self._coco or default_folder())
            database = self._database or self._open_database()
            log.info("%s", load_for_review(database, dataset))
        except _CancelledError:
            self._say("The download was cancelled. Get COCO goes on from where it stopped.")
            return
        except (GnbiasError, OSError) as error:
            log.error("No study: %s", error)
            self._say(f"The study could not be opened: {error}", is_problem=True)
            return
        if self._keeper:
            self._keeper.start(database)
        self.study = Study(dataset, database, Gate(database, self.door))
        log.info("The study is open.")

    def _download(self) -> None:
        self.is_downloading = True
        try:
            download(default_folder(), [], self._show_download)
        finally:
            self.is_downloading = False

    def _read_dataset(self, root: Path) -> Dataset:
        """A user's folder opens without its faulty files. Our own download is fetched again."""
        self._say("Reading COCO’s annotations. The first time, that takes a minute or two.")
        if root != default_folder():
            return Dataset(root, skip_unreadable=True)
        try:
            return Dataset(root)
        except InputError as error:
            forget_annotations(root)
            self._coco = None
            raise InputError(f"the download is damaged, so get COCO again. {error}") from None

    def _open_database(self) -> Database:
        self._database = Database(self.db)
        if self._database.was_created:
            log.info("Created the review database %s", self.db.resolve())
        return self._database

    def _restore(self, keeper: Keeper) -> None:
        """Going on without the stored study would start an empty one in its place."""
        while True:
            try:
                return keeper.restore(self.db)
            except Exception as error:  # the hub's client has errors of every kind
                log.error("The study was not restored: %s", first_line(error))
                self._say(
                    "The stored study cannot be restored, so review is closed and nothing is "
                    "overwritten. It is being retried; the log says why.",
                    is_problem=True,
                )
                time.sleep(_RESTORE_RETRY_SECONDS)

    def _show_download(self, step: str, done: int, total: int | None) -> None:
        if self._cancelling.is_set():
            raise _CancelledError
        self._say(f"{step}: {done / 1e6:,.0f}{f' of {total / 1e6:,.0f}' if total else ''} MB")
