"""What the app holds. The study opens behind the pages, which are up at once."""

import logging
import threading
import time
from dataclasses import dataclass

import gradio as gr
from starlette.requests import Request

from gnbias.base.errors import GnbiasError, InputError, first_line, with_flags
from gnbias.base.jobs import Job
from gnbias.base.paths import OWN_MODELS
from gnbias.data.captions.reading import check_readable, read_dataset
from gnbias.data.dataset import Dataset
from gnbias.data.download import default_folder, download, downloaded_folder, forget_annotations
from gnbias.data.source import Source
from gnbias.hosting.backup_sync import BackupSync
from gnbias.hosting.folder_sync import MAX_KEPT_BYTES, FolderSync, moved_uploads
from gnbias.hosting.privacy import is_member, is_public
from gnbias.hosting.sign_in import Authenticator, Owner, SignInSettings, is_from_another_site
from gnbias.hosting.space import Allowlist, on_space
from gnbias.hosting.stores import store_at
from gnbias.models.people import detected_people
from gnbias.review.database import Database
from gnbias.review.datasets import loaded_sources
from gnbias.review.loading import default_source, load_for_review, needed_by_plan, study_dataset
from gnbias.review.reviewers import Reviewer, Role
from gnbias.ui.model_registry import ModelRegistry
from gnbias.ui.settings import ServeSettings
from gnbias.ui.study.intake import Intake
from gnbias.ui.viewer import Viewer

log = logging.getLogger(__name__)

_RESTORE_RETRY_SECONDS = 5
_WAIT_SECONDS = 20


class _CancelledError(Exception):
    pass


@dataclass(frozen=True)
class Notice:
    text: str
    is_problem: bool = True
    cause: str = ""  # for the owner alone, since it may name files or quote them

    def worded(self, *, for_owner: bool) -> str:
        if not self.cause:
            return self.text
        return (
            f"{self.text}: {self.cause}" if for_owner else f"{self.text}. The app’s log says why."
        )


@dataclass(frozen=True)
class Study:
    dataset: Dataset
    sources: list[Source]  # all that `dataset` was joined from
    database: Database
    authenticator: Authenticator

    @property
    def is_public(self) -> bool:
        return is_public(self.database, self.sources)


