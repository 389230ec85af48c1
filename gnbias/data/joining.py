"""Several data sets as one, for a study that was loaded from more than one."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from gnbias.data.dataset import Dataset, DatasetImage, ReadReport, as_table
from gnbias.data.ids import ImageId


@dataclass(frozen=True, eq=False)
class _Joined(Dataset):
    homes: Mapping[ImageId, Dataset] = field(default_factory=dict)

    @cached_property
    def images(self) -> dict[ImageId, DatasetImage]:
        """From each one's own data set, which knows whether to fetch it on demand."""
        return {each: self.homes[each].images[each] for each in self.ids.tolist()}


def _picture_path(homes: Mapping[ImageId, Dataset], image_id: ImageId) -> Path:
    return homes[image_id].picture_path(image_id)


def joined(datasets: Sequence[Dataset]) -> Dataset:
    """Of an id that two have, the later holds. The `source` is the last one's alone."""
    if len(datasets) == 1:
        return datasets[0]
    homes = {each: dataset for dataset in datasets for each in dataset.ids.tolist()}

    def chained(name: str) -> ChainMap[ImageId, Any]:
        return ChainMap(*(getattr(each, name) for each in reversed(datasets)))

    return _Joined(
        " + ".join(each.name for each in datasets),
        datasets[-1].source,
        *as_table({each: home.captions.get(each, ()) for each, home in homes.items()}),
        picture_path=partial(_picture_path, homes),
        file_names=chained("file_names"),
        splits=chained("splits"),
        people=chained("people"),
        report=ReadReport(
            f"{len(datasets)} data sets",
            notes=[note for each in datasets for note in each.report.notes],
            problems=[problem for each in datasets for problem in each.report.problems],
        ),
        homes=homes,
    )
