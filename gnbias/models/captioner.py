"""A trained ConvCap with its vocabulary: features in, captions out."""

from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from gnbias.base.errors import InputError
from gnbias.base.files import read_json
from gnbias.base.outputs import write_json
from gnbias.models.checkpoint import load_weights, read_settings, save_checkpoint
from gnbias.models.convcap import ConvCap
from gnbias.models.decoder import Decoder
from gnbias.models.decoding import beam_search
from gnbias.models.original_convcap import OriginalConvCap
from gnbias.models.settings import ConvCapSettings, ModelSettings
from gnbias.models.vocabulary import UNKNOWN, Vocabulary
from gnbias.models.vocabulary_binding import VOCABULARY_FILE, check_vocabulary
from gnbias.words.tokens import detokenize, with_right_articles

_REPEATABLE_WORDS = 20  # the commonest: articles, prepositions, and "person", "man" or "woman"


class CaptionerSettings(ModelSettings):
    feature_width: int
    summary_rows: int = 1
    network: ConvCapSettings


@dataclass(frozen=True)
class Captioner:
    settings: CaptionerSettings
    vocabulary: Vocabulary
    network: Decoder

    @classmethod
    def untrained(cls, settings: CaptionerSettings, vocabulary: Vocabulary) -> "Captioner":
        design = OriginalConvCap if settings.network.design == "original" else ConvCap
        network = design(
            settings.network,
            feature_width=settings.feature_width,
            summary_rows=settings.summary_rows,
            tokens=len(vocabulary),
        )
        return cls(settings, vocabulary, network)

    @classmethod
    def load(cls, folder: Path) -> "Captioner":
        settings = read_settings(CaptionerSettings, folder)
        tokens = read_json(folder / VOCABULARY_FILE)
        if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
            raise InputError(f"{folder / VOCABULARY_FILE}: not a list of tokens")
        captioner = cls.untrained(settings, Vocabulary(tokens))
        load_weights(folder, captioner.network)
        check_vocabulary(folder)
        return captioner

    def save(self, folder: Path) -> None:
        save_checkpoint(folder, self.settings, self.network)
        write_json(folder / VOCABULARY_FILE, self.vocabulary.tokens, indent=None)

    def __call__(self, features: Tensor, *, tidy: bool = True) -> list[str]:
        """Without `tidy`, the network's own words: "a airplane", "a bed with a bed"."""
        features = features.to(next(self.network.parameters()).device)
        once_from = UNKNOWN + 1 + _REPEATABLE_WORDS if tidy else None
        captions = map(self.vocabulary.decode, beam_search(self.network, features, once_from))
        return [detokenize(with_right_articles(each) if tidy else each) for each in captions]
