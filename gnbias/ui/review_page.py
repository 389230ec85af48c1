"""The Review page. It runs in the browser (static/review.js), and calls the functions here.

A Gradio button would drop quick key presses, or put them on the next picture.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from pydantic import Field
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from gnbias.base.errors import InputError
from gnbias.base.labels import Label
from gnbias.base.settings import Settings
from gnbias.review.queue import Item, latest_votes, next_items, progress
from gnbias.review.votes import MAX_NAME_LENGTH, Vote, cast_votes, reviewer_name
from gnbias.ui.comparison_view import LABEL_NAMES
from gnbias.ui.rendering import html_block, render, script
from gnbias.ui.study import Study

_ITEMS_A_REQUEST = 12
_VOTES_TO_UNDO = 100
_PICTURE_URL = "pictures/{}"
Reply = dict[str, Any]


class _Request(Settings):
    reviewer: str


class _ItemsRequest(_Request):
    exclude: list[int] = Field(max_length=20_000)


class _VoteRequest(_Request):
    study: str
    token: str = Field(min_length=8, max_length=64, pattern=r"^[\w-]+$")
    item: int = Field(ge=1, lt=2**63)
    label: Label | None


def add_review_page(study: Study | None) -> None:
    if study is None:
        html_block(render("review_without_coco"))
        return
    html_block(
        # In the template and not the value, so that Gradio never draws it again.
        html_template=render(
            "review", names=LABEL_NAMES, max_name_length=MAX_NAME_LENGTH, study=study.database.id
        ),
        js=script("outbox", "stage", "review"),
        server_functions=_server_functions(study),
        elem_id="review",
    )


def picture_route(study: Study) -> Route:
    """Serves the data set's pictures by id, so that no folder has to be opened to the browser."""

    def picture(request: Request) -> Response:
        image = study.dataset.images.get(request.path_params["image_id"])
        if image is None or not image.path.is_file():
            return Response(status_code=404)
        # Whatever its name says, a browser must never run it as a page.
        return FileResponse(image.path, media_type="image/jpeg")

    return Route("/" + _PICTURE_URL.format("{image_id:int}"), picture)


def _refusing(function: Callable[[Any], Reply]) -> Callable[[Any], Reply]:
    """Tell the page what will never be accepted. Any other failure it tries again."""

    @wraps(function)
    def reply(data: Any) -> Reply:
        try:
            return function(data)
        except InputError as error:
            return {"refused": str(error)}

    return reply


def _server_functions(study: Study) -> list[Callable[..., Any]]:
    database = study.database

    def described(item: Item) -> Reply:
        url = _PICTURE_URL.format(item.image_id)
        return {"id": item.id, "image": item.image_id, "url": url, "box": item.share_box}

    def counts(reviewer: str) -> Reply:
        done, total = progress(database, reviewer)
        return {"done": done, "total": total}

    @_refusing
    def start(data: Any) -> Reply:
        name = reviewer_name(_Request.checked(data, "request").reviewer)
        votes = latest_votes(database, name, limit=_VOTES_TO_UNDO)
        history = [{"item": described(item), "label": label} for item, label in reversed(votes)]
        return {"reviewer": name, "history": history, **counts(name)}

    @_refusing
    def items(data: Any) -> Reply:
        asked = _ItemsRequest.checked(data, "request")
        found = next_items(database, asked.reviewer, limit=_ITEMS_A_REQUEST, exclude=asked.exclude)
        return {"items": [described(item) for item in found]}

    @_refusing
    def save(data: Any) -> Reply:
        vote = _VoteRequest.checked(data, "vote")
        if vote.study != database.id:
            return {"other_study": True}
        cast_votes(database, vote.reviewer, [Vote(vote.token, vote.item, vote.label)])
        return {"saved": vote.token, **counts(vote.reviewer)}

    return [start, items, save]
