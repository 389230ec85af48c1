"""Self-critical training (Rennie et al., 2017), with the other samples as the baseline (Luo, 2020).

The captioner draws several captions of an image, and moves towards those with the better CIDEr.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from gnbias.models.captioner import Captioner
from gnbias.models.decoding import sample, sampling_logits
from gnbias.models.vocabulary import END, PAD
from gnbias.training.features import Row, stack
from gnbias.training.loop import Task, shuffled_batches
from gnbias.training.recipe import SelfCritical
from gnbias.training.reward import CiderReward


def self_critical_task(
    captioner: Captioner, rows: Sequence[Row], tokens: list[list[list[str]]], recipe: SelfCritical
) -> Task:
    network, spelled, samples = captioner.network, captioner.vocabulary.tokens, recipe.samples
    # The end counts as a word. Otherwise CIDEr pays for captions that stop at "with a".
    references = [[[*caption, spelled[END]] for caption in each] for each in tokens]
    reward = CiderReward(references)

    def load(mine: Tensor, whole: Tensor) -> list[Tensor]:
        return [stack([rows[n] for n in mine.tolist()]), mine, torch.tensor(len(whole))]

    def advantages(drawn: Tensor, images: Tensor) -> Tensor:
        captions = [[spelled[n] for n in row[1:] if n != PAD] for row in drawn.tolist()]
        scores = torch.tensor(
            [
                reward(captions[row * samples : (row + 1) * samples], references[image])
                for row, image in enumerate(images.tolist())
            ]
        )  # (B, samples)
        others = (scores.sum(1, keepdim=True) - scores) / (samples - 1)
        return (scores - others).flatten().to(drawn.device)

    def loss(features: Tensor, images: Tensor, images_in_batch: Tensor) -> Tensor:
        network.eval()  # with dropout, the network that is scored would not be the one that drew
        each = torch.arange(len(features), device=features.device).repeat_interleave(samples)
        scene = network.look(features).rows(each)
        drawn = sample(network, scene, recipe.temperature)
        torch.clear_autocast_cache()  # its copies of the weights were made without gradients
        states = network.read(drawn[:, :-1], scene, network.empty_past(scene)).states
        is_word = drawn[:, 1:] != PAD
        surprise = F.cross_entropy(
            sampling_logits(network, states[is_word], recipe.temperature),
            drawn[:, 1:][is_word],
            reduction="none",
        )
        weights = advantages(drawn, images)[:, None].expand_as(is_word)[is_word]
        return (surprise * weights).sum() / (images_in_batch * samples)

    def batches() -> Sequence[Tensor]:
        chosen = torch.arange(len(rows))[: recipe.max_images]
        return shuffled_batches(chosen, recipe.schedule.batch_size)

    return Task(network, batches, load, loss)
