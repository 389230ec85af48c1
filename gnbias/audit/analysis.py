"""A caption set, read once into arrays that every part of the audit counts from."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gnbias.base.collector import collector_paused
from gnbias.base.labels import GENDERS, Label
from gnbias.data.dataset import Dataset
from gnbias.data.ids import ImageId
from gnbias.words.corpus import Corpus, Mask
from gnbias.words.lexicon import Lexicon
from gnbias.words.readings import read_corpus


class Analysis:
    """Its images are those that have a caption."""

    @collector_paused()
    def __init__(self, source: Dataset, lexicon: Lexicon) -> None:
        self.source, self.lexicon = source, lexicon
        place = source.table["image"].to_numpy()
        counts = np.bincount(place, minlength=len(source.ids))
        self.ids = source.ids if counts.all() else source.ids[counts > 0]
        self.captions_an_image = counts[counts > 0]
        self.image = ((counts > 0).cumsum() - 1)[place]  # for each caption, a place in `ids`
        self.corpus = Corpus(source.table["text"])
        self.readings = read_corpus(self.corpus, lexicon)
        male, female = self.readings["male"], self.readings["female"]
        # Captions with words of exactly this gender, or for indeterminate of neither.
        self.says: dict[Label, Mask] = {
            Label.MALE: male & ~female,
            Label.FEMALE: female & ~male,
            Label.INDETERMINATE: ~male & ~female,
        }

    @cached_property
    def image_ids(self) -> list[ImageId]:
        return list(self.ids.tolist())

    def genders(self) -> list[Label]:
        """Each caption's: male or female if it has words of exactly one, else indeterminate."""
        numbers = np.select([self.says[Label.MALE], self.says[Label.FEMALE]], [0, 1], 2)
        return list(map(list(Label).__getitem__, numbers))

    def by_image(self, captions: Mask) -> NDArray[np.intp]:
        """How many of each image's captions are marked."""
        return np.bincount(self.image.compress(captions), minlength=len(self.ids))

    def tallies(self, captions: Mask) -> NDArray[np.intp]:
        """For each image, how many of the marked captions are male, female and neutral."""
        return np.stack([self.by_image(captions & self.says[label]) for label in Label]).T

    @cached_property
    def word_counts(self) -> list[NDArray[np.intp]]:
        """For each word of the vocabulary, how many male captions hold it, and how many female."""
        return [self.corpus.caption_counts(self.says[gender]) for gender in GENDERS]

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
