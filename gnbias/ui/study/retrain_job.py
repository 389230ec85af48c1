"""Retrain from a study's votes as they are now, as a job. The caller's process needs no torch."""

import shutil
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import psutil

from gnbias.base.errors import InputError
from gnbias.base.jobs import Job
from gnbias.base.outputs import require_writable_folder, scratch_folder
from gnbias.base.paths import cache_folder
from gnbias.base.progress import begin
from gnbias.review.database import Database
from gnbias.review.exporting import export_study
from gnbias.review.loading import study_dataset
from gnbias.training.settings import RetrainingSettings

_NEEDED_MEMORY_MB = 3000
_NEEDED_DISK_MB = 1000
_CGROUP = Path("/sys/fs/cgroup")


def why_host_is_too_small(models: Path) -> str | None:
    """Running out of memory might end the server, and a full disk would stop the votes."""
    if (memory := _free_memory() // 2**20) < _NEEDED_MEMORY_MB:
        return f"it has {memory:,} MB of memory free, and retraining needs {_NEEDED_MEMORY_MB:,}"
    try:
        require_writable_folder(models)
    except InputError:
        return f"the app cannot write to its folder {models.name}/"
    own = models if models.exists() else models.parent
    places = (own, cache_folder("outputs"), tempfile.gettempdir())
    if (disk := min(shutil.disk_usage(each).free for each in places) // 2**20) < _NEEDED_DISK_MB:
        return f"it has {disk:,} MB of disk free, and retraining needs {_NEEDED_DISK_MB:,}"
    return None


def _free_memory() -> int:
    """In a container, psutil reports the whole machine's."""
    free = int(psutil.virtual_memory().available)
    with suppress(OSError, ValueError, KeyError):  # no container, or one without a limit
        used = dict(line.split() for line in (_CGROUP / "memory.stat").read_text().splitlines())
        free = min(free, int((_CGROUP / "memory.max").read_text()) - int(used["anon"]))
    return free


def start_retraining(database_path: Path, base: Path, out: Path, *, classifier_only: bool) -> Job:
    """`out` appears only when it is whole, with its report."""

    def work(job: Job) -> str:
        out.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(out.parent) as hidden:
            unfinished = hidden / out.name
            job.call(_retrain, database_path, base, unfinished, classifier_only)
            job.commit("Finishing")
            unfinished.rename(out)
        return f"The model {out.name} is ready."

    return Job(f"Making the model “{out.name}”", work)


def _retrain(database_path: Path, base: Path, out: Path, classifier_only: bool) -> None:
    begin("Exporting the labels")
    with tempfile.TemporaryDirectory() as scratch:
        export = Path(scratch, "export")
        with closing(Database(database_path)) as database:
            export_study(database, export)
            dataset = study_dataset(database)
        begin("Loading the models")
        from gnbias.training.retrain import run_retraining  # needs torch

        given = {"export": export, "data": dataset.source.path, "models": base, "out": out}
        run_retraining(
            RetrainingSettings.of({**given, "classifier_only": classifier_only}), dataset
        )
