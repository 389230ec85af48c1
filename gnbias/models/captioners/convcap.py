"""ConvCap: a captioner of causal, gated convolutions that attend to an encoder's features.

In order: the vocabulary, the network in two designs, decoding, and the captioner that joins them.

Shapes: B batch, T words, W width, K kernel, S rows of the summary, C cells, D the encoder's width.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from gnbias.base.errors import InputError
from gnbias.base.files import read_json
from gnbias.base.outputs import write_json
from gnbias.models.devices import device
from gnbias.models.encoder import Standardize
from gnbias.models.folder import VOCABULARY_FILE, WEIGHTS_FILE, check_vocabulary
from gnbias.models.settings import ConvCapSettings, ModelSettings
from gnbias.models.weights import fill, read_settings, save_model, weights_of
from gnbias.words.tokens import detokenize, with_right_articles

PAD, START, END, UNKNOWN = range(4)
_SPECIAL = ["<pad>", "<start>", "<end>", "<unknown>"]
_HEADS = 4
_HALF = math.sqrt(0.5)  # keeps the variance of a sum of two
_DECODING_BATCH = 100
_NEVER = float("-inf")
_REPEATABLE_WORDS = 20  # the commonest: articles, prepositions, and "person", "man" or "woman"


class Vocabulary:
    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = list(tokens)
        self._numbers = {token: number for number, token in enumerate(self.tokens)}

    @classmethod
    def count(
        cls,
        captions: Iterable[Sequence[str]],
        *,
        min_count: int,
        exclude: Callable[[str], bool] = lambda token: False,
    ) -> "Vocabulary":
        counts = Counter(token for caption in captions for token in caption)
        kept = [token for token, n in counts.items() if n >= min_count and not exclude(token)]
        return cls(_SPECIAL + sorted(kept, key=lambda token: (-counts[token], token)))

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, caption: Sequence[str]) -> list[int]:
        return [START, *(self._numbers.get(token, UNKNOWN) for token in caption), END]

    def decode(self, numbers: Iterable[int]) -> list[str]:
        return [self.tokens[number] for number in numbers if number > UNKNOWN]


class ImageContext(NamedTuple):
    """A picture at the decoder's width: computed once, read at every word."""

    summary: Tensor
    cells: Tensor

    def rows(self, chosen: Tensor) -> "ImageContext":
        return ImageContext(self.summary[chosen], self.cells[chosen])


class Output(NamedTuple):
    states: Tensor  # (B, T, W)
    past: list[Tensor]  # each layer's last K - 1 inputs, to go on from
    attention: Tensor | None = None  # (B, T, C), where training has a use for it


class ConvCap(nn.Module, ABC):
    """What decoding and training ask of either design."""

    settings: ConvCapSettings

    @abstractmethod
    def project(self, features: Tensor) -> ImageContext:
        """From the encoder's features (B, S + C, D)."""

    @abstractmethod
    def empty_past(self, context: ImageContext) -> list[Tensor]: ...

    @abstractmethod
    def read(
        self, tokens: Tensor, context: ImageContext, past: list[Tensor], position: int = 0
    ) -> Output:
        """Go on with `tokens` (B, T)."""

    @abstractmethod
    def logits(self, states: Tensor) -> Tensor: ...

    def adapt_to(self, features: Tensor) -> None:
        """Take what the design needs to know of a sample of features, before training."""

    def forward(self, features: Tensor, tokens: Tensor) -> Tensor:
        """Logits for the word after each of `tokens`."""
        context = self.project(features)
        return self.logits(self.read(tokens, context, self.empty_past(context)).states)


