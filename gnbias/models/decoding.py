"""Batched beam search. Each step computes one word, from what the layers kept of earlier ones."""

import torch
from torch import Tensor

from gnbias.models.convcap import ConvCap, Scene
from gnbias.models.vocabulary import END, PAD, START, UNKNOWN

_NEVER = float("-inf")


@torch.no_grad()
def beam_search(model: ConvCap, features: Tensor) -> list[list[int]]:
    """The best tokens for each of B pictures, with N beams each."""
    settings, pictures, device = model.settings, len(features), features.device
    beams = settings.beams
    scene = Scene(*(part.repeat_interleave(beams, dim=0) for part in model.look(features)))
    past = model.empty_past(scene)
    tokens = torch.full((pictures * beams, 1), START, device=device)  # (B·N, T)
    scores = torch.full((pictures, beams), _NEVER, device=device)
    scores[:, 0] = 0  # the beams start out equal, so only one may grow
    first_rows = torch.arange(pictures, device=device)[:, None] * beams
    finished = torch.zeros(pictures * beams, dtype=torch.bool, device=device)

    for position in range(settings.max_words + 1):
        states, past = model.read(tokens[:, -1:], scene, past, position)
        following = model.logits(states[:, 0]).float().log_softmax(-1)  # (B·N, V)
        _forbid(following, tokens, finished, must_end=position == settings.max_words)
        scores, best = (scores.view(-1, 1) + following).view(pictures, -1).topk(beams)
        rows = (first_rows + best // following.shape[1]).flatten()
        chosen = (best % following.shape[1]).flatten()
        tokens = torch.cat([tokens[rows], chosen[:, None]], dim=1)
        past = [kept[rows] for kept in past]
        finished = finished[rows] | (chosen == END)
        if finished.all():
            break

    lengths = (tokens[:, 1:] != PAD).sum(1).view(pictures, beams).clamp(min=1)
    winners = (scores / lengths**settings.length_penalty).argmax(1)
    return tokens[first_rows[:, 0] + winners].tolist()


def _forbid(following: Tensor, tokens: Tensor, finished: Tensor, *, must_end: bool) -> None:
    following[:, [PAD, START, UNKNOWN]] = _NEVER
    if tokens.shape[1] == 1:
        following[:, END] = _NEVER
    if must_end:
        following[:, END + 1 :] = _NEVER
    # No three words twice: a convolution sees only so far back, and loops ("and a tie and a tie").
    if tokens.shape[1] > 3:
        repeats = (tokens[:, :-2] == tokens[:, -2:-1]) & (tokens[:, 1:-1] == tokens[:, -1:])
        following.scatter_(1, tokens[:, 2:].where(repeats, PAD), _NEVER)
    following[finished] = _NEVER
    following[finished, PAD] = 0
