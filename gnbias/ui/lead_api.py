"""What the Study page asks for and does. All of it is the lead's alone."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from pydantic import Field
from starlette.responses import Response

from gnbias.base.errors import InputError
from gnbias.base.settings import Settings
from gnbias.coco.images import crop, open_image
from gnbias.review.adjudication import Ruling, docket, rule
from gnbias.review.exporting import export_study, images_in_an_export
from gnbias.review.exposures import Seen, record_seen
from gnbias.review.guidelines import current_guidelines, set_guidelines
from gnbias.review.items import Item
from gnbias.review.plan import Reason
from gnbias.review.queue import build_queue
from gnbias.review.reviewers import Role, by_name, invite, known_as, reviewer_name, revoke
from gnbias.review.status import review_status
from gnbias.review.tasks import awaited_images
from gnbias.ui.api import Access, Call, Endpoint, Reply
from gnbias.ui.rendering import data_url, render
from gnbias.ui.review_api import Id

_DISPUTES_A_PAGE = 6
_CROP_SIDE = 320
REASON_NAMES = {
    Reason.SENT: "Sent to review",
    Reason.CONFLICT: "Conflicting captions",
    Reason.FEW_GENDERED: "Few gendered captions",
    Reason.TOO_SMALL: "Too small to tell",
    Reason.CLASSIFIER: "The classifier disagrees",
    Reason.SAMPLE: "Random sample",
}


class _Disputes(Settings):
    settled: bool = False
    page: int = 0
    anyway: list[Id] = Field(default=[], max_length=_DISPUTES_A_PAGE)


class _PlanChanges(Settings):
    plan: dict[str, Any]


class _Guidelines(Settings):
    text: str = Field(min_length=1)


class _Invitation(Settings):
    name: str
    role: Role | None = None  # by default as before, and at first a reviewer
    confirmed: bool = False


class _ExportChoice(Settings):
    min_votes: int = Field(default=1, ge=1)


def _overview(call: Call) -> Reply:
    html = render(
        "study_overview",
        status=review_status(call.database),
        guidelines=current_guidelines(call.database),
        reasons=REASON_NAMES,
        me=call.reviewer,
    )
    return {"html": html}


def _disputes(call: Call) -> Reply:
    asked = call.asked(_Disputes)
    found = docket(call.database, call.reviewer, size=_DISPUTES_A_PAGE, **asked.model_dump())
    crops = {each.item.id: _crop_url(call, each.item) for each in found.disputes}
    html = render("disputes", docket=found, settled=asked.settled, crops=crops)
    seen = [each.item.image_id for each in found.disputes if each.shows_others]
    return {"html": html, "page": found.page, "seen": seen}


def _crop_url(call: Call, item: Item) -> str | None:
    try:
        image = open_image(call.study.dataset.images[item.image_id].file(retries=False))
    except (KeyError, InputError):
        return None
    return data_url(crop(image, item.share_box.scaled(*image.size)), _CROP_SIDE)


def _rule(call: Call) -> Reply:
    rule(call.database, call.reviewer, call.asked(Ruling))
    return {}


def _plan(call: Call) -> Reply:
    return {"queued": build_queue(call.database, call.asked(_PlanChanges).plan)}


def _guidelines(call: Call) -> Reply:
    return {"version": set_guidelines(call.database, call.asked(_Guidelines).text).version}


def _someone_else(call: Call) -> _Invitation:
    asked = call.asked(_Invitation)
    is_oneself = reviewer_name(asked.name).casefold() == call.reviewer.name.casefold()
    if is_oneself and call.site.door.way_in(call.request) != "name":
        raise InputError("that would sign you out; use `gnbias review invite` for your own name")
    return asked


def _invite(call: Call) -> Reply:
    asked = _someone_else(call)
    known = known_as(call.database, asked.name)
    if known and not asked.confirmed:
        return {"question": known.invitation_warning, "name": known.name, "role": known.role}
    code = invite(call.database, asked.name, asked.role)
    invited = by_name(call.database, asked.name)
    return {"code": code, "name": invited.name, "role": invited.role}


def _revoke(call: Call) -> Reply:
    revoke(call.database, _someone_else(call).name)
    return {}


def _export_cost(call: Call) -> Reply:
    awaited = awaited_images(call.database, call.reviewer)
    return {"awaited": len(awaited & images_in_an_export(call.database))}


def _export(call: Call) -> Response:
    min_votes = call.asked(_ExportChoice).min_votes
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "export"
        try:
            exported = export_study(call.database, out, min_votes=min_votes)
        except InputError as error:
            raise InputError(str(error).replace(f"{scratch}{os.sep}", "")) from None
        packed = Path(shutil.make_archive(str(out), "zip", out)).read_bytes()
    record_seen(call.database, call.reviewer, Seen.EXPORT, exported.item_ids)
    return Response(packed, media_type="application/zip")


ENDPOINTS = [
    Endpoint("overview", Access.LEAD, _overview),
    Endpoint("disputes", Access.LEAD, _disputes),
    Endpoint("rule", Access.LEAD, _rule),
    Endpoint("plan", Access.LEAD, _plan),
    Endpoint("guidelines", Access.LEAD, _guidelines),
    Endpoint("invite", Access.LEAD, _invite),
    Endpoint("revoke", Access.LEAD, _revoke),
    Endpoint("export-cost", Access.LEAD, _export_cost),
    Endpoint("export", Access.LEAD, _export),
]