def causal_windows(past: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """Each word's input beside the K - 1 before it (B, T, K·W), and the past to go on from.

    One matrix product of these is a convolution. On a dozen words that is faster on a CPU, and it
    serves whole captions and single decoding steps alike.
    """
    steps, history = x.shape[1], torch.cat([past, x], dim=1)
    windows = [history[:, k : k + steps] for k in range(past.shape[1] + 1)]
    return torch.cat(windows, dim=2), history[:, steps:]


class ModernLayer(nn.Module):
    def __init__(self, settings: ConvCapSettings) -> None:
        super().__init__()
        width = settings.width
        self.norm = nn.LayerNorm(width)
        self.convolution = nn.Linear(settings.kernel * width, 2 * width)
        self.query = nn.Linear(width, width)
        self.attended = nn.Linear(width, width)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(
        self, x: Tensor, words: Tensor, context: ImageContext, past: Tensor
    ) -> tuple[Tensor, Tensor]:
        windows, kept = causal_windows(past, self.norm(x))
        gated = F.glu(self.convolution(windows))  # (B, T, W)
        query = _split_heads(self.query(gated) + words)
        seen = F.scaled_dot_product_attention(query, context.cells, context.cells)
        update = gated + self.attended(seen.transpose(1, 2).flatten(2))
        return x + self.dropout(update), kept


class ModernConvCap(ConvCap):
    """Learns in minutes. Adds layer norm, positions, several heads and tied output weights."""

    def __init__(
        self, settings: ConvCapSettings, *, feature_width: int, summary_rows: int, tokens: int
    ) -> None:
        super().__init__()
        self.settings, self.summary_rows = settings, summary_rows
        width = settings.width
        self.standardize_summary = Standardize(summary_rows * feature_width)
        self.standardize_cells = Standardize(feature_width)
        self.summary = nn.Linear(summary_rows * feature_width, width)
        self.cells = nn.Sequential(nn.Linear(feature_width, width), nn.LayerNorm(width))
        self.positions = nn.Parameter(0.1 * torch.randn(settings.max_words + 1, width))
        self.layers = nn.ModuleList(ModernLayer(settings) for _ in range(settings.layers))
        self.norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(settings.dropout)
        # Drawn last, so that one seed gives two vocabularies the same weights everywhere else.
        self.embedding = nn.Parameter(torch.randn(tokens, width) * width**-0.5)
        self.token_bias = nn.Parameter(torch.zeros(tokens))

    def adapt_to(self, features: Tensor) -> None:
        self.standardize_summary.fit(features[:, : self.summary_rows].flatten(1))
        self.standardize_cells.fit(features[:, self.summary_rows :])

    def project(self, features: Tensor) -> ImageContext:
        features, rows = features.float(), self.summary_rows
        summary = self.standardize_summary(features[:, :rows].flatten(1)[:, None])
        summary = self.summary(self.dropout(summary))  # (B, 1, W)
        cells = self.dropout(self.cells(self.standardize_cells(features[:, rows:])))
        return ImageContext(summary, _split_heads(cells))  # cells: (B, heads, C, W / heads)

    def empty_past(self, context: ImageContext) -> list[Tensor]:
        shape = (len(context.summary), self.settings.kernel - 1, self.settings.width)
        return [context.summary.new_zeros(shape) for _ in self.layers]

    def read(
        self, tokens: Tensor, context: ImageContext, past: list[Tensor], position: int = 0
    ) -> Output:
        words = F.embedding(tokens, self.embedding) * self.settings.width**0.5  # (B, T, W)
        x = self.dropout(words + self.positions[position : position + tokens.shape[1]])
        x = x + context.summary
        present = []
        for layer, layer_past in zip(self.layers, past, strict=True):
            x, kept = layer(x, words, context, layer_past)
            present.append(kept)
        return Output(self.norm(x), present)

    def logits(self, states: Tensor) -> Tensor:
        return F.linear(states, self.embedding, self.token_bias)


def _split_heads(x: Tensor) -> Tensor:
    return torch.unflatten(x, 2, (_HEADS, -1)).transpose(1, 2)


def _linear(inputs: int, outputs: int, *, variance: float = 1.0) -> nn.Module:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=math.sqrt(variance / inputs))
    nn.init.zeros_(layer.bias)
    weight_norm(layer)
    return layer


