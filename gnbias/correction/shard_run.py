"""A run over shards as it is kept on disk, and the work on one shard.

Its folder lies in the output's. A shard is finished once its record is there, and that is written
after its files have taken their places.
"""

import pickle
import shutil
from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from gnbias.base.digests import digest, stable_sort_key
from gnbias.base.errors import InputError
from gnbias.base.outputs import replacing, scratch_folder
from gnbias.base.progress import Step, listening
from gnbias.correction.corrector import CorrectedSample
from gnbias.correction.dataset import copy_if_neutral, read_pictures, write_corrected
from gnbias.correction.findings import MOST_SHOWN, CorrectedDataset
from gnbias.correction.report import ChangesSheet
from gnbias.correction.settings import CorrectionSettings
from gnbias.data.captions.reading import relative_path
from gnbias.data.captions.shards import Shard
from gnbias.data.source import Source
from gnbias.models.cache import MemoryCache

FOLDER = ".gnbias-run"  # hidden, so that no loader takes it for data
MOST_DOUBTS = 200  # pictures, of all shards together


class Record(NamedTuple):
    found: CorrectedDataset
    changes: ChangesSheet
    doubts: list[CorrectedSample]


@dataclass(frozen=True)
class Run:
    source: Source
    settings: CorrectionSettings
    shards: Sequence[Shard]  # a shard's rank is its place here

    @property
    def folder(self) -> Path:
        return self.settings.out / FOLDER

    def name(self, rank: int) -> str:
        return relative_path(self.source, self.shards[rank].paths[0]).as_posix()

    def files(self, rank: int) -> list[Path]:
        paths = self.shards[rank].paths
        return [n for each in paths for n in (sorted(each.iterdir()) if each.is_dir() else [each])]

    def stamp(self, rank: int) -> str:
        """Changes with any of the shard's files."""
        facts = ((each.name, each.stat()) for each in self.files(rank))
        return digest(*((name, each.st_size, each.st_mtime_ns) for name, each in facts))

    def note(self, kind: str, rank: int) -> Path:
        """Its `record`, the `stamp` that it had then, its `progress`, or its `failure`."""
        return self.folder / kind / f"{rank:05d}"

    def is_finished(self, rank: int) -> bool:
        copies = (
            self.settings.out / relative_path(self.source, n) for n in self.shards[rank].paths
        )
        return self.note("record", rank).exists() and all(map(Path.exists, copies))

    def share(self, rank: int, total: int) -> int:
        """This shard's part of `total` things, which are spread evenly over all."""
        return -(-(rank + 1) * total // len(self.shards)) + -rank * total // len(self.shards)


def store(path: Path, value: object) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(pickle.dumps(value))


def stored(path: Path) -> Any:
    return pickle.loads(path.read_bytes())


@cache
def run_in(folder: Path) -> Run:
    run: Run = stored(folder / "run")
    return run


def correct_shard(run: Run, rank: int) -> None:
    """A damaged shard leaves its cause, so that the others go on."""
    progress = run.note("progress", rank)

    def tell(step: Step) -> None:
        if step.total and step.text == "Correcting":
            progress.write_text(f"{step.done / step.total:.4f}")

    try:
        with listening(tell), scratch_folder(run.folder) as scratch:
            stamp, record = run.stamp(rank), _corrected(run, rank, scratch / "out")
            for path in reversed(run.shards[rank].paths):  # its own file last
                name = relative_path(run.source, path)
                target = run.settings.out / name
                target.parent.mkdir(parents=True, exist_ok=True)
                if target.is_dir():  # from a run that was stopped just before the record
                    shutil.move(target, scratch / "old")
                (scratch / "out" / name).replace(target)
        run.note("stamp", rank).write_text(stamp)
        store(run.note("record", rank), record)
    except InputError as error:
        store(run.note("failure", rank), str(error))
    finally:
        progress.unlink(missing_ok=True)


def _corrected(run: Run, rank: int, out: Path) -> Record:
    # A Slurm job has its GPU to itself, so it starts as many processes as that needs.
    own = {"out": out, "changes": None, "html": None, "workers": None if run.settings.slurm else 1}
    settings = run.settings.model_copy(update=own)
    # A copy, since a shard keeps what it has read.
    pictures = read_pictures(run.source, settings, replace(run.shards[rank]))
    changes, doubts = ChangesSheet(run.name(rank)), list[CorrectedSample]()

    def keep(done: CorrectedSample) -> None:
        changes.add(done)
        if done.is_doubtful and done.size:
            insort(doubts, done, key=lambda each: stable_sort_key(each.sample.id))
            del doubts[run.share(rank, MOST_DOUBTS) :]

    # No cache on disk: a training set's pictures are seen once.
    found = copy_if_neutral(pictures, settings) or write_corrected(
        pictures, settings, MemoryCache(), keep, most_shown=run.share(rank, MOST_SHOWN)
    )
    return Record(found, changes, doubts)
