"""One page of the images behind a row of the audit, as HTML."""

from uuid import uuid4

from gnbias.audit.picking import CAPTIONS_AN_IMAGE, Picked
from gnbias.base.image_ids import ImageId
from gnbias.coco.dataset import CocoImage, Dataset
from gnbias.ui.marking import mark
from gnbias.ui.pictures import pictures_of
from gnbias.ui.rendering import render
from gnbias.ui.study import Viewer
from gnbias.words.lexicon import Lexicon

_IMAGES_A_PAGE = 12
_MOST_SENT = 1000


def picked_html(
    picked: Picked, key: str, page: int, dataset: Dataset | None, viewer: Viewer | None
) -> str:
    image_ids = picked.image_ids
    listed = f", of which the first {len(image_ids):,} are here" * (len(image_ids) < picked.total)
    hidden = viewer.hidden() if viewer else set()
    allowed = [each for each in image_ids if each not in hidden]
    pages = -(-len(allowed) // _IMAGES_A_PAGE)
    page %= max(pages, 1)
    shown = allowed[page * _IMAGES_A_PAGE : (page + 1) * _IMAGES_A_PAGE]
    coco = {each: image for each in allowed if (image := _in_dataset(picked, each, dataset))}
    pictured = [coco[each] for each in shown if each in coco]
    if viewer:
        viewer.sees_captions_of([image.id for image in pictured])
    pictures = dict(
        zip((each for each in shown if each in coco), pictures_of(pictured), strict=True)
    )
    images = [
        {
            "id": each,
            "thumbnail": pictures[each].thumbnail if each in coco else None,
            "can_send": each in coco and bool(coco[each].people),
            "captions": [
                mark(text, Lexicon.read()) for text in picked.captions[each][:CAPTIONS_AN_IMAGE]
            ],
        }
        for each in shown
    ]
    return dialog_html(
        f"{picked.title}: {picked.total:,} images{listed}",
        key=key,
        images=images,
        page=page,
        pages=pages,
        withheld=len(image_ids) - len(allowed),
        sendable=[image.id for image in coco.values() if image.people][:_MOST_SENT],
    )


def dialog_html(title: str, **content: object) -> str:
    # Gradio would not draw the same HTML twice, and so not open the dialog again.
    empty = {"images": [], "pages": 0, "withheld": 0, "sendable": []}
    return render("picked", title=title, nonce=uuid4().hex, **(empty | content))


def _in_dataset(picked: Picked, image_id: ImageId, dataset: Dataset | None) -> CocoImage | None:
    """An uploaded file may give the same ids to other pictures, so a caption has to match too."""
    image = dataset.images.get(image_id) if dataset and isinstance(image_id, int) else None
    captions = (" ".join(text.split()) for text in picked.captions[image_id])
    return image if image and any(text in image.captions for text in captions) else None
