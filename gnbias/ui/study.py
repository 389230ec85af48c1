"""The loaded COCO folder with its review database, and who may see what of it."""

from collections.abc import Collection
from dataclasses import dataclass

import gradio as gr

from gnbias.coco.dataset import Dataset
from gnbias.hosting.sign_in import Gate
from gnbias.review.database import Database
from gnbias.review.exposures import record_captions_seen
from gnbias.review.reviewers import Reviewer
from gnbias.review.tasks import awaited_images
from gnbias.ui.rendering import render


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
    """Someone on a public page, who may be a reviewer or may sign in later."""

    database: Database
    reviewer: Reviewer | None

    def awaited(self) -> set[int]:
        return awaited_images(self.database, self.reviewer) if self.reviewer else set()

    def sees_captions_of(self, image_ids: Collection[int]) -> str:
        """Record it, and give the HTML that has to go with the captions: see seen.js."""
        if self.reviewer:
            record_captions_seen(self.database, self.reviewer, image_ids)
        seen = {"study": self.database.id, "images": list(image_ids), "stored": bool(self.reviewer)}
        return render("seen", seen=seen)
