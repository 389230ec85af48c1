from dataclasses import astuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gnbias import audit_captions
from gnbias.audit.analysis import Analysis
from gnbias.audit.findings import run_audit
from gnbias.audit.picking import pick
from gnbias.audit.report import audit_report
from gnbias.base.labels import Label
from gnbias.coco.caption_set import CaptionSet
from gnbias.words.lexicon import Lexicon
from tests.support import MAN, PERSON, WOMAN


def analysed(images, **details):
    return Analysis(CaptionSet("made up", dict(enumerate(images)), **details), Lexicon.read())


def test_real_captions_give_the_thesiss_figures(real_data):
    audit = audit_captions(real_data / "oracles/captions_train2017_part.json.gz")
    conflicts = {astuple(row)[:3]: row.images for row in audit.conflicts}
    assert sum(conflicts.values()) == pytest.approx(185, abs=20)
    assert conflicts[1, 4, 0] > conflicts[4, 1, 0]
    assert audit.singular.p_value < 0.001
    assert audit.pairs.share == pytest.approx(0.5, abs=0.06)
    assert (audit.phrases[0].opening, audit.phrases[0].word) == ("man in a", "suit")
    assert "skateboard" in {each.word for each in audit.word_bias.leaning(Label.MALE)}


def test_a_conflict_needs_every_caption_to_name_one_person():
    audit = run_audit(
        analysed(
            [
                [MAN, WOMAN, PERSON],
                [MAN, WOMAN, "A skier."],
                [MAN, WOMAN, "A man and a boy."],
                [MAN, WOMAN, "A man made lake."],
                [MAN, "A female skier."],
            ]
        )
    )
    assert list(map(astuple, audit.conflicts)) == [(1, 1, 0, 1), (1, 1, 1, 1)]
    assert audit.conflicts_with_any_noun == 3


def test_the_contingency_table_and_its_test():
    images = (
        [[MAN] * 3] * 10
        + [[MAN, MAN, PERSON]] * 20
        + [[WOMAN] * 3] * 30
        + [[WOMAN, WOMAN, PERSON]] * 10
    )
    use = run_audit(analysed(images)).singular
    assert (use.male, use.contingency) == ([0, 20, 10], [[10, 20], [30, 10]])
    # Yates: n (|ad - bc| - n/2)² over the product of the margins.
    assert use.chi_squared == pytest.approx(70 * (500 - 35) ** 2 / (30 * 40 * 40 * 30))


def test_pairs_words_and_phrases():
    pairs = ["A man and a woman.", "A girl and boy.", "A man feeds a woman.", "Men and women."]
    suits = (
        ["A man in a suit, a suit."] * 40 + ["A woman in a hat."] * 30 + ["A woman in a suit."] * 2
    )
    audit = run_audit(analysed([pairs, suits]))
    assert astuple(audit.pairs) == (3, 1, 1)
    assert list(map(astuple, audit.word_bias.words)) == [("suit", 40, 2), ("hat", 0, 30)]
    assert [astuple(each)[1:] for each in audit.phrases] == [
        ("man in a", "suit", 40, 40, 2, 32),
        ("woman in a", "hat", 30, 32, 0, 40),
    ]


def test_sizes_and_cleaning():
    analysis = analysed([[MAN, WOMAN], [MAN, PERSON], [MAN] * 2], sizes={0: 0.001, 1: 0.5})
    audit = run_audit(analysis, {0: Label.INDETERMINATE, 2: Label.FEMALE, 9: Label.MALE})
    assert [astuple(row)[1:] for row in audit.sizes if row.images] == [(1, 1, 1, 0), (1, 1, 0, 1)]
    cleaned = audit.cleaned
    assert (cleaned.labels, cleaned.unknown_labels, cleaned.changed_captions) == (2, 1, 4)
    assert (len(audit.conflicts), cleaned.audit.conflicts) == (1, [])


def test_every_row_picks_the_images_that_it_counts(coco_sample):
    analysis = Analysis(CaptionSet.of_dataset(coco_sample), Lexicon.read())
    tables = {table.key: table for table in audit_report(run_audit(analysis)).tables}

    def picked(key):
        return [pick(analysis, each).total for each in tables[key].picks]

    assert picked("conflicts") == [row[3] for row in tables["conflicts"].rows]
    assert picked("singular") == [male + female for _, male, female in tables["singular"].rows]
    assert all(picked("words_male") + picked("label_bias") + picked("pairs")[:2])
    assert sum(picked("sizes")) > 100


@settings(max_examples=25)
@given(
    st.lists(
        st.lists(st.sampled_from([MAN, WOMAN, "", "man", "é\0"]), min_size=1, max_size=7),
        min_size=1,
        max_size=4,
    )
)
def test_any_captions_can_be_audited(images):
    audit = run_audit(analysed(images))
    assert audit.captions == sum(map(len, images))
    assert all(table.written() is not None for table in audit_report(audit).tables)
