"""Compare's JSON routes: what needs no model, and so never waits in the models' queue."""

from collections.abc import Collection

from fastapi import APIRouter, Request

from gnbias.data.ids import ImageId
from gnbias.ui.compare.gallery import Gallery
from gnbias.ui.compare.replies import Replies, Reply
from gnbias.ui.compare.request import Asked, find
from gnbias.ui.compare.saved import Case
from gnbias.ui.rendering import render
from gnbias.ui.state import AppState, Viewer

COMPARE_PATH = "/study-api/compare"  # under the root that common/api.js calls
_FIRST_PICTURE_SECONDS = 1.5
_QUICK_SECONDS = 0.2  # enough to find that nothing is missing, or that there is no network
_FIRST_PHOTO = "Astronaut"


def compare_router(state: AppState, gallery: Gallery) -> APIRouter:
    router, models = APIRouter(), state.models

    def viewer_of(request: Request) -> Viewer | None:
        if (study := state.study) is None:
            return None
        return Viewer(study.database, study.authenticator.identify(request))

    def awaited(request: Request) -> Collection[ImageId]:
        return viewer.awaited() if (viewer := viewer_of(request)) else ()

    def first_example(request: Request) -> str | None:
        shown = (each for each, _ in gallery.shown(awaited(request)))
        return next((str(each.coco_id) for each in shown if each.case is Case.CORRECTED), None)

    @router.post("/saved")
    def saved_reply(asked: Asked, request: Request) -> Reply:
        """Empty if the models have to run."""
        if asked.source not in ("photo", "gallery"):
            return {}
        # Until the study is open, nobody can record that this was seen. So the page asks again.
        is_early = state.is_opening and asked.source == "gallery"
        replies = Replies(asked, find(asked, state, gallery), models, viewer_of(request))
        return {**reply, "isEarly": is_early} if (reply := replies.without_models()) else {}

    @router.post("/open")
    def opening(request: Request) -> Reply:
        if not first_example(request):
            gallery.fetch(wait_seconds=_FIRST_PICTURE_SECONDS)
        key = first_example(request)
        asked = Asked(source="gallery", key=key) if key else Asked(source="photo", key=_FIRST_PHOTO)
        reply = saved_reply(
            asked.model_copy(update={"model": models.shipped, "captioner": ""}), request
        )
        picture = {"source": asked.source, "key": asked.key}
        return {**reply, "picture": picture, "models": list(models.folders())}

    @router.post("/gallery")
    def tiles(request: Request) -> Reply:
        gallery.fetch(wait_seconds=_QUICK_SECONDS)
        is_early = state.is_opening or gallery.is_fetching
        shown = [
            (each, picture.with_thumbnail()) for each, picture in gallery.shown(awaited(request))
        ]
        return {
            "html": render("compare/gallery", shown=shown, is_early=is_early),
            "isEarly": is_early,
        }

    return router
