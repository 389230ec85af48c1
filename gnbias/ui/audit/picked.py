"""One page of the images behind a row of the audit, as HTML."""

from collections.abc import Collection, Sequence
from uuid import uuid4

from gnbias.audit.picking import CAPTIONS_AN_IMAGE, Picked
from gnbias.base.errors import InputError
from gnbias.base.plurals import counted
from gnbias.data.dataset import Dataset, DatasetImage
from gnbias.data.ids import ImageId
from gnbias.ui.marking import mark
from gnbias.ui.pictures import Page, pictures_of
from gnbias.ui.rendering import render
from gnbias.ui.viewer import Viewer
from gnbias.words.lexicon import Lexicon

_MOST_SENT = 1000


def picked_html(
    picked: Picked,
    key: str,
    number: int,
    viewer: Viewer,
    *,
    anyway: Collection[int] = (),
) -> str:
    """`anyway` are places on the page, which are shown though they await the viewer's vote."""
    image_ids, dataset = picked.image_ids, viewer.dataset
    listed = (
        f", of which the first {len(image_ids):,} are here" if len(image_ids) < picked.total else ""
    )
    page = Page.of(image_ids, number)
    loaded = {n: image for n in image_ids if (image := in_dataset(n, picked.captions[n], dataset))}
    unseen = viewer.awaited()
    awaited = {each for each, image in loaded.items() if image.id in unseen}
    withheld = [n for n, each in enumerate(page.entries) if each in awaited and n not in anyway]
    # Not even the picture of those: the row that it is in tells what its captions say.
    shown = [each for n, each in enumerate(page.entries) if n not in withheld]
    pictured = [loaded[each] for each in shown if each in loaded]
    pictures = pictures_of(pictured)
    images = [
        {
            "id": each,
            "thumbnail": pictures[loaded[each].id].thumbnail if each in loaded else None,
            "send": [[loaded[each].id, None]] if each in loaded and loaded[each].people else None,
            "captions": [
                mark(text, Lexicon.read()) for text in picked.captions[each][:CAPTIONS_AN_IMAGE]
            ],
        }
        if each in shown
        else None
        for each in page.entries
    ]
    return dialog_html(
        f"{picked.title}: {counted(picked.total, 'image')}{listed}",
        key=key,
        images=images,
        page=page.number,
        pages=page.pages,
        withheld=withheld,
        sendable=[[image.id, None] for image in loaded.values() if image.people][:_MOST_SENT],
    ) + viewer.sees_captions_of([image.id for image in pictured])


def dialog_html(title: str, **content: object) -> str:
    # Gradio would not draw the same HTML twice, and so not open the dialog again.
    empty = {"images": [], "pages": 0, "withheld": [], "sendable": []}
    return render("audit/picked", title=title, nonce=uuid4().hex, **(empty | content))


def in_dataset(
    image_id: ImageId, texts: Sequence[str], dataset: Dataset | None
) -> DatasetImage | None:
    """An uploaded file may give the same ids to other pictures, so a caption has to match too."""
    try:
        image = dataset.images.get(dataset.index.find(image_id) or "") if dataset else None
    except InputError:  # a name that could be several
        return None
    captions = (" ".join(text.split()) for text in texts)
    return image if image and any(text in image.captions for text in captions) else None
