"""The whole audit of a caption set (thesis chapter 3)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from gnbias.audit import annotators
from gnbias.audit.analysis import Analysis
from gnbias.audit.annotators import Conflict, NeutralWordUse, PairPhrases, SizeRow
from gnbias.audit.label_bias import BiasedPhrase, label_bias_phrases
from gnbias.audit.word_bias import WordBias, word_bias
from gnbias.base.errors import InputError
from gnbias.base.export import read_image_labels
from gnbias.base.image_ids import ImageId
from gnbias.base.labels import Label
from gnbias.coco.caption_set import read_caption_set
from gnbias.words.inject import regender
from gnbias.words.lexicon import Lexicon

FORMAT = 1


@dataclass(frozen=True)
class Audit:
    source: str
    images: int
    captions: int
    conflicts: list[Conflict]  # Table 3.1
    conflicts_with_any_noun: int  # images, if "skier" too counts as a neutral word
    singular: NeutralWordUse  # Figure 3.5
    plural: NeutralWordUse  # Figure 3.6
    pairs: PairPhrases
    phrases: list[BiasedPhrase]
    word_bias: WordBias
    sizes: list[SizeRow]  # empty without boxes
    cleaned: "Cleaned | None" = None
    format: int = FORMAT


@dataclass(frozen=True)
class Cleaned:
    labels: int  # those for images of this set
    unknown_labels: int
    changed_captions: int
    audit: Audit


def audit_file(
    captions: Path,
    *,
    labels: Path | None = None,
    instances: Path | None = None,
    split: str | None = None,
    lexicon: Lexicon | None = None,
) -> Audit:
    reviewed = read_image_labels(labels) if labels else None
    source = read_caption_set(captions, instances=instances)
    chosen = source.require_split(split) if split else source
    return run_audit(Analysis(chosen, lexicon or Lexicon.read()), reviewed)


def run_audit(analysis: Analysis, labels: Mapping[ImageId, Label] | None = None) -> Audit:
    """With reviewed `labels`, the captions are also audited as those correct them."""
    audit = Audit(
        source=analysis.source.name,
        images=len(analysis.image_ids),
        captions=len(analysis.image),
        conflicts=annotators.conflicts(analysis),
        conflicts_with_any_noun=sum(
            row.images for row in annotators.conflicts(analysis, any_noun=True)
        ),
        singular=annotators.neutral_word_use(analysis, plural=False),
        plural=annotators.neutral_word_use(analysis, plural=True),
        pairs=annotators.pair_phrases(analysis),
        phrases=label_bias_phrases(analysis),
        word_bias=word_bias(analysis),
        sizes=annotators.gendering_by_size(analysis),
    )
    return audit if labels is None else replace(audit, cleaned=_cleaned(analysis, labels))


def _cleaned(analysis: Analysis, labels: Mapping[ImageId, Label]) -> Cleaned:
    source, lexicon = analysis.source, analysis.lexicon
    corrected = {
        image_id: [regender(text, label, lexicon=lexicon) for text in source.captions[image_id]]
        for image_id, label in labels.items()
        if image_id in source.captions
    }
    if not corrected:
        raise InputError(f"{source.name}: none of the reviewed labels is for one of its images")
    changed = sum(
        before != after
        for image_id, captions in corrected.items()
        for before, after in zip(source.captions[image_id], captions, strict=True)
    )
    after = Analysis(replace(source, captions={**source.captions, **corrected}), lexicon)
    return Cleaned(len(corrected), len(labels) - len(corrected), changed, run_audit(after))
