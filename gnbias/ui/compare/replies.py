"""The replies that show a picture on Compare, from saved outputs or from the models."""

from collections.abc import Iterator
from functools import cache, partial

from PIL import Image

from gnbias.correction.comparison import Comparison
from gnbias.correction.results import Policy
from gnbias.hosting.space import on_zero_gpu
from gnbias.models.cache import MemoryCache
from gnbias.ui.api import Reply
from gnbias.ui.compare.comparison import comparison_slots, human_captions
from gnbias.ui.compare.request import Choices, Selection
from gnbias.ui.model_registry import ModelRegistry
from gnbias.ui.rendering import render
from gnbias.words.text import require_caption_length


class Replies:
    """To one request. See result.js for what the page does with them."""

    def __init__(self, found: Selection, models: ModelRegistry) -> None:
        self._found, self._models, self._choices = found, models, found.choices
        # Called only with the captions, so that a picture which gets none costs no vote.
        self._seen = cache(found.record_seen)

    def without_models(self) -> Reply | None:
        """None if the models have to run."""
        if self._found.is_withheld:
            return {"slots": {}, "status": render("compare/withheld"), "isWithheld": True}
        if self._found.output is None or self._choices != Choices(self._models.shipped, None):
            return None
        image = self._found.picture.open()
        return self._reply(image, self._found.output.comparison(*image.size), is_saved=True)

    def steps(self) -> Iterator[Reply]:
        """The captions as soon as they are known, and then with the people who are not in them."""
        if reply := self.without_models():
            yield reply
            return
        choices, picture = self._choices, self._found.picture
        require_caption_length(choices.caption, "Your caption")
        captioner = None if choices.caption else choices.captioner
        if self._models.is_cold(captioner):
            yield {"isBusy": True, "status": render("compare/loading")}
        image, share_boxes = picture.open(), None
        if picture.image and picture.image.has_boxes:
            share_boxes = tuple(person.share_box for person in picture.image.people)
        caption = partial(
            self._models.caption,
            choices.model,
            image,
            captioner=captioner,
            text=choices.caption,
            # This one links every referent, so any policy can then be shown with no model's work.
            policy=Policy.THESIS if captioner or choices.caption else None,
            share_boxes=share_boxes,
            cache=MemoryCache(),
        )
        if not on_zero_gpu():  # where each call waits for a GPU, and remembers nothing
            yield self._reply(image, caption(at_least=0), is_partial=True)
        yield self._reply(image, caption())

    def _reply(self, image: Image.Image, result: Comparison, **how: bool) -> Reply:
        choices, folder = self._choices, self._models.folder(self._choices.model)
        slots = comparison_slots(self._found, image, self._models, result, **how)
        meant = [each.box for each in result.referents if each.box]
        box = next(iter([*meant, *(each.box for each in result.people)]), None)
        return {
            "slots": {**slots, "human": human_captions(self._found, image, folder) + self._seen()},
            "isBusy": how.get("is_partial", False),
            "shown": {
                "model": choices.model,
                "captioner": choices.captioner or "",
                "threshold": folder.threshold(),
                "hasPolicy": result.policy is not None,
                "person": box and box.scaled(1 / image.width, 1 / image.height).clipped(1, 1),
            },
        }