class OriginalLayer(nn.Module):
    def __init__(self, settings: ConvCapSettings, inputs: int) -> None:
        super().__init__()
        width, self.inputs = settings.width, inputs
        self.dropout = nn.Dropout(settings.dropout)
        # A gate passes a quarter of the variance.
        self.convolution = _linear(settings.kernel * inputs, 2 * width, variance=4)
        self.query = _linear(width, width)
        self.attended = _linear(width, width)
        self.shortcut = nn.Identity() if inputs == width else _linear(inputs, width)

    def forward(
        self, x: Tensor, words: Tensor, context: ImageContext, past: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        windows, kept = causal_windows(past, self.dropout(x))
        gated = F.glu(self.convolution(windows))  # (B, T, W)
        query = (self.query(gated) + words) * _HALF
        attention = (query @ context.cells.mT).softmax(-1)  # (B, T, C)
        gated = (gated + self.attended(attention @ context.cells)) * _HALF
        return (gated + self.shortcut(x)) * _HALF, kept, attention


class OriginalConvCap(ConvCap):
    """As Aneja et al. (2018) describe it, which is the thesis's "CNN"."""

    def __init__(
        self, settings: ConvCapSettings, *, feature_width: int, summary_rows: int, tokens: int
    ) -> None:
        super().__init__()
        self.settings, self.summary_rows = settings, summary_rows
        width = settings.width
        self.summary = _linear(summary_rows * feature_width, width)
        # VGG16's map is as wide as the paper's decoder, which attends to it as it is.
        self.cells = nn.Identity() if feature_width == width else _linear(feature_width, width)
        self.word = _linear(width, width)
        inputs = [2 * width] + [width] * (settings.layers - 1)
        self.layers = nn.ModuleList(OriginalLayer(settings, each) for each in inputs)
        # Drawn last, so that one seed gives two vocabularies the same weights everywhere else.
        self.head = nn.Sequential(
            _linear(width, width // 2), nn.Dropout(settings.dropout), _linear(width // 2, tokens)
        )
        self.embedding = nn.Parameter(0.1 * torch.randn(tokens, width))

    def project(self, features: Tensor) -> ImageContext:
        features, rows = features.float(), self.summary_rows
        summary = self.summary(features[:, :rows].flatten(1))[:, None]  # (B, 1, W)
        return ImageContext(summary.relu(), self.cells(features[:, rows:]))

    def empty_past(self, context: ImageContext) -> list[Tensor]:
        pictures, kept = len(context.summary), self.settings.kernel - 1
        return [context.summary.new_zeros(pictures, kept, layer.inputs) for layer in self.layers]  # type: ignore[call-overload]

    def read(
        self, tokens: Tensor, context: ImageContext, past: list[Tensor], position: int = 0
    ) -> Output:
        words = self.word(F.embedding(tokens, self.embedding))  # (B, T, W), with no positions
        x = torch.cat([words, context.summary.expand_as(words)], dim=2)
        present = []
        for layer, layer_past in zip(self.layers, past, strict=True):
            x, kept, attention = layer(x, words, context, layer_past)
            present.append(kept)
        return Output(x, present, attention)

    def logits(self, states: Tensor) -> Tensor:
        logits: Tensor = self.head(states)
        return logits


@torch.no_grad()
def beam_search(
    model: ConvCap,
    features: Tensor,
    once_from: int | None = None,
    allows: Callable[[list[int]], bool] | None = None,
) -> list[list[int]]:
    """The best tokens for each of B pictures, with N beams each.

    Tokens numbered `once_from` or higher, which are the rarer ones, occur once at most. A beam
    that `allows` refuses is given up.
    """
    settings, pictures, device = model.settings, len(features), features.device
    beams = settings.beams
    context = model.project(features).rows(
        torch.arange(pictures, device=device).repeat_interleave(beams)
    )
    past = model.empty_past(context)
    tokens = torch.full((pictures * beams, 1), START, device=device)  # (B·N, T)
    scores = torch.full((pictures, beams), _NEVER, device=device)
    scores[:, 0] = 0  # the beams start out equal, so only one may grow
    first_rows = torch.arange(pictures, device=device)[:, None] * beams
    finished = torch.zeros(pictures * beams, dtype=torch.bool, device=device)

    for position in range(settings.max_words + 1):
        states, past, _ = model.read(tokens[:, -1:], context, past, position)
        following = model.logits(states[:, 0]).float().log_softmax(-1)  # (B·N, V)
        if once_from is not None:
            following.scatter_(1, tokens.where(tokens >= once_from, PAD), _NEVER)
        _forbid(following, tokens, finished, must_end=position == settings.max_words)
        if allows:
            _refuse(following, tokens, allows, beams)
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
def sample(model: ConvCap, context: ImageContext, temperature: float) -> Tensor:
    """A caption drawn for each row (B, T), padded. One that runs out of room has no end token."""
    past, device = model.empty_past(context), context.summary.device
    tokens = torch.full((len(context.summary), model.settings.max_words + 2), PAD, device=device)
    tokens[:, 0] = START
    going = torch.arange(len(tokens), device=device)
    for position in range(model.settings.max_words + 1):
        states, past, _ = model.read(tokens[going, position, None], context, past, position)
        shares = sampling_logits(model, states[:, 0], temperature).softmax(-1).cumsum(-1)
        # Several times faster on a CPU than torch.multinomial, which draws a number for each word.
        drawn = (1 - torch.rand(len(going), 1, device=device)) * shares[:, -1:]
        chosen = torch.searchsorted(shares, drawn)[:, 0]
        tokens[going, position + 1] = chosen
        if not (goes_on := chosen != END).all():
            going, context, past = going[goes_on], context.rows(goes_on), [p[goes_on] for p in past]
        if not len(going):
            break
    return tokens[:, : position + 2]


def sampling_logits(model: ConvCap, states: Tensor, temperature: float) -> Tensor:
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


def _refuse(
    following: Tensor, tokens: Tensor, allows: Callable[[list[int]], bool], wanted: int
) -> None:
    """Asking is slow, so each beam's next tokens are tried only until enough are allowed."""
    for row, beam in zip(following, tokens.tolist(), strict=True):
        allowed = 0
        for token in row.argsort(descending=True).tolist():
            if allowed == wanted or row[token] <= _NEVER:
                break
            if allows([*beam, token]):
                allowed += 1
            else:
                row[token] = _NEVER


class CaptionerSettings(ModelSettings):
    feature_width: int
    summary_rows: int = 1
    network: ConvCapSettings


@dataclass(frozen=True)
class ConvCapCaptioner:
    settings: CaptionerSettings
    vocabulary: Vocabulary
    network: ConvCap

    @classmethod
    def untrained(cls, settings: CaptionerSettings, vocabulary: Vocabulary) -> "ConvCapCaptioner":
        design = OriginalConvCap if settings.network.design == "original" else ModernConvCap
        network = design(
            settings.network,
            feature_width=settings.feature_width,
            summary_rows=settings.summary_rows,
            tokens=len(vocabulary),
        )
        return cls(settings, vocabulary, network)

    @classmethod
    def load(cls, folder: Path) -> "ConvCapCaptioner":
        settings = read_settings(CaptionerSettings, folder)
        tokens = read_json(folder / VOCABULARY_FILE)
        if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
            raise InputError(f"{folder / VOCABULARY_FILE}: not a list of tokens")
        captioner = cls.untrained(settings, Vocabulary(tokens))
        fill(captioner.network, folder / WEIGHTS_FILE, wholly=True)
        captioner.network.eval().to(device())
        check_vocabulary(folder)
        return captioner

    def save(self, folder: Path) -> None:
        save_model(folder, self.settings, weights_of(self.network))
        write_json(folder / VOCABULARY_FILE, self.vocabulary.tokens, indent=None)

    def decode(
        self,
        features: Sequence[Tensor | NDArray[np.float16]],
        *,
        tidy: bool = True,
        allows: Callable[[str], bool] | None = None,
    ) -> list[str]:
        """Without `tidy`, the network's own words: "a airplane", "a bed with a bed".

        `allows` is asked about each beginning of a caption.
        """
        device = next(self.network.parameters()).device
        once_from = UNKNOWN + 1 + _REPEATABLE_WORDS if tidy else None

        def check(tokens: list[int]) -> bool:
            return not allows or allows(detokenize(self.vocabulary.decode(tokens)))

        captions: list[list[str]] = []
        for start in range(0, len(features), _DECODING_BATCH):
            batch = torch.from_numpy(np.stack(features[start : start + _DECODING_BATCH])).to(device)
            best = beam_search(self.network, batch, once_from, check if allows else None)
            captions += map(self.vocabulary.decode, best)
        return [detokenize(with_right_articles(each) if tidy else each) for each in captions]
