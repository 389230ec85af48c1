"""An encoder that learns along with the model on top of it."""

import hashlib
from copy import deepcopy
from typing import Self

from safetensors.torch import save
from torch import Tensor, nn

from gnbias.base.errors import InputError
from gnbias.base.outputs import replacing
from gnbias.base.paths import cache_folder
from gnbias.models.encoder import Encoder, pretrained_backbone
from gnbias.models.settings import EncoderSettings
from gnbias.training.recipe import Tuning


class TunedEncoder(nn.Module):
    def __init__(self, settings: EncoderSettings, recipe: Tuning) -> None:
        super().__init__()
        self.backbone = deepcopy(Encoder(settings).backbone)
        self.encoder = Encoder(settings, self.backbone)
        self.pixels = self.encoder.pixels
        self.rate_share = recipe.encoder_learning_rate / recipe.schedule.learning_rate
        weights = dict(self.backbone.network.named_parameters())
        for prefix in recipe.frozen:
            if not any(name.startswith(prefix) for name in weights):
                parts = ", ".join(dict.fromkeys(name.split(".")[0] for name in weights))
                raise InputError(f"tuning.frozen: {settings.name} has no {prefix}, only {parts}")
        for name, each in weights.items():
            each.requires_grad_(not name.startswith(recipe.frozen))

    def train(self, mode: bool = True) -> Self:
        """Batch norm keeps its pretrained statistics, so that no process's share sways them."""
        return super().train(False)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.encoder.features(pixels)

    def saved(self) -> EncoderSettings:
        """The settings of this encoder as it is now. Only the weights that changed are kept."""
        settings = self.encoder.settings
        before = pretrained_backbone(settings.name, settings.revision).state_dict()
        content = save(
            {
                name: value.cpu().contiguous()
                for name, value in self.backbone.state_dict().items()
                if not value.equal(before[name])
            }
        )
        name = f"encoder-{hashlib.sha256(content).hexdigest()[:24]}.safetensors"
        path = cache_folder("encoders") / name
        with replacing(path) as scratch:
            scratch.write_bytes(content)
        return settings.model_copy(update={"tuned": path})
