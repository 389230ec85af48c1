"""A trained ConvCap with its vocabulary: features in, captions out."""

from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from gnbias.base.errors import InputError
from gnbias.base.files import read_json, write_json
from gnbias.base.settings import Settings
from gnbias.models.checkpoint import SETTINGS_FILE, load_weights, save_checkpoint
from gnbias.models.convcap import ConvCap
from gnbias.models.decoding import beam_search
from gnbias.models.settings import ConvCapSettings, EncoderSettings
from gnbias.models.vocabulary import Vocabulary
from gnbias.words.tokens import detokenize

_VOCABULARY_FILE = "vocabulary.json"


class CaptionerSettings(Settings):
    encoder: EncoderSettings
    feature_width: int
    network: ConvCapSettings


@dataclass(frozen=True)
class Captioner:
    settings: CaptionerSettings
    vocabulary: Vocabulary
    network: ConvCap

    @classmethod
    def untrained(cls, settings: CaptionerSettings, vocabulary: Vocabulary) -> "Captioner":
        width, tokens = settings.feature_width, len(vocabulary)
        return cls(
            settings, vocabulary, ConvCap(settings.network, feature_width=width, tokens=tokens)
        )

    @classmethod
    def load(cls, folder: Path) -> "Captioner":
        settings = CaptionerSettings.read(folder / SETTINGS_FILE)
        tokens = read_json(folder / _VOCABULARY_FILE)
        if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
            raise InputError(f"{folder / _VOCABULARY_FILE}: not a list of tokens")
        captioner = cls.untrained(settings, Vocabulary(tokens))
        load_weights(folder, captioner.network)
        return captioner

    def save(self, folder: Path) -> None:
        save_checkpoint(folder, self.settings, self.network)
        write_json(folder / _VOCABULARY_FILE, self.vocabulary.tokens, indent=None)

    def __call__(self, features: Tensor) -> list[str]:
        found = beam_search(self.network, features.to(self.network.embedding.device))
        return [detokenize(self.vocabulary.decode(numbers)) for numbers in found]
