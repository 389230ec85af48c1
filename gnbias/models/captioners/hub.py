"""An image-to-text model from the Hugging Face hub or a folder. None of its own code is run."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image
from torch import Tensor

from gnbias.base.digests import digest, file_digests
from gnbias.base.errors import InputError, ModelUnavailableError, first_line
from gnbias.base.files import read_json
from gnbias.models.cache import OutputCache, cached_outputs
from gnbias.models.devices import device
from gnbias.models.pretrained import hub_folder, load_pretrained
from gnbias.words.text import MAX_CAPTION_CHARACTERS

CHAT_PROMPT = "Describe this image in one sentence."
MAX_TOKENS = 200  # a paragraph
_VERSION = 1  # raise it when the same model, prompt and picture give another caption
_WEIGHTS = "model*.safetensors"
_FILES = (_WEIGHTS, "*.json", "*.jinja", "*.txt", "*.model")  # no code, and no pickles
_NO_CODE = {"trust_remote_code": False}


class HubCaptioner:
    def __init__(
        self, name: str, *, prompt: str | None = None, max_tokens: int | None = None
    ) -> None:
        """`name` is a folder, or a hub id with an optional @revision. The weights load on need."""
        if max_tokens is not None and max_tokens < 1:
            raise InputError(f"a caption needs at least 1 token, not {max_tokens}")
        self.name, self._max_tokens = name, max_tokens or MAX_TOKENS
        is_folder = Path(name).is_dir()
        if not is_folder and (Path(name).exists() or name.startswith((".", "/", "~"))):
            raise InputError(f"{name}: not a folder; a captioner is a model's folder or hub id")
        source, _, revision = (name, "", "") if is_folder else name.partition("@")
        with hub_folder(source, revision or None, _FILES) as self._folder:
            _require_captioner(name, self._folder)
            self._processor, self._tokenizer = _processors(self._folder)
        self._is_chat = bool(getattr(self._processor, "chat_template", None))
        if prompt and not hasattr(self._processor, "tokenizer"):
            raise InputError(f"{name}: this model takes no prompt")
        self.prompt = prompt or (CHAT_PROMPT if self._is_chat else None)
        self._content = _content_digest(self._folder) if is_folder else self._folder.name
        # All that decides its captions.
        self.key = digest(_VERSION, self._content, self._max_tokens, self.prompt)

    def __str__(self) -> str:
        return f"{self.name} (prompt: “{self.prompt}”)" if self.prompt else self.name

    @property
    def network(self) -> Any:
        return _network(self._folder, self._content)

    def __call__(
        self, images: Sequence[Image.Image], cache: OutputCache | None = None
    ) -> list[str]:
        found = cached_outputs(cache, self.key, images, lambda new: map(self._encoded, new))
        return [each.numpy().tobytes().decode().strip() for each in found]

    def _encoded(self, image: Image.Image) -> Tensor:
        """The cache holds tensors, and none that is empty."""
        network = self.network
        try:
            text = self._caption(network, image)[:MAX_CAPTION_CHARACTERS]
        except Exception as error:  # each of transformers' models fails in a way of its own
            advice = "" if self.prompt else ". It may need a prompt (--prompt)"
            raise ModelUnavailableError(
                f"{self.name}: it could not write a caption ({first_line(error)}){advice}"
            ) from error
        return torch.tensor(list(f"{text}\n".encode(errors="replace")), dtype=torch.uint8)

    @torch.no_grad()
    def _caption(self, network: Any, image: Image.Image) -> str:
        inputs = self._inputs(image).to(network.device, dtype=network.dtype)
        [tokens] = network.generate(
            **inputs, max_new_tokens=self._max_tokens, do_sample=False, num_beams=1
        ).tolist()
        # Most models repeat what they were asked. BLIP changes it, and continues it as a caption.
        asked = inputs["input_ids"][0].tolist() if "input_ids" in inputs else []
        if tokens[: len(asked)] == asked:
            tokens = tokens[len(asked) :]
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True))

    def _inputs(self, image: Image.Image) -> Any:
        if not self._is_chat:
            text = {"text": self.prompt} if self.prompt else {}
            return self._processor(images=image, **text, return_tensors="pt")
        content = [{"type": "image", "image": image}, {"type": "text", "text": self.prompt}]
        return self._processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        )


def _require_captioner(name: str, folder: Path) -> None:
    config = read_json(folder / "config.json") if (folder / "config.json").is_file() else None
    if not isinstance(config, dict):
        raise ModelUnavailableError(f"{name}: not a transformers model: it has no config.json")
    kind, known = config.get("model_type"), transformers.CONFIG_MAPPING
    if kind not in known or known[kind] not in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        cause = (
            "it needs code of its own, which gnbias never runs"
            if "auto_map" in config
            else f"transformers {transformers.__version__} has no image-to-text model {kind!r}"
        )
        raise ModelUnavailableError(f"{name}: {cause}. Run it yourself, and use `gnbias correct`")
    if not any(folder.glob(_WEIGHTS)):
        raise ModelUnavailableError(
            f"{name}: it has no model.safetensors. Other weights can run code, and are not loaded"
        )


def _processors(folder: Path) -> tuple[Any, Any]:
    """What makes the model's input, and its tokenizer."""
    processor = transformers.AutoProcessor.from_pretrained(folder, **_NO_CODE)
    if not isinstance(processor, transformers.ProcessorMixin):  # an encoder joined to a decoder
        return (
            transformers.AutoImageProcessor.from_pretrained(folder, **_NO_CODE),
            transformers.AutoTokenizer.from_pretrained(folder, **_NO_CODE),
        )
    if hasattr(processor.image_processor, "do_image_splitting"):
        # SmolVLM would look at up to 17 tiles, each as slow as the whole picture.
        processor.image_processor.do_image_splitting = False
    return processor, processor.tokenizer


def _content_digest(folder: Path) -> str:
    files = sorted(path for pattern in _FILES for path in folder.glob(pattern))
    return digest(*file_digests(files).values())


@functools.cache
def _network(folder: Path, _content: str) -> Any:
    # Most CPUs are slower in 16 bits than in 32.
    dtype = torch.float32 if device().type == "cpu" else "auto"
    model_class = transformers.AutoModelForImageTextToText
    return load_pretrained(str(folder), None, model_class, dtype=dtype, **_NO_CODE)
