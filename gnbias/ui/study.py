"""The loaded COCO folder with its review database."""

from dataclasses import dataclass

from gnbias.coco.dataset import Dataset
from gnbias.review.database import Database


@dataclass(frozen=True)
class Study:
    dataset: Dataset
    database: Database
