"""Caption quality for each system, scoring and subset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean

from gnbias.base.image_ids import ImageId
from gnbias.evaluation.bootstrap import mean_of
from gnbias.evaluation.java import JavaError
from gnbias.evaluation.meteor import Meteor
from gnbias.evaluation.quality import Case, Overlaps, cider_by_image
from gnbias.evaluation.results import Scores, Scoring
from gnbias.evaluation.spice import spice_by_case
from gnbias.evaluation.systems import System
from gnbias.evaluation.tokenizer import plain_tokenize, ptb_tokenize
from gnbias.evaluation.yardstick import Yardstick
from gnbias.words.lexicon import Style
from gnbias.words.neutralize import neutralize


@dataclass(frozen=True)
class Scored:
    """One system in one scoring."""

    cases: dict[ImageId, Case]
    cider: dict[ImageId, float]


class Scorer:
    def __init__(
        self,
        yardstick: Yardstick,
        systems: Sequence[System],
        *,
        style: Style,
        meteor: Meteor,
        spice: Path | None,
    ) -> None:
        self.tokenizer = "ptb"
        self._warnings: list[str] = []
        self.overlaps, self._meteor = Overlaps(), meteor
        references = yardstick.references.captions
        neutral = cache(lambda text: neutralize(text, style=style, lexicon=yardstick.lexicon))
        matched = [
            {
                each: (s.captions[each], *references[each])
                for each in references
                if each in s.captions
            }
            for s in systems
        ]
        texts = {text for system in matched for row in system.values() for text in row}
        distinct = list(texts | set(map(neutral, texts)))
        tokens = dict(zip(distinct, self._tokenized(distinct), strict=True))

        def case(row: tuple[str, ...], scoring: Scoring) -> Case:
            caption, *rest = (tokens[t if scoring is Scoring.GENDERED else neutral(t)] for t in row)
            return Case(caption, tuple(rest))

        self._cases = [
            {
                scoring: {each: case(row, scoring) for each, row in system.items()}
                for scoring in Scoring
            }
            for system in matched
        ]
        every = [c for system in self._cases for cases in system.values() for c in cases.values()]
        meteor.begin(every)
        self._spice = None
        try:
            self._spice = spice_by_case(every, spice) if spice else None
        except JavaError as error:
            self._warnings.append(f"SPICE is not computed: {error}. It needs Java 8.")

    def warnings(self) -> list[str]:
        """What failed, and why. Ask after the last score."""
        failure = self._meteor.failure
        return self._warnings + ([f"METEOR is not computed: {failure}."] if failure else [])

    def _tokenized(self, texts: Sequence[str]) -> list[str]:
        try:
            return ptb_tokenize(texts)
        except JavaError as error:
            self.tokenizer = "plain"
            self._warnings.append(
                f"Stanford’s tokeniser did not run: {error}. A plain one stands in. It splits at "
                "hyphens and drops brackets, so scores differ a little from published ones."
            )
            return plain_tokenize(texts)

    def by_image(self, system: int) -> dict[Scoring, Scored]:
        return {scoring: self._scored(cases) for scoring, cases in self._cases[system].items()}

    def _scored(self, cases: Mapping[ImageId, Case]) -> Scored:
        captions, references = zip(*cases.values(), strict=True)
        return Scored(
            dict(cases), dict(zip(cases, cider_by_image(captions, references), strict=True))
        )

    def scores(self, scored: Scored, subset: set[ImageId]) -> Scores:
        cases = [case for each, case in scored.cases.items() if each in subset]
        cider = [score for each, score in scored.cider.items() if each in subset]
        bleu1, bleu2, bleu3, bleu4 = self.overlaps.bleu(cases)[0]
        rouge_l, interval = self.overlaps.rouge_l(cases), mean_of(cider)
        return Scores(
            len(cases),
            bleu1,
            bleu2,
            bleu3,
            bleu4,
            meteor=self._meteor.score(cases),
            rouge_l=rouge_l,
            cider=fmean(cider),
            spice=fmean(self._spice[case] for case in cases) if self._spice else None,
            cider_interval=interval,
        )
