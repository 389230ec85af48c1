"""What the app holds. The study opens behind the pages, which are up at once."""

import logging
import threading
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import gradio as gr
from starlette.requests import Request

from gnbias.base.errors import GnbiasError, InputError, first_line
from gnbias.base.jobs import Job
from gnbias.data.captions.reading import check_readable, read_dataset
from gnbias.data.dataset import Dataset
from gnbias.data.download import default_folder, download, forget_annotations
from gnbias.data.ids import ImageId
from gnbias.data.source import Source
from gnbias.hosting.backup_sync import BackupSync
from gnbias.hosting.sign_in import Authenticator, SignInSettings
from gnbias.hosting.space import on_space
from gnbias.review.database import Database
from gnbias.review.exposures import record_captions_seen
from gnbias.review.items import image_numbers
from gnbias.review.loading import load_for_review, needed_by_plan, study_dataset
from gnbias.review.reviewers import Reviewer, Role
from gnbias.review.tasks import awaited_items
from gnbias.ui.model_registry import ModelRegistry
from gnbias.ui.rendering import render
from gnbias.ui.study.intake import Intake

log = logging.getLogger(__name__)

_RESTORE_RETRY_SECONDS = 5
_WAIT_SECONDS = 20


class _CancelledError(Exception):
    pass


@dataclass(frozen=True)
class Notice:
    text: str
    is_problem: bool = True


@dataclass(frozen=True)
class Study:
    dataset: Dataset
    database: Database
    authenticator: Authenticator

    def viewer(self, request: gr.Request) -> "Viewer":
        return Viewer(
            self.database, self.authenticator.identify(request.request) if request.request else None
        )


@dataclass(frozen=True)
class Viewer:
    """Someone on a public page, who may be a reviewer or may sign in later."""

    database: Database
    reviewer: Reviewer | None

    def awaited(self) -> set[ImageId]:
        return set(awaited_items(self.database, self.reviewer).values()) if self.reviewer else set()

    def sees_captions_of(self, image_ids: Collection[ImageId]) -> str:
        """Record it, and give the HTML that has to go with the captions: see seen.js."""
        with self.database.reading() as connection:
            numbers = list(image_numbers(connection, image_ids).values())
        if self.reviewer:
            record_captions_seen(self.database, self.reviewer, numbers)
        seen = {"study": self.database.id, "images": numbers, "stored": bool(self.reviewer)}
        return render("common/seen", seen=seen)


