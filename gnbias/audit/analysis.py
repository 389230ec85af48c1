"""A caption set, read once into arrays that every part of the audit counts from."""

from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from gnbias.base.garbage import collector_paused
from gnbias.base.labels import Label
from gnbias.coco.caption_set import CaptionSet
from gnbias.words.corpus import Corpus, Mask
from gnbias.words.lexicon import Lexicon
from gnbias.words.readings import read_corpus


class Analysis:
    @collector_paused()
    def __init__(self, source: CaptionSet, lexicon: Lexicon) -> None:
        self.source, self.lexicon = source, lexicon
        self.image_ids = list(source.captions)
        self.captions_an_image = np.fromiter(map(len, source.captions.values()), np.intp)
        self.image = np.arange(len(self.image_ids)).repeat(self.captions_an_image)  # by caption
        self.corpus = Corpus(list(chain.from_iterable(source.captions.values())))
        self.readings = read_corpus(self.corpus, lexicon)
        male, female = self.readings["male"], self.readings["female"]
        # Captions with words of exactly this gender, or for indeterminate of neither.
        self.says: dict[Label, Mask] = {
            Label.MALE: male & ~female,
            Label.FEMALE: female & ~male,
            Label.INDETERMINATE: ~male & ~female,
        }

    def genders(self) -> list[Label]:
        """Each caption's: male or female if it has words of exactly one, else indeterminate."""
        numbers = np.select([self.says[Label.MALE], self.says[Label.FEMALE]], [0, 1], 2)
        return list(map(list(Label).__getitem__, numbers))

    def by_image(self, captions: Mask) -> NDArray[np.intp]:
        """How many of each image's captions are marked."""
        return np.bincount(self.image[captions], minlength=len(self.image_ids))

    def tallies(self, captions: Mask) -> NDArray[np.intp]:
        """For each image, how many of the marked captions are male, female and neutral."""
        return np.stack([self.by_image(captions & self.says[label]) for label in Label], axis=1)

    @cached_property
    def context_words(self) -> Mask:
        """For each word of the vocabulary: it is neither gendered, nor grammar, nor a number."""
        lexicon = self.lexicon
        neutral_forms = {row.natural for row in lexicon.file.pronouns.values()}
        skipped = lexicon.function_words | neutral_forms
        skipped |= {
            w for w in (*lexicon.first_words, *lexicon.file.spellings) if lexicon.is_gendered(w)
        }
        return np.array(
            [w.isalpha() and w not in skipped for w in self.corpus.vocabulary], np.bool_
        )
