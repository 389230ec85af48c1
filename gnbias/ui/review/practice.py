"""A practice set for visitors. Its votes stay in the browser: no route takes them."""

from fastapi import APIRouter

from gnbias.review.plan import default_guidelines
from gnbias.ui.api import Reply, State
from gnbias.ui.review.api import Reveal, captions_reply, example, models_reply
from gnbias.ui.review.exercises import exercise, exercise_items

router = APIRouter()
router.add_api_route("/pictures/{number}", example)


@router.post("/set")
def practice_set() -> Reply:
    return {"items": exercise_items(), "guidelines": default_guidelines()}


@router.post("/reveal")
def reveal(body: Reveal) -> Reply:
    shown = exercise(body.image)
    return captions_reply(f"Model-written captions. Photo: {shown.picture.credit}", shown.captions)


@router.post("/reveal-models")
def reveal_models(state: State, body: Reveal) -> Reply:
    shown = exercise(body.image)
    return models_reply(state.models, shown.picture.open, [shown.share_box])