class AppState:
    def __init__(
        self,
        models: ModelRegistry,
        sign_in: SignInSettings,
        *,
        source: Source | None,
        db: Path,
        backups: BackupSync | None,
    ) -> None:
        """Whatever can be refused at once is refused here."""
        self.models, self.sign_in, self.db = models, sign_in, db
        self._source, self._backups = source, backups
        self.study: Study | None = None
        self._database: Database | None = None
        self._step: Notice | None = None
        self._opening: threading.Thread | None = None
        self.starting, self._cancelling = threading.RLock(), threading.Event()
        self.intake = Intake(db)
        self.retraining: Job | None = None
        self.is_downloading = False
        if source:
            check_readable(source)
            if not backups:
                self._open_database()

    @property
    def source(self) -> Source | None:
        return self._source

    @property
    def is_opening(self) -> bool:
        return bool(self._opening and self._opening.is_alive()) and self.study is None

    def start(self, *, downloading: bool = False, after_seconds: float = 0) -> None:
        """Open the study in the background; with `downloading`, get COCO first."""
        with self.starting:
            is_taken = self.study or self.is_opening or self.intake.is_loading
            if (self._source or downloading) and not is_taken:
                self._say("Opening the study…")
                self._cancelling.clear()
                self._opening = threading.Timer(after_seconds, self._open)
                self._opening.daemon = True
                self._opening.start()

    def authenticator(self, *, may_create: bool = False) -> Authenticator | None:
        """Before a study is open, there may be no database to sign in to."""
        if self.study:
            return self.study.authenticator
        with self.starting:
            if self.is_opening:
                raise InputError("the study is being opened; try again in a moment")
            if self._database is None and (may_create or self.db.is_file()):
                if self._backups:
                    self._restore_once(self._backups)
                self._open_database()
        return Authenticator(self._database, self.sign_in) if self._database else None

    def identify(self, request: Request) -> Reviewer | None:
        account, allowlist = self.sign_in.account(request), self.sign_in.allowlist
        is_named_lead = account and allowlist and allowlist.role_of(account) is Role.LEAD
        authenticator = self.authenticator(may_create=bool(is_named_lead))
        return authenticator.identify(request) if authenticator else None

    def load_brought(self, arrival_id: str) -> None:
        """In the background. An open study goes on meanwhile, and keeps all that it has."""
        with self.starting:
            authenticator = self.authenticator(may_create=True)
            assert authenticator

            def open_with(source: Source) -> None:
                self._publish(authenticator.database, read_dataset(source, skip_unreadable=True))
                self._source = source

            self.intake.load(arrival_id, authenticator.database, open_with)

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
            if self.intake.is_loading:
                return [Notice("A data set is being loaded. The study opens after that.", False)]
            return [self._step] if self._step else []
        texts = [
            f"Part of the data set could not be read, and the rest works: {problem}"
            for problem in self.study.dataset.report.problems
        ]
        if self._backups and self._backups.is_failing:
            texts.append(
                "Lasting storage fails, so a restart may lose the latest votes. "
                "It is being retried; the log says why."
            )
        if on_space() and not self._backups:
            texts.append("Storage is temporary: a restart of this Space wipes all votes.")
        return [Notice(text) for text in texts]

    def close(self) -> None:
        if self._backups:
            self._backups.stop()
        if self._database:
            self._database.close()

    def _say(self, text: str, *, is_problem: bool = False) -> None:
        self._step = Notice(text, is_problem)

    def _open(self) -> None:
        try:
            if self._backups:
                self._restore(self._backups)
            if self._source is None:
                self._download()
            dataset = self._read_dataset(self._source or Source(path=default_folder()))
            log.info("%s", dataset)
            database = self._database or self._open_database()
            needed = needed_by_plan(database, dataset)
            log.info("%s", load_for_review(database, needed, on_progress=self._show_detection))
            self._publish(database, dataset)
        except _CancelledError:
            self._say("The download was cancelled. Get COCO goes on from where it stopped.")
        except (GnbiasError, OSError) as error:
            log.error("No study: %s", error)
            self._say(f"The study could not be opened: {error}", is_problem=True)

    def _publish(self, database: Database, latest: Dataset) -> None:
        dataset = study_dataset(database, latest)
        if self._backups and self.study is None:
            self._backups.start(database)
        self.study = Study(dataset, database, Authenticator(database, self.sign_in))
        log.info("The study is open.")

    def _download(self) -> None:
        self.is_downloading = True
        try:
            download(default_folder(), [], self._show_download)
        finally:
            self.is_downloading = False

    def _read_dataset(self, source: Source) -> Dataset:
        """A user's folder opens without its faulty files. Our own download is fetched again."""
        self._say("Reading the data set. The first time, all of COCO takes a minute or two.")
        if source.path.resolve() != default_folder().resolve():
            return read_dataset(source, skip_unreadable=True)
        try:
            return read_dataset(source)
        except InputError as error:
            forget_annotations(source.path)
            self._source = None
            raise InputError(f"the download is damaged, so get COCO again. {error}") from None

    def _open_database(self) -> Database:
        self._database = Database(self.db)
        if self._database.was_created:
            log.info("Created the review database %s", self.db.resolve())
        return self._database

    def _restore_once(self, backups: BackupSync) -> None:
        try:
            backups.restore(self.db)
        except Exception as error:  # the hub's client has errors of every kind
            raise GnbiasError(f"The study was not restored: {first_line(error)}") from None

    def _restore(self, backups: BackupSync) -> None:
        """Going on without the stored study would start an empty one in its place."""
        while True:
            try:
                return self._restore_once(backups)
            except GnbiasError as error:
                log.error("%s", error)
                self._say(
                    "The stored study cannot be restored, so review is closed and nothing is "
                    "overwritten. It is being retried; the log says why.",
                    is_problem=True,
                )
                time.sleep(_RESTORE_RETRY_SECONDS)

    def _show_detection(self, done: int, total: int) -> None:
        self._say(f"Finding the people: {done:,} of {total:,} pictures. This is done only once.")

    def _show_download(self, step: str, done: int, total: int | None) -> None:
        if self._cancelling.is_set():
            raise _CancelledError
        self._say(f"{step}: {done / 1e6:,.0f}{f' of {total / 1e6:,.0f}' if total else ''} MB")
