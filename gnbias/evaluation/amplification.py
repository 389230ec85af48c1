"""Whether a system ties gender to context more tightly than its training captions do."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gnbias.audit.analysis import Analysis
from gnbias.audit.word_bias import WordBias, word_bias
from gnbias.base.intervals import Estimate, percentile_interval
from gnbias.base.labels import GENDERS
from gnbias.evaluation.bootstrap import resampled_weights
from gnbias.evaluation.yardstick import Yardstick

MIN_PREDICTED = 5  # gendered captions that hold a word, for its bias to be measured
CONTEXT_WORDS = 100
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Amplification:
    """Above zero, the system exaggerates the training captions' bias."""

    undirected: float | None  # Zhao et al., 2017
    words: int  # over which that is the mean
    gender_to_context: Estimate | None  # Wang and Russakovsky, 2021
    context_to_gender: Estimate | None


def amplification(yardstick: Yardstick, predicted: Analysis) -> Amplification | None:
    trained = yardstick.word_bias
    if trained is None or not (trained.male_captions and trained.female_captions):
        return None
    before = {each.word: each.male_bias for each in trained.words}
    changes = [
        np.sign(before[each.word] - 0.5) * (each.male_bias - before[each.word])
        for each in word_bias(predicted, min_count=MIN_PREDICTED).words
        if each.word in before
    ]
    undirected = float(np.mean(changes)) if changes else None
    return Amplification(undirected, len(changes), *_directional(yardstick, predicted, trained))


def _directional(
    yardstick: Yardstick, predicted: Analysis, trained: WordBias
) -> tuple[Estimate | None, Estimate | None]:
    labels, references = yardstick.labels, yardstick.analysis
    rows = [n for n, each in enumerate(predicted.image_ids) if labels.get(each) in GENDERS]
    image_ids = [predicted.image_ids[n] for n in rows]
    is_gender = np.array(
        [[labels[each] is gender for gender in GENDERS] for each in image_ids], float
    )
    # A noun for people is no context: it takes the place of "man" or "woman".
    contexts = [each for each in trained.words if (each.word,) not in yardstick.lexicon.nouns]
    common = sorted(contexts, key=lambda each: -each.male - each.female)[:CONTEXT_WORDS]
    if not rows or not common or not is_gender.any(0).all():
        return None, None
    words = [each.word for each in common]
    leans_male = np.sign([trained.balanced_male_bias(each) - 0.5 for each in common])
    sign = np.stack([leans_male, -leans_male])  # (gender, word)
    place = {image_id: n for n, image_id in enumerate(references.image_ids)}
    has_word = _word_shares(references, words)[[place[each] for each in image_ids]]  # (image, word)
    more_word = _word_shares(predicted, words)[rows] - has_word
    more_gender = np.stack([predicted.says[gender][rows] for gender in GENDERS], 1) - is_gender

    def both_directions(weights: Floats) -> Floats:
        """`weights` is (sample, image). A word or gender that a sample lacks is left out of it."""
        with np.errstate(invalid="ignore", divide="ignore"):
            to_context = [
                weights @ (is_gender[:, g] * (more_word @ sign[g])) / (weights @ is_gender[:, g])
                for g in (0, 1)
            ]
            to_gender = weights @ (has_word * (more_gender @ sign)) / (weights @ has_word)
        present = np.isfinite(to_gender)
        return np.stack(
            [
                np.mean(to_context, 0) / len(words),
                np.where(present, to_gender, 0).sum(1) / (2 * np.maximum(present.sum(1), 1)),
            ]
        )

    whole = both_directions(np.ones((1, len(rows))))[:, 0]
    drawn = np.concatenate([both_directions(each) for each in resampled_weights(len(rows))], 1)
    return percentile_interval(whole[0], drawn[0]), percentile_interval(whole[1], drawn[1])


def _word_shares(analysis: Analysis, words: list[str]) -> Floats:
    """For each image and word, the share of the image's captions that hold the word."""
    corpus = analysis.corpus
    columns = [
        analysis.by_image(corpus.captions_with(corpus.words == corpus.numbers.get(word, -1)))
        for word in words
    ]
    return np.asarray(np.stack(columns, 1) / analysis.captions_an_image[:, None])
