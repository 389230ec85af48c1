"""The small pictures of people in the Study page's lists."""

from collections.abc import Iterable

from gnbias.base.errors import InputError
from gnbias.data.pictures.images import crop, data_url, open_image
from gnbias.review.items import Item
from gnbias.ui.state import Study

_SIDE = 320


def crop_urls(study: Study, items: Iterable[Item]) -> dict[int, str | None]:
    """By item. None where the picture cannot be read."""
    return {item.id: _crop_url(study, item) for item in items}


def _crop_url(study: Study, item: Item) -> str | None:
    try:
        image = open_image(study.dataset.images[item.image_id].file(retries=False))
    except (KeyError, InputError):
        return None
    return data_url(crop(image, item.share_box.scaled(*image.size)), _SIDE)
