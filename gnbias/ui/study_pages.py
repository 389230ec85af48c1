"""The Review and Study pages. They run in the browser, and call the study's routes.

A Gradio button would drop quick key presses, or put them on the next picture.
"""

from starlette.routing import Route

from gnbias.review.reviewers import MAX_NAME_LENGTH
from gnbias.review.votes import MAX_NOTE_LENGTH
from gnbias.ui import lead_api, practice, review_api, session_api
from gnbias.ui.rendering import html_block, render, script
from gnbias.ui.site import Site


def routes(site: Site) -> list[Route]:
    """The prefixes are also in the scripts."""
    endpoints = {
        "/study-api": [*session_api.ENDPOINTS, *review_api.ENDPOINTS, *lead_api.ENDPOINTS],
        "/practice-api": practice.ENDPOINTS,
    }
    return [each.route(site, prefix) for prefix, group in endpoints.items() for each in group]


def add_review_page() -> None:
    _add_page("review", "practice", "outbox", "pictures", "stage", "supply", "desk", "review")


def add_study_page() -> None:
    _add_page("study", "study")


def _add_page(template: str, *scripts: str) -> None:
    html_block(
        # In the template and not the value, so that Gradio never draws it again.
        html_template=render(
            template, max_name_length=MAX_NAME_LENGTH, max_note_length=MAX_NOTE_LENGTH
        ),
        js=script("api", "seen", "drafts", "session", *scripts),
        elem_id=template,
    )
