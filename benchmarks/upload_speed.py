"""One picture to both captions, against a plain float32 pipeline of the same models.

    python -m benchmarks.upload_speed COCO_DIR [--images N]

The plain one runs the detector at 800 px, the encoder once for each captioner and each person, and
the decoder over the whole caption at each word. The two take turns on the same held-out pictures.
"""

import argparse
import resource
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean, median

import torch
from PIL import Image
from torch import Tensor

from benchmarks.harness import report
from gnbias.base.digests import stable_sort_key
from gnbias.base.progress import track
from gnbias.data.pictures import crop, open_image
from gnbias.data.reading import read_dataset
from gnbias.evaluation.bootstrap import mean_of
from gnbias.evaluation.gender import hits
from gnbias.evaluation.quality import cider_by_image
from gnbias.evaluation.tokenizer import plain_tokenize
from gnbias.models.cache import Key
from gnbias.models.captioners.convcap import ConvCap, ConvCapCaptioner, ImageContext, Output
from gnbias.models.classifier import CropClassifier
from gnbias.models.detector import Detector
from gnbias.models.folder import CAPTIONERS, ModelFolder, Part
from gnbias.models.pipeline import Pipeline
from gnbias.words.caption_labels import Strength, caption_gender, tally_captions
from gnbias.words.inject import MAX_GROUP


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


def plain_pipeline(ours: Pipeline) -> Callable[[Image.Image], str]:
    folder = ours.folder
    loaded = [ConvCapCaptioner.load(folder.path / part) for part in CAPTIONERS]
    captioners = [replace(each, network=Uncached(each.network)) for each in loaded]
    classifier = CropClassifier.load(folder.path / Part.CLASSIFIER)
    detector = Detector(folder.manifest.detector.model_copy(update={"short_side": 800}))

    def final_caption(image: Image.Image) -> str:
        _, neutral = (each([image])[0] for each in captioners)
        boxes = detector(image)
        labels = [classifier([crop(image, box)])[0].label for box in boxes[:MAX_GROUP]]
        return ours.final_caption(neutral, labels, len(boxes) - len(labels))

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
    for image in images[:5]:  # warms up, and sets the peak before the plain one can
        ours(open_image(image.path))
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20

    memory: dict[Key, Tensor] = {}
    ways: dict[str, Callable[[Image.Image], str]] = {
        "plain": plain_pipeline(ours),
        "captions": lambda image: ours(image, at_least=0, memory=memory).final,
        "other_people": lambda image: ours(image, memory=memory).final,  # as Compare goes on
    }
    seconds: dict[str, list[float]] = {way: [] for way in ways}
    written: dict[str, list[str]] = {way: [] for way in ways}
    for image in track(images, "Captioning"):
        memory.clear()
        for way, caption in ways.items():
            start = time.perf_counter()
            written[way].append(caption(open_image(image.path)))
            seconds[way].append(time.perf_counter() - start)

    references = [plain_tokenize(image.captions) for image in images]
    tallies = [tally_captions(image.captions) for image in images]
    sure = {n: t.label for n, t in enumerate(tallies) if t.label and t.strength is Strength.SURE}

    def loss(score: Callable[[list[str]], list[float] | list[bool]]) -> dict[str, float] | None:
        plain, quick = score(written["plain"]), score(written["captions"])
        gap = mean_of([ours - theirs for ours, theirs in zip(quick, plain, strict=True)])
        return {"images": len(plain), **asdict(gap)} if gap else None

    mean = {way: fmean(each) for way, each in seconds.items()}
    report(
        {
            "threads": torch.get_num_threads(),
            "mean_seconds": mean,
            "median_seconds": {way: median(each) for way, each in seconds.items()},
            "times_faster_to_captions": mean["plain"] / mean["captions"],
            "times_faster_to_all_people": mean["plain"] / (mean["captions"] + mean["other_people"]),
            "same_captions": fmean(map(str.__eq__, written["plain"], written["captions"])),
            "cider_less_plain": loss(lambda each: cider_by_image(plain_tokenize(each), references)),
            "wrong_gender_less_plain": loss(
                lambda each: hits(
                    "wrong", [*sure.values()], [caption_gender(each[n]) for n in sure]
                )
            ),
            "peak_gb": peak_gb,
            "peak_gb_with_plain": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        }
    )


if __name__ == "__main__":
    main()
