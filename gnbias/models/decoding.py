"""Beam search and sampling. Each step computes one word, from what the layers kept of the rest."""

import torch
from torch import Tensor

from gnbias.models.decoder import Decoder, Scene
from gnbias.models.vocabulary import END, PAD, START, UNKNOWN

_NEVER = float("-inf")


@torch.no_grad()
def beam_search(model: Decoder, features: Tensor, once_from: int | None = None) -> list[list[int]]:
    """The best tokens for each of B pictures, with N beams each.

    Tokens numbered `once_from` or higher, which are the rarer ones, occur once at most.
    """
    settings, pictures, device = model.settings, len(features), features.device
    beams = settings.beams
    scene = model.look(features).rows(
        torch.arange(pictures, device=device).repeat_interleave(beams)
    )
    past = model.empty_past(scene)
    tokens = torch.full((pictures * beams, 1), START, device=device)  # (B·N, T)
    scores = torch.full((pictures, beams), _NEVER, device=device)
    scores[:, 0] = 0  # the beams start out equal, so only one may grow
    first_rows = torch.arange(pictures, device=device)[:, None] * beams
    finished = torch.zeros(pictures * beams, dtype=torch.bool, device=device)

    for position in range(settings.max_words + 1):
        states, past, _ = model.read(tokens[:, -1:], scene, past, position)
        following = model.logits(states[:, 0]).float().log_softmax(-1)  # (B·N, V)
        if once_from is not None:
            following.scatter_(1, tokens.where(tokens >= once_from, PAD), _NEVER)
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


@torch.no_grad()
def sample(model: Decoder, scene: Scene, temperature: float) -> Tensor:
    """A caption drawn for each row (B, T), padded. One that runs out of room has no end token."""
    past, device = model.empty_past(scene), scene.summary.device
    tokens = torch.full((len(scene.summary), model.settings.max_words + 2), PAD, device=device)
    tokens[:, 0] = START
    going = torch.arange(len(tokens), device=device)
    for position in range(model.settings.max_words + 1):
        states, past, _ = model.read(tokens[going, position, None], scene, past, position)
        shares = sampling_logits(model, states[:, 0], temperature).softmax(-1).cumsum(-1)
        # Several times faster on a CPU than torch.multinomial, which draws a number for each word.
        drawn = (1 - torch.rand(len(going), 1, device=device)) * shares[:, -1:]
        chosen = torch.searchsorted(shares, drawn)[:, 0]
        tokens[going, position + 1] = chosen
        if not (goes_on := chosen != END).all():
            going, scene, past = going[goes_on], scene.rows(goes_on), [p[goes_on] for p in past]
        if not len(going):
            break
    return tokens[:, : position + 2]


def sampling_logits(model: Decoder, states: Tensor, temperature: float) -> Tensor:
    logits = model.logits(states).float() / temperature
    logits[..., [PAD, START, UNKNOWN]] = _NEVER
    return logits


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
