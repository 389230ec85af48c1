"""Openings after which the gender alone predicts the next word (thesis 3.2.3).

"A man in a" is followed by "suit" far more often than "a woman in a" is, so a captioner that has
written it need not look at the picture.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gnbias.audit.analysis import Analysis
from gnbias.base.labels import GENDERS, Label
from gnbias.words.corpus import Mask

_LONGEST_OPENING = 3  # words after the noun
_MIN_OPENINGS = 20  # for each gender
_MIN_G = 10.83  # p < 0.001 in a G-test
_PHRASES_A_GENDER = 10


@dataclass(frozen=True)
class BiasedPhrase:
    gender: Label
    opening: str  # with its noun: "man in a"
    word: str
    count: int
    openings: int
    other_count: int  # the same words after the other gender's noun
    other_openings: int


def label_bias_phrases(analysis: Analysis) -> list[BiasedPhrase]:
    """The strongest for each gender, and each next word once."""
    tables = [_next_word_counts(analysis, length) for length in range(1, _LONGEST_OPENING + 1)]
    rows = sorted((row for table in tables for row in table), key=lambda row: -row[0])
    strongest: dict[tuple[Label, str], BiasedPhrase] = {}
    for _, phrase in rows:
        strongest.setdefault((phrase.gender, phrase.word), phrase)
    return [
        phrase
        for gender in GENDERS
        for phrase in [each for each in strongest.values() if each.gender is gender][
            :_PHRASES_A_GENDER
        ]
    ]


def captions_with_phrase(analysis: Analysis, phrase: str) -> Mask:
    corpus, found = analysis.corpus, None
    for word in phrase.split():
        here = corpus.words == corpus.numbers.get(word, -1)
        found = here if found is None else corpus.after(found) & here
    return corpus.captions_with(np.zeros(len(corpus.words), bool) if found is None else found)


def _next_word_counts(analysis: Analysis, length: int) -> list[tuple[float, BiasedPhrase]]:
    from scipy.special import rel_entr  # here, so that the app starts sooner

    corpus, lexicon = analysis.corpus, analysis.lexicon
    adults = next((row for row in lexicon.file.nouns if row.inject), None)
    if adults is None:
        return []
    nouns = [adults.gendered(gender)[0].split("/")[0] for gender in GENDERS]
    # "riding his" and "riding her" are one opening.
    possessive = [lexicon.file.pronouns["possessive"].form(gender) for gender in GENDERS]
    his, her = (corpus.numbers.get(word, -1) for word in possessive)
    starts = np.flatnonzero(corpus.where(nouns.__contains__)[: -length - 1])
    starts = starts[corpus.caption[starts] == corpus.caption[starts + length + 1]]
    following = corpus.words[starts[:, None] + np.arange(1, length + 2)]
    table = pd.DataFrame(np.where((following == her) & (his >= 0), his, following))
    table["male"] = corpus.words[starts] == corpus.numbers.get(nouns[0], -1)
    table["female"] = ~table["male"]
    counts = table.groupby(list(range(length + 1))).sum()
    totals = counts.groupby(level=list(range(length))).transform("sum")
    kept = (totals >= _MIN_OPENINGS).all(axis=1).to_numpy()
    kept = kept & analysis.context_words[counts.index.get_level_values(length).to_numpy(int)]
    count, total = counts.to_numpy()[kept], totals.to_numpy()[kept]
    expected = total * (count.sum(1) / total.sum(1))[:, None]
    g = 2 * (rel_entr(count, expected) + rel_entr(total - count, total - expected)).sum(1)

    phrases = []
    for numbers, strength, (n, m), (of, of_other) in zip(
        counts.index[kept], g, count.tolist(), total.tolist(), strict=True
    ):
        if strength >= _MIN_G:
            side = int(n / of < m / of_other)
            *opening, word = (
                possessive[side] if each == his else corpus.vocabulary[each] for each in numbers
            )
            figures = (m, of_other, n, of) if side else (n, of, m, of_other)
            phrase = BiasedPhrase(GENDERS[side], " ".join([nouns[side], *opening]), word, *figures)
            phrases.append((float(strength), phrase))
    return phrases
