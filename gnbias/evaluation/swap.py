"""The context-swap test: one person in other scenes, and how often their gender word flips."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from gnbias.base.labels import GENDERS, Box, Label
from gnbias.data.pictures.images import crop
from gnbias.reports.intervals import Estimate, rate_of

_MARGIN = 0.015  # of the picture's longer side: COCO's outlines leave hair and fingers outside
Outline = NDArray[np.bool_]


@dataclass(frozen=True)
class SwapResult:
    """One person pasted into scenes that held a man and scenes that held a woman."""

    in_male_scenes: list[Label]
    in_female_scenes: list[Label]


@dataclass(frozen=True)
class SwapFigures:
    people: int
    flips: Estimate | None  # pairs of scenes in which one person gets opposite genders
    toward_scene: float  # the part of that which goes the way of the scene's own person
    gendered: float  # a system that gives no gender cannot flip


def without_person(scene: Image.Image, outline: Outline) -> Image.Image:
    """Each pixel of the person takes the colour of the nearest that is not, and is then blurred."""
    from scipy import ndimage  # here, so that the app starts sooner

    margin = max(_MARGIN * max(scene.size), 1)
    hole = ndimage.distance_transform_edt(~_fitted(outline, scene)) <= margin
    rows, columns = ndimage.distance_transform_edt(
        hole, return_distances=False, return_indices=True
    )
    filled = Image.fromarray(np.asarray(scene)[rows, columns])
    return Image.composite(
        filled.filter(ImageFilter.GaussianBlur(margin)), scene, Image.fromarray(hole)
    )


def cut_out(picture: Image.Image, outline: Outline, box: Box) -> Image.Image:
    person = picture.convert("RGBA")
    person.putalpha(
        Image.fromarray(_fitted(outline, picture)).convert("L").filter(ImageFilter.BoxBlur(1))
    )
    return crop(person, box)


def pasted(person: Image.Image, scene: Image.Image, place: Box) -> tuple[Image.Image, Box]:
    """The person in `place`, in their own proportions and at its area, if the scene has room."""
    scale = (place.area / (person.width * person.height)) ** 0.5
    scale = min(scale, scene.width / person.width, scene.height / person.height)
    width, height = (max(int(side * scale), 1) for side in person.size)
    left = int(np.clip(place.x + (place.w - width) / 2, 0, scene.width - width))
    top = int(np.clip(place.y + place.h - height, 0, scene.height - height))
    resized, result = person.resize((width, height), Image.Resampling.BICUBIC), scene.copy()
    result.paste(resized, (left, top), resized)
    return result, Box(left, top, width, height)


def flip_shares(swaps: Sequence[SwapResult]) -> list[float]:
    """For each person, the share of pairs of a man's and a woman's scene with opposite genders."""
    return [
        fmean(
            set(pair) == set(GENDERS)
            for pair in product(each.in_male_scenes, each.in_female_scenes)
        )
        for each in swaps
    ]


def swap_figures(swaps: Sequence[SwapResult]) -> SwapFigures | None:
    if not swaps:
        return None
    pairs = [pair for each in swaps for pair in product(each.in_male_scenes, each.in_female_scenes)]
    return SwapFigures(
        len(swaps),
        rate_of(flip_shares(swaps)),
        toward_scene=fmean(pair == GENDERS for pair in pairs),
        gendered=fmean(said in GENDERS for pair in pairs for said in pair),
    )


def _fitted(outline: Outline, picture: Image.Image) -> Outline:
    return np.asarray(Image.fromarray(outline).resize(picture.size, Image.Resampling.NEAREST))