class AppState:
    def __init__(self, settings: ServeSettings) -> None:
        self.settings, self.db = settings, settings.db
        self.models = ModelRegistry(
            settings.models,
            settings.captioners or (),
            prompt=settings.prompt,
            max_tokens=settings.max_tokens,
        )
        owner = None if settings.invite_only or on_space() else Owner(self.db)
        self.sign_in = SignInSettings(owner, Allowlist.from_environment())
        store = store_at(settings.keep_in) if settings.keep_in else None
        self._backups = BackupSync(store) if store else None
        self._folders = FolderSync(store, OWN_MODELS) if store else None
        self._is_restored = store is None  # until then, nothing may make a database
        self.source: Source | None = None  # the latest data set
        self.study: Study | None = None
        self._database: Database | None = None
        self._step: Notice | None = None
        self._opening: threading.Thread | None = None
        self.starting, self._cancelling = threading.RLock(), threading.Event()
        self.intake = Intake(self.db)
        self.retraining: Job | None = None
        self.is_downloading = False

    def check(self) -> None:
        """Refuse whatever can be refused at once."""
        if self.settings.data or self._is_restored:
            self._find_source()
        if self.source and self._is_restored:
            self._open_database()

    @property
    def is_opening(self) -> bool:
        is_working = bool(self._opening and self._opening.is_alive()) or not self._is_restored
        return is_working and self.study is None

    def start(self, *, downloading: bool = False, after_seconds: float = 0) -> None:
        """Open the study in the background; with `downloading`, get COCO first."""
        with self.starting:
            is_working = self._opening and self._opening.is_alive()
            if self.study or is_working or self.intake.is_loading:
                return
            if self.source or downloading or not self._is_restored:
                self._say("Opening the study…")
                self._cancelling.clear()
                self._opening = threading.Timer(after_seconds, self._open, [downloading])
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
                self._keep(self._open_database())
        return Authenticator(self._database, self.sign_in) if self._database else None

    def identify(self, request: Request) -> Reviewer | None:
        account, allowlist = self.sign_in.account(request), self.sign_in.allowlist
        is_named_lead = account and allowlist and allowlist.role_of(account) is Role.LEAD
        authenticator = self.authenticator(may_create=bool(is_named_lead))
        return authenticator.identify(request) if authenticator else None

    def viewer(self, asking: Request | gr.Request, *, wait: bool = True) -> Viewer:
        """With `wait`, a study that is being opened is given a little time."""
        study = self.wait_for_study() if wait else self.study
        request = asking if isinstance(asking, Request) else asking.request
        if request is None or is_from_another_site(request):
            request = Request({"type": "http", "headers": []})
        is_owner = self.sign_in.is_owner(request)
        if study is None:
            return Viewer(is_owner=is_owner)
        reviewer = study.authenticator.identify(request)
        if is_owner or is_member(study.database, reviewer) or study.is_public:
            return Viewer(study.dataset, study.database, reviewer, is_owner)
        return Viewer(is_outsider=True)

    def offered_models(self, viewer: Viewer) -> list[str]:
        """A model that was retrained on a study's captions may repeat them."""
        if viewer.dataset or viewer.is_owner:
            return list(self.models.folders())
        return list(dict.fromkeys([self.models.default, self.models.shipped]))

    def load_arrival(self, arrival_id: str) -> None:
        """In the background. An open study goes on meanwhile, and keeps all that it has."""
        with self.starting:
            authenticator = self.authenticator(may_create=True)
            assert authenticator

            def open_with(source: Source) -> None:
                self._publish(authenticator.database, read_dataset(source, skip_unreadable=True))
                self.source = source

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
        notices = [
            Notice(
                "Part of the data set could not be read, and the rest works",
                cause=with_flags(problem),
            )
            for problem in self.study.dataset.report.problems
        ]
        if any(each and each.is_failing for each in (self._backups, self._folders)):
            text = "Lasting storage fails, so a restart may lose the latest work."
            notices.append(Notice(f"{text} It is being retried; the log says why."))
        if self._folders and self._folders.too_large:
            text = (
                f"An upload or a model is over {MAX_KEPT_BYTES // 2**30} GB, so it is not stored."
            )
            notices.append(Notice(f"{text} After a wipe, bring it again. The votes are stored."))
        if on_space() and not self._backups:
            notices.append(Notice("Storage is temporary: a restart of this Space wipes all votes."))
        return notices

    def close(self) -> None:
        for each in filter(None, (self._backups, self._folders)):
            each.stop()
        if self._database:
            self._database.close()

    def _say(self, text: str) -> None:
        self._step = Notice(text, is_problem=False)

    def _find_source(self) -> None:
        if (path := self.settings.data) and self.settings.wants_coco:
            path = downloaded_folder()
        found = Source(path=path) if path else None
        if found := found if self.settings.data else default_source(self.db):
            self.source = self.settings.applied_to(found)
            check_readable(self.source)

    def _open(self, downloading: bool) -> None:
        try:
            if not self._is_restored:
                self._restore()
            had = loaded_sources(self._database) if self._database else []
            lost_coco = self._backups and any(map(_is_download, had)) and not downloaded_folder()
            if lost_coco or (downloading and not self.source):
                self._download()
                self.source = self.source or Source(path=default_folder())
            if self.source:
                self._load(self.source)
            else:
                gone = "The study’s votes are here, but not its data set. Bring it again on Study."
                self._step = Notice(gone) if had else None
        except _CancelledError:
            self._say("The download was cancelled. Get COCO goes on from where it stopped.")
        except (GnbiasError, OSError) as error:
            log.error("No study: %s", error)
            self._step = Notice("The study could not be opened", cause=with_flags(error))
        if self._database:
            self._keep(self._database)

    def _load(self, source: Source) -> None:
        dataset = self._read_dataset(source)
        log.info("%s", dataset)
        database = self._database or self._open_database()
        needed = needed_by_plan(database, dataset)
        report = load_for_review(
            database, needed, detector=detected_people, on_progress=self._show_detection
        )
        log.info("%s", report)
        self._publish(database, dataset)

    def _publish(self, database: Database, latest: Dataset) -> None:
        dataset, sources = (
            study_dataset(database, latest),
            [*loaded_sources(database), latest.source],
        )
        for problem in dataset.report.problems:
            log.warning("Not read: %s", problem)
        self._keep(database)
        self.study = Study(dataset, sources, database, Authenticator(database, self.sign_in))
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
        if not _is_download(source):
            return read_dataset(source, skip_unreadable=True)
        try:
            return read_dataset(source)
        except InputError as error:
            forget_annotations(source.path)
            self.source = None
            raise InputError("the download is damaged, so get COCO again. " + str(error)) from None

    def _open_database(self) -> Database:
        self._database = Database(self.db)
        if self._database.was_created:
            log.info("Created the review database %s", self.db.resolve())
        return self._database

    def _keep(self, database: Database) -> None:
        for each in filter(None, (self._backups, self._folders)):
            each.start(database)

    def _restore(self) -> None:
        """Going on without the stored study would start an empty one in its place."""
        assert self._backups
        assert self._folders
        while not self._is_restored:
            try:
                self._backups.restore(self.db)
                if self.db.exists():
                    self._folders.restore(self._database or self._open_database())
                self._is_restored = True
            except Exception as error:  # the hub's client has errors of every kind
                log.error("The study was not restored: %s", first_line(error))
                closed = "so review is closed and nothing is overwritten. It is being retried"
                text = f"The stored study cannot be restored, {closed}"
                self._step = Notice(text, cause=first_line(error))
                time.sleep(_RESTORE_RETRY_SECONDS)
        if self._database:
            for source in moved_uploads(self._database):
                moved = read_dataset(source, skip_unreadable=True)
                load_for_review(self._database, moved, detector=detected_people)
        self._find_source()

    def _show_detection(self, done: int, total: int) -> None:
        self._say(f"Finding the people: {done:,} of {total:,} pictures. This is done only once.")

    def _show_download(self, step: str, done: int, total: int | None) -> None:
        if self._cancelling.is_set():
            raise _CancelledError
        self._say(f"{step}: {done / 1e6:,.0f}{f' of {total / 1e6:,.0f}' if total else ''} MB")


def _is_download(source: Source) -> bool:
    return source.path.resolve() == default_folder().resolve()
