"""The loaded COCO folder with its review database, and who may see what of it."""

from collections.abc import Collection
from dataclasses import dataclass

import gradio as gr

from gnbias.coco.dataset import Dataset
from gnbias.hosting.sign_in import Gate
from gnbias.review.database import Database
from gnbias.review.history import mark_revealed
from gnbias.review.reviewers import Reviewer
from gnbias.review.tasks import awaited_images


@dataclass(frozen=True)
class Study:
    dataset: Dataset
    database: Database
    gate: Gate

    def viewer(self, request: gr.Request) -> "Viewer":
        return Viewer(
            self.database, self.gate.identify(request.request) if request.request else None
        )


@dataclass(frozen=True)
class Viewer:
    """Someone on a public page, which must not spoil a reviewer's blind votes."""

    database: Database
    reviewer: Reviewer | None

    def hidden(self) -> set[int]:
        return awaited_images(self.database, self.reviewer) if self.reviewer else set()

    def sees_captions_of(self, image_ids: Collection[int]) -> None:
        if self.reviewer:
            mark_revealed(self.database, self.reviewer, image_ids)
