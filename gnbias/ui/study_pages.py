"""The Review and Study pages. They run in the browser, and call the study's routes.

A Gradio button would drop quick key presses, or put them on the next picture.
"""

from starlette.routing import Route

from gnbias.review.reviewers import MAX_NAME_LENGTH
from gnbias.review.votes import MAX_NOTE_LENGTH
from gnbias.ui import lead_api, review_api, session_api
from gnbias.ui.rendering import html_block, render, script
from gnbias.ui.shelf import ModelShelf
from gnbias.ui.study import Study

_PREFIX = "/study-api"  # also in static/api.js
_REVIEW_SCRIPTS = ("outbox", "stage", "supply", "desk", "review")


def study_routes(study: Study, shelf: ModelShelf) -> list[Route]:
    endpoints = [*session_api.ENDPOINTS, *review_api.endpoints(shelf), *lead_api.ENDPOINTS]
    return [endpoint.route(study, _PREFIX) for endpoint in endpoints]


def add_review_page(study: Study | None) -> None:
    _add_page(study, "review", *_REVIEW_SCRIPTS)


def add_study_page(study: Study | None) -> None:
    _add_page(study, "study", "study")


def _add_page(study: Study | None, template: str, *scripts: str) -> None:
    if study is None:
        html_block(render("review_without_coco"))
        return
    html_block(
        # In the template and not the value, so that Gradio never draws it again.
        html_template=render(
            template, max_name_length=MAX_NAME_LENGTH, max_note_length=MAX_NOTE_LENGTH
        ),
        js=script("api", "session", *scripts),
        elem_id=template,
    )
