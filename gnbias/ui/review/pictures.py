"""Pictures for reviewers: the pixels alone, since a file's name or metadata may tell a gender."""

import logging

from fastapi import HTTPException, Response
from PIL import Image

from gnbias.base.errors import InputError
from gnbias.data.dataset import DatasetImage
from gnbias.data.pictures.fetching import DownloadError, UnreachableError
from gnbias.data.pictures.images import as_jpeg, crop, data_url, open_image
from gnbias.review.items import Item, people_in
from gnbias.ui.state import Study

log = logging.getLogger(__name__)

_LONGEST_SIDE = 2400
_CROP_SIDE = 320


def numbered_image(study: Study, number: int) -> DatasetImage:
    people = people_in(study.database, [number])[number]
    if not people or people[0].image_id not in study.dataset.images:
        raise HTTPException(404, "the loaded data set does not have it")
    return study.dataset.images[people[0].image_id]


def open_unnamed(image: DatasetImage) -> Image.Image:
    """Only the server's log says which file fails."""
    try:
        return open_image(image.file(retries=False))
    except InputError as error:
        log.warning("A picture cannot be shown: %s", error)
        if isinstance(error, UnreachableError):
            raise UnreachableError("it cannot be reached") from None
        is_missing = isinstance(error, DownloadError) or not image.path.is_file()
        raise InputError(f"its file is {'missing' if is_missing else 'unreadable'}") from None


def picture_response(picture: Image.Image) -> Response:
    headers = {"Cache-Control": "private, max-age=600"}
    return Response(as_jpeg(picture, _LONGEST_SIDE), media_type="image/jpeg", headers=headers)


def crop_url(study: Study, item: Item) -> str | None:
    """For the Study page's lists. None where the picture cannot be read."""
    try:
        picture = open_unnamed(study.dataset.images[item.image_id])
    except (KeyError, InputError):
        return None
    return data_url(crop(picture, item.share_box.scaled(*picture.size)), _CROP_SIDE)
