"""Tokenise captions for scoring."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from pycocoevalcap.tokenizer import ptbtokenizer

from gnbias.base.errors import GnbiasError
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
    java = shutil.which("java")
    if java is None:
        raise GnbiasError("scoring captions as published needs Java, and java is not on the PATH")
    jar = Path(ptbtokenizer.__file__).with_name(ptbtokenizer.STANFORD_CORENLP_3_4_1_JAR)
    command = [java, "-cp", str(jar), "edu.stanford.nlp.process.PTBTokenizer"]
    # Any kind of line break inside a caption would shift all later ones to the wrong image.
    text = "".join(" ".join(caption.split()) + "\n" for caption in captions)
    result = subprocess.run(
        [*command, "-preserveLines", "-lowerCase"],
        input=text,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=_TIMEOUT_SECONDS,
        check=False,
    )
    lines = result.stdout.split("\n")[:-1]
    if result.returncode != 0 or len(lines) != len(captions):
        raise GnbiasError(f"the PTB tokeniser failed: {' '.join(result.stderr.split())[:200]}")
    punctuation = set(ptbtokenizer.PUNCTUATIONS)
    return [" ".join(word for word in line.split() if word not in punctuation) for line in lines]
