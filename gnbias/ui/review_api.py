"""What a reviewer's browser asks for. Until `reveal`, no reply holds a caption, label or reason."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any

from pydantic import Field
from starlette.responses import FileResponse, Response

from gnbias.base.errors import GnbiasError, InputError
from gnbias.base.labels import Box
from gnbias.base.settings import Settings
from gnbias.coco.dataset import CocoImage
from gnbias.review.exposures import record_captions_seen
from gnbias.review.guidelines import current_guidelines
from gnbias.review.history import has_answered, history, latest_actions
from gnbias.review.items import Item
from gnbias.review.leases import hand_out
from gnbias.review.queue import Sent, send_to_review
from gnbias.review.tasks import progress
from gnbias.review.votes import Outcome, Vote, cast_votes
from gnbias.ui.api import Access, Call, Endpoint, RefusedError, Reply
from gnbias.ui.marking import mark
from gnbias.ui.pictures import Picture
from gnbias.ui.rendering import render
from gnbias.ui.shelf import ModelShelf
from gnbias.words.lexicon import Lexicon

_HISTORY_PAGE = 50
_UNDO_DEPTH = 200  # of the actions before this sitting
Id = Annotated[int, Field(ge=0, lt=2**63)]


class _Sitting(Settings):
    """Whom the page takes itself to work for. Another tab may have signed in as someone else."""

    study: str
    name: str

    def require(self, call: Call) -> None:
        if self.study != call.database.id:
            raise RefusedError(409, "the server now has another study")
        if self.name != call.reviewer.name:
            raise RefusedError(409, "this browser is now signed in as someone else")


class _Work(_Sitting):
    count: int = Field(ge=0, le=32)
    holding: list[Id] = Field(default=[], max_length=1000)
    passed: list[Id] = Field(default=[], max_length=10_000)


class _Votes(_Sitting):
    votes: list[Any] = Field(max_length=100)  # checked one by one, so that none holds up the rest


class _Older(Settings):
    before: Id | None = None


class ImageAsked(Settings):
    image: Id


class _Images(Settings):
    images: list[Id] = Field(min_length=1, max_length=10_000)


def _described(item: Item) -> Reply:
    return {"id": item.id, "image": item.image_id, "box": item.share_box}


def _items(call: Call) -> Reply:
    asked = call.asked(_Work)
    asked.require(call)
    if call.reviewer.guidelines != current_guidelines(call.database).version:
        raise RefusedError(428, "the guidelines have to be accepted first")
    handout = hand_out(
        call.database, call.reviewer, count=asked.count, holding=asked.holding, passed=asked.passed
    )
    items = [_described(item) for item in handout.items]
    return {"items": items, "lost": handout.lost, "seen": handout.seen, "idle": handout.idle}


def _votes(call: Call) -> Reply:
    asked, votes = call.asked(_Votes), {}
    asked.require(call)
    outcomes: list[str] = []
    for number, sent in enumerate(asked.votes):
        try:
            votes[number] = Vote.checked(sent, "vote")
            outcomes.append(Outcome.STORED)
        except InputError as error:
            outcomes.append(str(error))
    stored = cast_votes(call.database, call.reviewer, list(votes.values()))
    for number, outcome in zip(votes, stored, strict=True):
        outcomes[number] = outcome
    return {"outcomes": outcomes}


def _progress(call: Call) -> Reply:
    return progress(call.database, call.reviewer)._asdict()


def _history(call: Call) -> Reply:
    before = call.asked(_Older).before
    answered = history(call.database, call.reviewer, limit=_HISTORY_PAGE, before=before)
    return {"history": [{**asdict(each), "item": _described(each.item)} for each in answered]}


def _actions(call: Call) -> Reply:
    actions = latest_actions(call.database, call.reviewer, limit=_UNDO_DEPTH)
    return {"actions": [{**asdict(each), "item": _described(each.item)} for each in actions]}


def _seen(call: Call) -> Reply:
    record_captions_seen(call.database, call.reviewer, call.asked(_Images).images)
    return {}


def _picture(call: Call) -> Response:
    """By id, so that no folder has to be opened to the browser."""
    image = call.study.dataset.images.get(call.request.path_params["image_id"])
    if image is None or not image.file(retries=False).is_file():
        raise RefusedError(404, "its file is missing")
    # Whatever its name says, a browser must never run it as a page.
    return FileResponse(image.path, media_type="image/jpeg", headers={"Cache-Control": "private"})


def _revealed_image(call: Call) -> CocoImage:
    image_id = call.asked(ImageAsked).image
    if not has_answered(call.database, call.reviewer, image_id):
        raise RefusedError(403, "captions are shown only after your vote")
    if image_id not in call.study.dataset.images:
        raise InputError(f"the loaded COCO folder has no image {image_id}")
    record_captions_seen(call.database, call.reviewer, [image_id])
    return call.study.dataset.images[image_id]


def captions_reply(heading: str, captions: Sequence[str]) -> Reply:
    marked = [mark(text, Lexicon.read()) for text in captions]
    return {"html": render("revealed", heading=heading, captions=marked)}


def _reveal(call: Call) -> Reply:
    return captions_reply("The data set’s captions", _revealed_image(call).captions)


def _reveal_models(call: Call) -> Reply:
    coco = _revealed_image(call)
    boxes = [person.share_box for person in coco.people]
    return models_reply(call.site.shelf, Picture.of_coco(coco), boxes)


def models_reply(shelf: ModelShelf, picture: Picture, share_boxes: Sequence[Box]) -> Reply:
    try:
        image = picture.open()
        boxes = [box.scaled(*image.size) for box in share_boxes]
        result = shelf.caption(shelf.default, image, boxes=boxes, at_least=0)
    except GnbiasError as error:
        return {"html": render("revealed_models", problem=str(error), captions={})}
    captions = {
        "Gendered CNN": mark(result.baseline, Lexicon.read(), against=result.final),
        "Neutral + classifier": mark(result.final, Lexicon.read(), against=result.baseline),
    }
    return {"html": render("revealed_models", problem=None, captions=captions)}


def _send(call: Call) -> Reply:
    sent = send_to_review(call.database, call.asked(_Images).images, call.reviewer)
    return {"message": _where_they_went(sent)}


def _where_they_went(sent: Sent) -> str:
    queued = sent.added + sent.already_queued
    if queued + sent.complete == 1:
        if sent.complete:
            return "Not queued: this person already has all their votes, or a ruling."
        start = "Sent. It comes first" if sent.added else "Already queued. It now comes first"
        why = " for other reviewers. You have seen its captions, so you are not asked."
        return start + (why if sent.for_others else ".")
    parts = {
        "Sent to the front of the queue": sent.added,
        "Already queued, and now at the front": sent.already_queued,
        "Of those, only for other reviewers, since you have seen or answered them": sent.for_others,
        "Not queued, since they have all their votes": sent.complete,
    }
    return " ".join(f"{text}: {count:,}." for text, count in parts.items() if count)


ENDPOINTS = [
    Endpoint("items", Access.REVIEWER, _items),
    Endpoint("votes", Access.REVIEWER, _votes),
    Endpoint("progress", Access.REVIEWER, _progress),
    Endpoint("history", Access.REVIEWER, _history),
    Endpoint("actions", Access.REVIEWER, _actions),
    Endpoint("seen", Access.REVIEWER, _seen),
    Endpoint("pictures/{image_id:int}", Access.REVIEWER, _picture, "GET"),
    Endpoint("reveal", Access.REVIEWER, _reveal),
    Endpoint("reveal-models", Access.REVIEWER, _reveal_models),
    Endpoint("send", Access.REVIEWER, _send),
]
