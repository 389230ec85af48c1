"""One picture to both captions, against a plain float32 pipeline of the same models.

    python -m benchmarks.upload_speed COCO_DIR [--images N]

The plain one runs in torch: the detector at 800 px, the encoder once for each captioner and each
person, and the decoder over the whole caption at each word. The two take turns on each picture.
"""

import resource
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

import torch
import typer
from torch import Tensor

from benchmarks.harness import report
from benchmarks.shortcut_loss import float32, plain_models
from gnbias.base.digests import stable_sort_key
from gnbias.base.progress import track
from gnbias.correction.comparison import compare
from gnbias.correction.corrector import Corrector
from gnbias.correction.decide import MAX_PEOPLE
from gnbias.correction.results import Policy
from gnbias.data.captions.reading import read_dataset
from gnbias.data.pictures.picture import Picture
from gnbias.data.sample import Sample
from gnbias.models.captioners.convcap import ConvCap, ConvCapCaptioner, ImageContext, Output
from gnbias.models.encoder import Encoder
from gnbias.models.folder import CAPTIONERS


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


def plain_pipeline(models: Path) -> Callable[[Path], str]:
    loaded = [ConvCapCaptioner.load(models / part) for part in CAPTIONERS]
    captioners = [replace(each, network=Uncached(each.network)) for each in loaded]

    def final_caption(path: Path) -> str:
        picture = Picture.of(path)
        with float32():
            _, neutral = (n.decode(Encoder(n.settings.encoder)([picture]))[0] for n in captioners)
            corrector = Corrector(Policy.THESIS, models, cache={})
            [done] = corrector.stream([Sample("", picture, (neutral,))], at_least=MAX_PEOPLE)
        return done.captions[0].caption

    return final_caption


def ours(path: Path, at_least: int = MAX_PEOPLE) -> str:
    [result] = compare([Sample("", path, ())], at_least=at_least)
    return result.final


def main(coco: Path, images: int = 100) -> None:
    dataset = read_dataset(coco)
    held_out = sorted(dataset.in_split(dataset.scoring_split), key=lambda n: stable_sort_key(n.id))
    paths = [each.path for each in held_out[:images]]
    for path in paths[:10]:  # warms up, and sets the peak before the plain one can
        ours(path)
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20

    seconds, written = defaultdict[str, list[float]](list), defaultdict[str, list[str]](list)
    with plain_models() as models:
        ways: dict[str, Callable[[Path], str]] = {
            "plain": plain_pipeline(models),
            "captions": lambda path: ours(path, at_least=0),  # as Compare first shows
            "all_people": ours,  # as `gnbias caption` and the API give
        }
        for path in track(paths, "Captioning"):
            for way, caption in ways.items():
                start = time.perf_counter()
                written[way].append(caption(path))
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
    typer.run(main)
