"""SigLIP's text side: a phrase in, and out a vector that lies near those of pictures of it."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer
from torch import Tensor, nn

from gnbias.base.digests import digest
from gnbias.base.errors import ModelUnavailableError
from gnbias.base.files import read_json
from gnbias.models.cache import OutputCache
from gnbias.models.int8 import Export, Int8Network, is_int8
from gnbias.models.pretrained import hub_folder, load_pretrained, pinned
from gnbias.models.settings import CONFIG_FILE, NETWORK_FILES, PretrainedSettings

_TOKENIZER_FILE = "tokenizer.json"
_PADDING = "</s>"


class _Layers(nn.Module):
    """All but the table of words, which is a quarter of the weights and needs no copy."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, tokens: Tensor) -> tuple[Tensor]:
        states = self.network.final_layer_norm(self.network.encoder(tokens).last_hidden_state)
        return (self.network.head(states[:, -1]),)


def _export(source: PretrainedSettings) -> Export:
    network = load_pretrained(source.name, source.revision, transformers.SiglipTextModel)
    tokens = torch.zeros(1, network.config.max_position_embeddings, network.config.hidden_size)
    return Export(_Layers(network), [tokens], free_axes=[1])  # fixed, it would not be quantised


class TextEncoder:
    def __init__(self, source: PretrainedSettings) -> None:
        self._source, name, revision = source, source.name, source.revision
        with hub_folder(name, revision) as folder:
            if read_json(folder / CONFIG_FILE).get("model_type") != "siglip":
                raise ModelUnavailableError(
                    f"{name}: it cannot read text; that takes a whole SigLIP"
                )
        with hub_folder(name, revision, (*NETWORK_FILES, _TOKENIZER_FILE)) as folder:
            self._tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER_FILE))
        self.network = network = load_pretrained(name, revision, transformers.SiglipTextModel)
        # SigLIP was trained with every text padded to this length, and is poor without.
        length = network.config.max_position_embeddings
        self._tokenizer.enable_truncation(length)
        self._tokenizer.enable_padding(length=length, pad_id=self._tokenizer.token_to_id(_PADDING))
        self.width = int(network.config.projection_size)
        self._key = f"{source.key()} text"
        export = functools.partial(_export, source)
        self._int8 = Int8Network(f"{name}’s text side", self._key, export)

    @torch.no_grad()
    def __call__(self, texts: Sequence[str], cache: OutputCache | None = None) -> Tensor:
        """(texts, D), on the CPU."""
        cache, device, rows = {} if cache is None else cache, self.network.device, []
        is_copy = is_int8(self._source, device)
        layers = self._int8 if is_copy else _Layers(self.network)
        for text in texts:
            key = (self._key + " int8" * is_copy, digest(text))
            if (row := cache.get(key)) is None:
                plain = text.encode(errors="replace").decode()  # the tokenizer refuses surrogates
                ids = torch.tensor([self._tokenizer.encode(plain).ids], device=device)
                cache[key] = row = layers(self.network.embeddings(ids))[0][0].half().cpu()
            rows.append(row)
        return torch.stack(rows)


@functools.cache
def text_encoder(source: PretrainedSettings) -> TextEncoder:
    return TextEncoder(pinned(source))
