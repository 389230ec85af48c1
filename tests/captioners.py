"""Tiny image-to-text models with random weights, whose last layer makes them say "man"."""

import torch
import transformers

_WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "photo", "of", "man"]
_SIZES = {
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
}
_VISION = {**_SIZES, "image_size": 16, "patch_size": 8}
_TEXT = {**_SIZES, "vocab_size": len(_WORDS), "pad_token_id": 0, "bos_token_id": 2}
_PIXELS = {"height": 16, "width": 16}


def _tokenizer():
    return transformers.BertTokenizer(vocab={word: n for n, word in enumerate(_WORDS)})


@torch.no_grad()
def _save(model, decoder, folder, word="man"):
    decoder.cls.predictions.decoder.bias[_WORDS.index(word)] = 100
    model.save_pretrained(folder)
    return folder


def write_blip(folder, word="man"):
    text = {**_TEXT, "encoder_hidden_size": 8, "sep_token_id": 3}
    config = transformers.BlipConfig(text_config=text, vision_config=_VISION)
    model = transformers.BlipForConditionalGeneration(config)
    pixels = transformers.BlipImageProcessor(size=_PIXELS)
    transformers.BlipProcessor(pixels, _tokenizer()).save_pretrained(folder)
    return _save(model, model.text_decoder, folder, word)


def write_encoder_decoder(folder):
    config = transformers.VisionEncoderDecoderConfig.from_encoder_decoder_configs(
        transformers.ViTConfig(**_VISION), transformers.BertConfig(**_TEXT)
    )
    model = transformers.VisionEncoderDecoderModel(config)
    model.generation_config.decoder_start_token_id = 2
    transformers.ViTImageProcessor(size=_PIXELS).save_pretrained(folder)
    _tokenizer().save_pretrained(folder)
    return _save(model, model.decoder, folder)
