import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gnbias.base.labels import Label
from gnbias.evaluation.gender import RATES, rate_intervals, rates_of
from gnbias.evaluation.outcomes import MIXED, answer_table
from gnbias.evaluation.tokenizer import ptb_tokenize


@pytest.mark.usefixtures("_java")
def test_line_breaks_and_empty_captions_shift_nothing():
    captions = ["A dog.\r\nRuns", "", "a\u2028café", "The end!", ""]
    assert ptb_tokenize(captions) == ["a dog runs", "", "a café", "the end", ""]


def test_rates_match_the_thesis_table_for_the_box_classifier():
    order = [Label.MALE, Label.INDETERMINATE, Label.FEMALE]
    table = [[513, 49, 37], [48, 63, 22], [36, 16, 259]]
    pairs = [(order[r], order[c]) for r in range(3) for c in range(3) for _ in range(table[r][c])]
    rates = rates_of(answer_table(*zip(*pairs, strict=True)))
    assert round(rates.accuracy, 4) == 0.8006
    assert round(rates.wrong, 3) == 0.080
    assert round(rates.indeterminate_gendered, 3) == 0.526
    assert rates.right + rates.wrong + rates.neutral == pytest.approx(1)


def test_a_rate_of_nobody_is_not_zero():
    assert rates_of(answer_table([Label.MALE], [Label.MALE])).women_called_men is None


@settings(max_examples=30, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(Label), st.sampled_from([*Label, MIXED])), max_size=12))
def test_every_rate_is_the_share_that_counting_gives(pairs):
    table = answer_table([label for label, _ in pairs], [said for _, said in pairs])
    counted = {
        rate: sum(pair in cells for pair in pairs) / people
        for rate, cells in RATES.items()
        if (people := sum(label in dict(cells) for label, _ in pairs))
    }
    rates = rates_of(table)
    assert {rate: each.value for rate, each in rate_intervals(table).items() if each} == counted
    assert rates.shares == counted
    assert (rates.wrong, rates.mixed) == (counted.get("wrong"), counted.get("mixed"))
