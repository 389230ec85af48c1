"""Places that outlive a Space's disk: a mounted bucket, or a private dataset repository."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from gnbias.base.errors import InputError

_COMMITS_BEFORE_SQUASH = 50  # or every old copy would stay in the repository's history


class Store(Protocol):
    seconds_between_copies: float

    def names(self) -> list[str]:
        """Raises if it cannot tell, since an empty list means that there is no study yet."""

    def get(self, name: str, target: Path) -> None: ...

    def put(self, name: str, source: Path, *, dropping: Sequence[str]) -> None: ...


def store_at(place: str) -> Store:
    if repository := re.fullmatch(r"hf://datasets/([\w.-]+/[\w.-]+)/?", place):
        from huggingface_hub import HfApi

        return HubStore(repository[1], HfApi())
    if not (place.startswith("/") or Path(place).is_absolute()):
        raise InputError(f"{place}: name a folder by its whole path, or hf://datasets/USER/NAME")
    return FolderStore(Path(place))


class FolderStore:
    """The folder is never created: if it is not there, the bucket is not mounted."""

    seconds_between_copies: float = 10

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def names(self) -> list[str]:
        return [path.name for path in self._folder.iterdir()]

    def get(self, name: str, target: Path) -> None:
        shutil.copyfile(self._folder / name, target)

    def put(self, name: str, source: Path, *, dropping: Sequence[str]) -> None:
        shutil.copyfile(source, scratch := self._folder / f".{name}")
        scratch.replace(self._folder / name)
        for old in dropping:
            (self._folder / old).unlink(missing_ok=True)


class HubStore:
    seconds_between_copies: float = 120  # the hub limits how often one may commit

    def __init__(self, repository: str, api: Any) -> None:
        self._api, self._where = api, {"repo_id": repository, "repo_type": "dataset"}
        self._commits = 0

    def names(self) -> list[str]:
        if not self._api.repo_info(**self._where).private:
            raise InputError(f"{self._where['repo_id']} is public, and a study holds names")
        return list(self._api.list_repo_files(**self._where))

    def get(self, name: str, target: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            fetched = self._api.hf_hub_download(filename=name, local_dir=folder, **self._where)
            shutil.copyfile(fetched, target)

    def put(self, name: str, source: Path, *, dropping: Sequence[str]) -> None:
        from huggingface_hub import CommitOperationAdd, CommitOperationDelete

        operations = [CommitOperationAdd(name, source), *map(CommitOperationDelete, dropping)]
        self._api.create_commit(
            operations=operations, commit_message="Copy the study", **self._where
        )
        self._commits += 1
        if self._commits % _COMMITS_BEFORE_SQUASH == 0:
            self._api.super_squash_history(**self._where)
