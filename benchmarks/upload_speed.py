"""One picture to both captions, against a plain float32 pipeline of the same models.

    python -m benchmarks.upload_speed COCO_DIR [--images N]

The plain one runs in torch: the detector at 800 px, the encoder once for each captioner and each
person, and the decoder over the whole caption at each word. The two take turns on each picture.
"""

import argparse
import resource
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

import torch
from PIL import Image
from torch import Tensor

from benchmarks.harness import report
from benchmarks.shortcut_loss import float32, plain_corrector
from gnbias.base.digests import stable_sort_key
from gnbias.base.progress import track
from gnbias.correction.decide import MAX_PEOPLE
from gnbias.correction.pipeline import Pipeline
from gnbias.correction.results import Policy
from gnbias.data.captions.reading import read_dataset
from gnbias.data.pictures.images import open_image
from gnbias.models.captioners.convcap import ConvCap, ConvCapCaptioner, ImageContext, Output
from gnbias.models.folder import CAPTIONERS, ModelFolder


class Uncached(ConvCap):
    """Keeps only the tokens so far, and reads all of them again at each step."""

    def __init__(self, network: ConvCap) -> None:
        super().__init__()
        self.network, self.settings = network, network.settings

    def project(self, features: Tensor) -> ImageContext:
        return self.network.project(features)

    def empty_past(self, context: ImageContext) -> list[Tensor]:
        return [
            torch.empty(len(context.summary), 0, dtype=torch.long, device=context.summary.device)
        ]

    def read(
        self, tokens: Tensor, context: ImageContext, past: list[Tensor], position: int = 0
    ) -> Output:
        so_far = torch.cat([past[0], tokens], dim=1)
        states = self.network.read(so_far, context, self.network.empty_past(context)).states
        return Output(states[:, position:], [so_far])

    def logits(self, states: Tensor) -> Tensor:
        return self.network.logits(states)


def plain_pipeline(folder: ModelFolder) -> Callable[[Image.Image], str]:
    loaded = [ConvCapCaptioner.load(folder.path / part) for part in CAPTIONERS]
    captioners = [replace(each, network=Uncached(each.network)) for each in loaded]
    corrector = plain_corrector(folder)

    def final_caption(image: Image.Image) -> str:
        with float32():
            _, neutral = (each([image])[0] for each in captioners)
            scene = corrector.scene(image)
            return corrector.correct(neutral, scene, Policy.THESIS, at_least=MAX_PEOPLE).caption

    return final_caption


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path)
    parser.add_argument("--images", type=int, default=100)
    options = parser.parse_args()
    dataset, ours = read_dataset(options.coco), Pipeline(ModelFolder())
    images = sorted(
        dataset.in_split(dataset.scoring_split), key=lambda each: stable_sort_key(each.id)
    )
    images = images[: options.images]
    for image in images[:10]:  # warms up, and sets the peak before the plain one can
        ours(open_image(image.path))
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20

    ways: dict[str, Callable[[Image.Image], str]] = {
        "plain": plain_pipeline(ours.folder),
        "captions": lambda image: ours(image, at_least=0).final,  # as Compare first shows
        "all_people": lambda image: ours(image).final,  # as `gnbias caption` and the API give
    }
    seconds: dict[str, list[float]] = {way: [] for way in ways}
    written: dict[str, list[str]] = {way: [] for way in ways}
    for image in track(images, "Captioning"):
        for way, caption in ways.items():
            start = time.perf_counter()
            written[way].append(caption(open_image(image.path)))
            seconds[way].append(time.perf_counter() - start)

    mean = {way: fmean(each) for way, each in seconds.items()}
    report(
        {
            "threads": torch.get_num_threads(),
            "mean_seconds": mean,
            "median_seconds": {way: median(each) for way, each in seconds.items()},
            "times_faster_to_captions": mean["plain"] / mean["captions"],
            "times_faster_to_all_people": mean["plain"] / mean["all_people"],
            "same_captions": fmean(map(str.__eq__, written["plain"], written["captions"])),
            "peak_gb": peak_gb,
            "peak_gb_with_plain": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        }
    )


if __name__ == "__main__":
    main()
