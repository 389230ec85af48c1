"""Tokenise captions for scoring."""

from collections.abc import Sequence
from pathlib import Path

from pycocoevalcap.tokenizer import ptbtokenizer

from gnbias.evaluation.java import JavaError, run_java
from gnbias.words.text import split_words

_TIMEOUT_SECONDS = 600


def plain_tokenize(captions: Sequence[str]) -> list[str]:
    """Needs no Java. Unlike the PTB tokeniser, it splits at hyphens and drops brackets."""
    return [" ".join(word.text for word in split_words(caption)) for caption in captions]


def ptb_tokenize(captions: Sequence[str]) -> list[str]:
    """Stanford's tokeniser, as every published COCO score uses it.

    pycocoevalcap's wrapper writes into site-packages and ignores Java's exit code, so its jar is
    run from here.
    """
    jar = Path(ptbtokenizer.__file__).with_name(ptbtokenizer.STANFORD_CORENLP_3_4_1_JAR)
    arguments = [
        "-cp",
        jar,
        "edu.stanford.nlp.process.PTBTokenizer",
        "-preserveLines",
        "-lowerCase",
    ]
    # Any kind of line break inside a caption would shift all later ones to the wrong image.
    text = "".join(" ".join(caption.split()) + "\n" for caption in captions)
    lines = run_java(arguments, text=text, seconds=_TIMEOUT_SECONDS).split("\n")[:-1]
    if len(lines) != len(captions):
        raise JavaError(f"it gave {len(lines):,} lines for {len(captions):,} captions")
    punctuation = set(ptbtokenizer.PUNCTUATIONS)
    return [" ".join(word for word in line.split() if word not in punctuation) for line in lines]
